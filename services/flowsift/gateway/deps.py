"""What routes are handed: the services, the caller in a role, and a page to fetch."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated

from fastapi import Depends, Path, Query, Request, Security
from fastapi.security import HTTPBearer

from flowsift.access.browser import secret_of
from flowsift.access.roles import Caller
from flowsift.client.bodies import MAX_ID
from flowsift.registry.rest import Registry
from flowsift.settings.service import ServiceSettings
from flowsift.store import tokens
from flowsift.store.database import Store
from flowsift.store.paging import Window


@dataclass(frozen=True)
class Backend:
    settings: ServiceSettings
    store: Store
    registry: Registry


async def _backend(request: Request) -> Backend:
    backend: Backend = request.app.state.backend
    return backend


async def _caller(
    request: Request, _: Annotated[object, Security(HTTPBearer(auto_error=False))]
) -> Caller:
    caller: Caller = request.state.caller
    return caller


def authenticate(request: Request) -> Caller:
    with request.app.state.backend.store.read() as db:
        return tokens.authenticate(db, secret_of(request))


Services = Annotated[Backend, Depends(_backend)]
Anyone = Annotated[Caller, Depends(_caller)]


def _in_role(role: str) -> Callable[..., object]:
    async def check(request: Request, caller: Anyone) -> Caller:
        caller.require(role, request.path_params.get("model"))
        return caller

    return check


async def _admin(caller: Anyone) -> Caller:
    caller.require_all_models()
    return caller


async def _window(
    after: Annotated[str | None, Query(description="`next` of the page before.")] = None,
    limit: Annotated[int, Query(ge=1, le=1_000)] = 100,
) -> Window:
    return Window(after, limit)


Analyst = Annotated[Caller, Depends(_in_role("analyst"))]
Ops = Annotated[Caller, Depends(_in_role("ops"))]
Admin = Annotated[Caller, Depends(_admin)]
Paging = Annotated[Window, Depends(_window)]
PathId = Annotated[int, Path(ge=1, le=MAX_ID)]
Text = Annotated[str | None, Query(max_length=200, pattern=r"^[^\x00]*$")]
