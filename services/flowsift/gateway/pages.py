"""Serves the console: static files, which hold no data and need no token."""

import mimetypes
from pathlib import Path
from typing import Any

from fastapi import FastAPI, Request
from starlette.responses import Response
from starlette.staticfiles import StaticFiles

HEADERS = {
    # Trusted Types make the browser refuse any script that would turn text into markup.
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; "
    "img-src 'self'; connect-src 'self'; base-uri 'none'; form-action 'none'; "
    "frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    # Asks each time, so that an upgrade never mixes old and new modules.
    "Cache-Control": "no-cache",
}


class _Files(StaticFiles):
    def file_response(self, *args: Any, **options: Any) -> Response:
        response = super().file_response(*args, **options)
        response.headers.update(HEADERS)
        return response


def install(app: FastAPI) -> None:
    # Browsers refuse a module of any other type, and a host's own table may say otherwise.
    mimetypes.add_type("text/javascript", ".js")
    files = _Files(directory=Path(__file__).with_name("console"))
    app.mount("/console", files)

    @app.get("/", include_in_schema=False)
    async def console(request: Request) -> Response:
        return await files.get_response("index.html", request.scope)
