"""What the client raises, and what a handler may raise."""


class TickwellError(Exception):
    """The base of the errors that the client raises."""


class ApiError(TickwellError):
    """A node refused the request. `type` is stable; `errors` has a message for each field."""

    def __init__(self, detail: str, status: int, type: str, errors: dict[str, str]) -> None:
        super().__init__(detail, status, type, errors)
        self.detail, self.status, self.type, self.errors = detail, status, type, errors

    def __str__(self) -> str:
        return self.detail


class NotFound(ApiError):
    """There is no such job, run, throttle or calendar."""


class Unavailable(TickwellError):
    """No node could serve the request. A write may have been committed all the same."""


class InvalidSignature(TickwellError):
    """A webhook did not come from Tickwell, was changed on its way, or is too old."""


class RunFailed(Exception):
    """Raise it in a handler to fail the attempt.

    With `retry=False` the failure is final. `retry_after_seconds` lengthens the wait for the next
    attempt, up to the job's `retry.max_delay_seconds`.
    """

    def __init__(
        self,
        error: str,
        *,
        output: str | None = None,
        retry: bool = True,
        retry_after_seconds: float | None = None,
    ) -> None:
        super().__init__(error)
        self.output, self.retry = output, retry
        # A value that is no number fails here, in the handler, and not when its report is sent.
        self.retry_after_seconds = (
            None if retry_after_seconds is None else float(retry_after_seconds)
        )


class RunCancelled(Exception):
    """Ends a handler that was asked to stop."""

    def __init__(self, *, output: str | None = None) -> None:
        super().__init__()
        self.output = output
