"""Tokens, sign-in links and browser sessions. Only their hashes are stored."""

from datetime import timedelta

from sqlalchemy import delete, or_, select, update
from sqlalchemy.orm import Session

from flowsift.access.roles import Caller, admit, digest, new_secret
from flowsift.flows.errors import Conflict, NotFound, Unauthenticated
from flowsift.settings.home import Home, write_private
from flowsift.store import events
from flowsift.store.database import Store
from flowsift.store.paging import Paged, Window, newest_first
from flowsift.store.tables import Token, now

LIFETIMES = {"link": timedelta(hours=1), "session": timedelta(hours=12)}


def create(
    db: Session,
    name: str,
    role: str,
    models: list[str] | None,
    days: float | None,
    actor: str,
    secret: str | None = None,
) -> tuple[Token, str]:
    secret = secret or new_secret()
    expires_at = now() + timedelta(days=days) if days else None
    token = Token(digest=digest(secret), name=name, role=role, models=models, expires_at=expires_at)
    db.add(token)
    db.flush()
    events.record(db, actor, "token.create", id=token.id, name=name, role=role, models=models)
    return token, secret


def derive(db: Session, caller: Caller, kind: str) -> tuple[Token, str]:
    """A link or a session that acts as the caller's token, and does not outlive it."""
    db.execute(delete(Token).where(Token.kind != "token", Token.expires_at < now()))
    parent, secret = db.get_one(Token, caller.token_id), new_secret()
    child = Token(kind=kind, parent_id=parent.id, digest=digest(secret))
    child.name, child.role, child.models = parent.name, parent.role, parent.models
    child.expires_at = min(filter(None, [now() + LIFETIMES[kind], parent.expires_at]))
    db.add(child)
    db.flush()
    return child, secret


def redeem(db: Session, code: str) -> Caller:
    """Uses up a sign-in link."""
    usable = (Token.kind == "link", Token.revoked_at.is_(None), Token.expires_at > now())
    link = db.scalar(delete(Token).where(Token.digest == digest(code), *usable).returning(Token))
    if link is None:
        raise Unauthenticated("this link is used or expired: `flowsift token link` prints another")
    return _caller(link)


def end_session(db: Session, secret: str) -> None:
    db.execute(delete(Token).where(Token.digest == digest(secret), Token.kind == "session"))


def authenticate(db: Session, secret: str) -> Caller:
    query = select(Token).where(Token.digest == digest(secret), Token.revoked_at.is_(None))
    token = db.scalar(query.where(Token.kind != "link"))
    return admit(_caller(token) if token else None, now().timestamp())


def callers(db: Session) -> dict[str, Caller]:
    """Every token that is not revoked, by its hash."""
    query = select(Token).where(Token.kind == "token", Token.revoked_at.is_(None))
    return {token.digest: _caller(token) for token in db.scalars(query)}


def listed(db: Session, window: Window) -> Paged[Token]:
    return newest_first(db, select(Token).where(Token.kind == "token"), Token.id, window)


def revoke(db: Session, token_id: int, caller: Caller) -> Token:
    token = db.get(Token, token_id)
    if token is None or token.kind != "token":
        raise NotFound(f"there is no token {token_id}")
    if token.id == caller.token_id:
        raise Conflict("a token cannot revoke itself: create another ops token, and use that")
    family = or_(Token.id == token.id, Token.parent_id == token.id)
    db.execute(update(Token).where(family, Token.revoked_at.is_(None)).values(revoked_at=now()))
    events.record(db, caller.name, "token.revoke", id=token.id, name=token.name)
    return token


def ensure_local(store: Store, home: Home, given: str | None = None) -> None:
    """Gives the commands on this machine an ops token, unless theirs still works.

    Replicas that start with an empty home share a `given` one. Once revoked, it stays so.
    """
    with store.lock("creating the local token"), store.write() as db:
        kept = home.token_file.read_text().strip() if home.token_file.exists() else ""
        secret = given or (kept if digest(kept) in callers(db) else new_secret())
        if not db.scalar(select(Token.id).where(Token.digest == digest(secret))):
            create(db, "ops", "ops", None, None, "flowsift", secret)
        if secret != kept:
            home.folder("run")
            write_private(home.token_file, secret.encode())


def _caller(token: Token) -> Caller:
    models = None if token.models is None else tuple(token.models)
    expires = token.expires_at.timestamp() if token.expires_at else None
    return Caller(token.parent_id or token.id, token.name, token.role, models, expires)
