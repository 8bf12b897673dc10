"""Why a request is turned down. Each message speaks to the person who sent it."""


class Refusal(Exception):
    """`cause` is public: it is the stable name that ends a problem's `type`."""

    cause: str


class Invalid(Refusal):
    """A value is wrong. `field` is its dotted path, such as `schedule.cron`."""

    cause = "invalid"

    def __init__(self, field: str, message: str) -> None:
        super().__init__(message)
        self.field = field


class NotFound(Refusal):
    cause = "not-found"


class WrongState(Refusal):
    cause = "wrong-state"


class KeyReused(Refusal):
    cause = "idempotency-key-reused"


class PreconditionFailed(Refusal):
    cause = "precondition-failed"


class Unavailable(Refusal):
    """A store is away. The request may be sent again."""

    cause = "unavailable"


class StoreFailure(Unavailable):
    """Quotes the store's own error, which may name hosts, logins and rows.

    That is for the log and the operator's commands. A caller of the API gets `summary`.
    """

    def __init__(self, summary: str, quote: str) -> None:
        super().__init__(f"{summary}: {quote}")
        self.summary = f"{summary}; the node's log has the cause"
