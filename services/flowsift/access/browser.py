"""The secret that an HTTP request carries, in a header or in the session cookie."""

from starlette.requests import HTTPConnection

from flowsift.access.roles import bearer
from flowsift.flows.errors import Forbidden

SESSION_COOKIE = "flowsift_session"


def peer_of(request: HTTPConnection) -> str:
    return request.client.host if request.client else ""


def secret_of(request: HTTPConnection) -> str:
    if authorization := request.headers.get("authorization"):
        return bearer(authorization)
    secret = request.cookies.get(SESSION_COOKIE, "")
    # A browser sends the cookie from pages on any port of this host, so SameSite is not enough.
    origin = request.headers.get("origin")
    reads = request.scope.get("method") in ("GET", "HEAD")
    own = origin.partition("://")[2] == request.headers.get("host") if origin else reads
    if secret and not own:
        raise Forbidden("a page from another origin may not act with your session")
    return secret
