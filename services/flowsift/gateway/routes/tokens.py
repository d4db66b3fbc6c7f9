"""Tokens, browser sessions and the audit trail."""

from typing import Annotated

from fastapi import APIRouter, Query, Request, Response
from fastapi.responses import RedirectResponse

from flowsift.access.browser import SESSION_COOKIE
from flowsift.client import bodies
from flowsift.client import resources as api
from flowsift.flows.errors import Unauthenticated
from flowsift.gateway.deps import Admin, Analyst, Anyone, Paging, PathId, Services
from flowsift.store import events, tables, tokens

router = APIRouter(tags=["access"])
public = APIRouter(include_in_schema=False)


@router.get("/me")
def me(services: Services, caller: Anyone) -> api.Token:
    with services.store.read() as db:
        return api.Token.model_validate(db.get_one(tables.Token, caller.token_id))


@router.get("/tokens")
def list_tokens(services: Services, _: Admin, window: Paging) -> api.Page[api.Token]:
    with services.store.read() as db:
        page = tokens.listed(db, window)
        return api.Page(items=list(map(api.Token.model_validate, page.rows)), next=page.next)


@router.post("/tokens", status_code=201)
def create_token(body: bodies.NewToken, services: Services, caller: Admin) -> api.Token:
    with services.store.write() as db:
        return _shown(*tokens.create(db, body.name, body.role, body.models, body.days, caller.name))


@router.delete("/tokens/{token_id}")
def revoke_token(token_id: PathId, services: Services, caller: Admin) -> api.Token:
    with services.store.write() as db:
        return api.Token.model_validate(tokens.revoke(db, token_id, caller))


@router.post("/links", status_code=201)
def create_link(services: Services, caller: Analyst) -> api.Token:
    """`/signin?code=SECRET` then signs one browser in as the caller, within an hour."""
    with services.store.write() as db:
        return _shown(*tokens.derive(db, caller, "link"))


@router.delete("/session", status_code=204)
def sign_out(request: Request, response: Response, services: Services, _: Anyone) -> None:
    with services.store.write() as db:
        tokens.end_session(db, request.cookies.get(SESSION_COOKIE, ""))
    response.delete_cookie(SESSION_COOKIE)


@router.get("/events")
def list_events(services: Services, _: Admin, window: Paging) -> api.Page[api.Event]:
    """Who promoted, revoked or changed what, newest first."""
    with services.store.read() as db:
        page = events.listed(db, window)
        return api.Page(items=list(map(api.Event.model_validate, page.rows)), next=page.next)


@public.get("/signin")
def sign_in(
    code: Annotated[str, Query(max_length=200)], request: Request, services: Services
) -> RedirectResponse:
    try:
        with services.store.write() as db:
            _, secret = tokens.derive(db, tokens.redeem(db, code), "session")
    except Unauthenticated:
        # A person gets the sign-in page, which says what happened.
        if "text/html" in request.headers.get("accept", ""):
            return RedirectResponse("/?link=spent", 303)
        raise
    response = RedirectResponse("/", 303)
    secure = request.url.scheme == "https"
    response.set_cookie(SESSION_COOKIE, secret, httponly=True, samesite="lax", secure=secure)
    return response


def _shown(token: tables.Token, secret: str) -> api.Token:
    return api.Token.model_validate(token).model_copy(update={"secret": secret})
