"""Checks the token before a byte of the body is read, and bounds the body."""

from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from flowsift.access.browser import peer_of, secret_of
from flowsift.access.roles import Caller
from flowsift.access.throttle import Throttle
from flowsift.flows.errors import FlowsiftError, Unavailable
from flowsift.gateway.deps import authenticate
from flowsift.gateway.problems import problem

API = "/api/v1"
MAX_BODY = 4 * 2**20
# By the end of the path, for ops alone.
MAX_UPLOADS = {"/imports": 64 * 2**20, "/imports/packed": 2**30}


class Doorman:
    def __init__(self, app: ASGIApp) -> None:
        self._app, self._throttle = app, Throttle()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        request, limit = Request(scope), MAX_BODY
        try:
            if scope["path"].startswith(API):
                request.state.caller = await run_in_threadpool(self._identify, request)
                for ending, size in MAX_UPLOADS.items():
                    if scope["path"].endswith(ending) and request.state.caller.role == "ops":
                        limit = size
            elif scope["path"] == "/signin":
                self._throttle.charge(peer_of(request))
        except FlowsiftError as error:
            return await problem(error.http_status, str(error))(scope, receive, send)
        declared, received = int(request.headers.get("content-length", 0)), 0

        async def bounded() -> Message:
            nonlocal received
            if declared <= limit:
                message = await receive()
                received += len(message.get("body", b""))
                if received <= limit:
                    return message
            # FastAPI turns any other exception here into "error parsing the body".
            raise HTTPException(413, f"the request is larger than {limit // 2**20:,} MiB")

        return await self._app(scope, bounded, send)

    def _identify(self, request: Request) -> Caller:
        with self._throttle.attempt(peer_of(request), secret_of(request)):
            try:
                return authenticate(request)
            except Unavailable as error:
                raise Unavailable(
                    f"{error}. Inference keeps answering from its local copies; labels, settings "
                    "and revocations wait"
                ) from None
