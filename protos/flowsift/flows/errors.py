"""Errors, sorted by what the caller can do about them.

FlowsiftError
├── BadInput          mend the request, file or setting
│   └── TooLarge      send less at a time
├── NotFound          check the name
├── Conflict          the input is sound, but the system's state does not allow it
├── Unauthenticated   send a valid token
├── Forbidden         use a token with another role
└── Unavailable       try again later
    └── Overloaded    slow down
"""


class FlowsiftError(Exception):
    """An error whose message is written for the user and is safe to show."""

    grpc_status = "INTERNAL"
    http_status = 500


class BadInput(FlowsiftError):
    grpc_status = "INVALID_ARGUMENT"
    http_status = 422


class TooLarge(BadInput):
    grpc_status = "OUT_OF_RANGE"
    http_status = 413


class NotFound(FlowsiftError):
    grpc_status = "NOT_FOUND"
    http_status = 404


class Conflict(FlowsiftError):
    grpc_status = "FAILED_PRECONDITION"
    http_status = 409


class Unauthenticated(FlowsiftError):
    grpc_status = "UNAUTHENTICATED"
    http_status = 401


class Forbidden(FlowsiftError):
    grpc_status = "PERMISSION_DENIED"
    http_status = 403


class Unavailable(FlowsiftError):
    grpc_status = "UNAVAILABLE"
    http_status = 503


class Overloaded(Unavailable):
    grpc_status = "RESOURCE_EXHAUSTED"
    http_status = 429


KINDS = (
    BadInput,
    TooLarge,
    NotFound,
    Conflict,
    Unauthenticated,
    Forbidden,
    Unavailable,
    Overloaded,
)
