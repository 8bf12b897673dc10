"""Why a request is turned down. Each message speaks to the person who sent it."""


class RequestError(Exception):
    """`cause` is public: it is the stable name that ends a problem's `type`."""

    cause: str


class Invalid(RequestError):
    """A value is wrong. `field` is its dotted path, such as `schedule.cron`."""

    cause = "invalid"

    def __init__(self, field: str, message: str) -> None:
        super().__init__(message)
        self.field = field


class NotFound(RequestError):
    cause = "not-found"


class WrongState(RequestError):
    cause = "wrong-state"


class KeyReused(RequestError):
    cause = "idempotency-key-reused"


class PreconditionFailed(RequestError):
    cause = "precondition-failed"


class Unavailable(RequestError):
    """A store is away. The request may be sent again."""

    cause = "unavailable"


class StoreFailure(Unavailable):
    """Quotes the store's own error, which may name hosts, logins and rows.

    That is for the log and the operator's commands. A caller of the API gets `summary`.
    """

    def __init__(self, summary: str, quote: str) -> None:
        super().__init__(f"{summary}: {quote}")
        self.summary = f"{summary}; the node's log has the cause"
