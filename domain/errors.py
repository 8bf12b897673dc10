"""The errors with which a request is rejected. Each message speaks to the person who sent it."""


class RequestError(Exception):
    """A request was rejected. `cause` is public: it ends the `type` of the API's error response."""

    cause: str


class Invalid(RequestError):
    """A value in the request is wrong. `field` is its dotted path, such as `schedule.cron`."""

    cause = "invalid"

    def __init__(self, field: str, message: str) -> None:
        super().__init__(message)
        self.field = field


class TooLarge(Invalid):
    """A value, or the whole request, has more bytes than are allowed."""

    cause = "too-large"


class NotFound(RequestError):
    """The job, run, throttle or calendar that the request names does not exist."""

    cause = "not-found"


class WrongState(RequestError):
    """The action does not apply in the present state, such as cancelling a run that has ended."""

    cause = "wrong-state"


class KeyReused(RequestError):
    """The idempotency key was used for a different request, or for something now deleted."""

    cause = "idempotency-key-reused"


class PreconditionFailed(RequestError):
    """The job does not meet the request's `If-Match` or `If-None-Match` header."""

    cause = "precondition-failed"


class Unavailable(RequestError):
    """The request cannot be served just now, as when a store is down. It may be sent again."""

    cause = "unavailable"


class StoreFailure(Unavailable):
    """A store failed. The message quotes its error, which may name hosts, logins and rows.

    The message is only for the log and the operator's commands. A caller of the API gets `summary`.
    """

    def __init__(self, summary: str, quote: str) -> None:
        super().__init__(f"{summary}: {quote}")
        self.summary = f"{summary}; the node's log has the cause"
