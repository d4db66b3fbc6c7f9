"""Every error leaves as an RFC 9457 problem."""

from collections.abc import Mapping
from http import HTTPStatus

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from starlette.exceptions import HTTPException

from flowsift.client.resources import Problem
from flowsift.flows.errors import FlowsiftError

MEDIA_TYPE = "application/problem+json"
_HEADERS = {
    401: {"WWW-Authenticate": "Bearer"},
    429: {"Retry-After": "2"},
    503: {"Retry-After": "2"},
}
DOCUMENTED = {
    "description": "The cause is in `detail`.",
    "content": {MEDIA_TYPE: {"schema": Problem.model_json_schema()}},
}


def problem(status: int, detail: str, headers: Mapping[str, str] | None = None) -> JSONResponse:
    # JSON input can hold lone surrogates, which UTF-8 cannot.
    detail = detail[:2_000].encode(errors="replace").decode()
    body = Problem(title=HTTPStatus(status).phrase, status=status, detail=detail)
    return JSONResponse(body.model_dump(), status, headers or _HEADERS.get(status), MEDIA_TYPE)


def install(app: FastAPI) -> None:
    @app.exception_handler(FlowsiftError)
    async def ours(_: Request, error: FlowsiftError) -> JSONResponse:
        return problem(error.http_status, str(error))

    @app.exception_handler(HTTPException)
    async def http(_: Request, error: HTTPException) -> JSONResponse:
        return problem(error.status_code, error.detail, error.headers)

    @app.exception_handler(RequestValidationError)
    async def invalid(_: Request, error: RequestValidationError) -> JSONResponse:
        causes = [f"{'.'.join(map(str, e['loc']))}: {e['msg']}" for e in error.errors()[:5]]
        return problem(422, "; ".join(causes))

    @app.exception_handler(Exception)
    async def unexpected(_: Request, error: Exception) -> JSONResponse:
        return problem(500, "internal error: see the server's log")
