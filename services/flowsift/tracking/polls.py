"""Answers the replicas' polls for aliases from memory, until anything is written."""

import time

from starlette.types import ASGIApp, Message, Receive, Scope, Send

POLLED = "/api/2.0/mlflow/registered-models/search"
# Another registry on the same database may have been written to.
FRESH_SECONDS = 1


class PollCache:
    """Each replica polls twice a second, and a search costs MLflow some ten milliseconds."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app
        self._answers: dict[bytes, list[Message]] = {}
        self._until = 0.0

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope.get("method") != "GET":

            async def forgetting(message: Message) -> None:
                self._answers = {}
                await send(message)

            return await self._app(scope, receive, forgetting)
        # A browser's answer depends on its origin.
        if scope["path"] != POLLED or b"origin" in dict(scope["headers"]):
            return await self._app(scope, receive, send)
        if time.monotonic() > self._until:
            self._answers, self._until = {}, time.monotonic() + FRESH_SECONDS
        # An answer that a write overtakes goes into a dictionary that is no longer used.
        answers, query = self._answers, scope["query_string"]
        if query not in answers:
            messages: list[Message] = []

            async def keep(message: Message) -> None:
                messages.append(message)

            await self._app(scope, receive, keep)
            answers[query] = messages
        for message in answers[query]:
            await send(message)
        return None
