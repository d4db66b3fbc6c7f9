"""Tokens and roles."""

import secrets
from dataclasses import dataclass
from hashlib import sha256

from flowsift.flows.errors import Forbidden, Unauthenticated


@dataclass(frozen=True)
class Caller:
    """`models` is None for all of them. `expires` is a Unix time."""

    token_id: int
    name: str
    role: str
    models: tuple[str, ...] | None = None
    expires: float | None = None

    def reaches(self, model: str) -> bool:
        return self.models is None or model in self.models

    def require(self, role: str, model: str | None = None) -> None:
        """Ops may do all that the other roles may."""
        if self.role not in (role, "ops"):
            raise Forbidden(f'this needs the role {role}, and "{self.name}" has {self.role}')
        if model is not None and not self.reaches(model):
            raise Forbidden(f'the token "{self.name}" is not for the model "{model}"')

    def require_all_models(self) -> None:
        """For what would let a limited ops token out of its limits."""
        self.require("ops")
        if self.models is not None:
            raise Forbidden("this needs an ops token that is not limited to some models")


def admit(caller: Caller | None, now: float) -> Caller:
    if caller is None:
        raise Unauthenticated(
            "the token is missing, unknown or revoked. Send it as `authorization: Bearer TOKEN`"
        )
    if caller.expires is not None and caller.expires <= now:
        raise Unauthenticated(f'the token "{caller.name}" has expired')
    return caller


def new_secret() -> str:
    return f"fs_{secrets.token_urlsafe(32)}"


def digest(secret: str) -> str:
    """Secrets are 256 random bits, so a fast hash is enough."""
    return sha256(secret.encode(errors="replace")).hexdigest()


def bearer(authorization: str) -> str:
    scheme, _, secret = authorization.partition(" ")
    return secret.strip() if scheme.lower() == "bearer" else ""
