"""Calling a handler, and what its end means."""

import asyncio
import inspect
import json
import logging
from collections.abc import Callable
from traceback import format_exception_only
from typing import Any, TypeAlias

from tickwell_client._errors import RunCancelled, RunFailed
from tickwell_client._reports import serialize_report
from tickwell_client._worker.active_attempt import CANCELLED, DRAINED, ActiveAttempt
from tickwell_client._worker.leased_run import LeasedRun

log = logging.getLogger("tickwell_client")

Handler: TypeAlias = Callable[[LeasedRun], Any]


def is_async(handler: Handler) -> bool:
    return any(map(inspect.iscoroutinefunction, (handler, type(handler).__call__)))


def handle(handler: Handler, attempt: ActiveAttempt) -> dict[str, Any]:
    try:
        attempt.run.raise_if_cancelled()
        result = handler(attempt.run)
        # Such as from a lambda around an async function. Its work is not done yet.
        if inspect.iscoroutine(result):
            return asyncio.run(handle_async(lambda _: result, attempt))
    except BaseException as error:
        return _failure(attempt, error)
    return _success(attempt, result)


async def handle_async(handler: Handler, attempt: ActiveAttempt) -> dict[str, Any]:
    loop, task = asyncio.get_running_loop(), asyncio.current_task()
    assert task is not None
    attempt.interrupt = lambda: loop.is_closed() or loop.call_soon_threadsafe(task.cancel)
    try:
        attempt.run.raise_if_cancelled()
        result = await handler(attempt.run)
    except (Exception, SystemExit, asyncio.CancelledError) as error:
        if isinstance(error, asyncio.CancelledError) and task.cancelling():
            # Unless the worker asked, the host's loop is closing, which is no fault of the run.
            attempt.interrupt = None
            attempt.stop(DRAINED)
        return _failure(attempt, error)
    return _success(attempt, result)


def _success(attempt: ActiveAttempt, result: object) -> dict[str, Any]:
    log.info("Run %s of %s succeeded", attempt.run.run_id, attempt.run.job_id)
    if result is None or isinstance(result, str):
        return serialize_report(attempt.token, "succeeded", output=result)
    try:
        output = json.dumps(result, ensure_ascii=False, default=str)
    except Exception:  # The work is done, whatever its result looks like.
        output = f"<{type(result).__name__}>"
    return serialize_report(attempt.token, "succeeded", output=output)


def _failure(attempt: ActiveAttempt, error: BaseException) -> dict[str, Any]:
    run = attempt.run
    attempt.interrupt = None
    # A process that was frozen may get here before it has seen that the time is up.
    attempt.stop_if_due()
    stopped_on_request = isinstance(error, RunCancelled | asyncio.CancelledError)
    if attempt.stopped and (stopped_on_request or attempt.stopped is not CANCELLED):
        cause = None if stopped_on_request or isinstance(error, RunFailed) else error
        log.info("Run %s of %s has stopped", run.run_id, run.job_id, exc_info=cause)
        output = error.output if isinstance(error, RunCancelled | RunFailed) else None
        return serialize_report(
            attempt.token, attempt.stopped.outcome, attempt.stopped.error, output
        )
    if isinstance(error, RunFailed):
        log.warning("Run %s of %s failed: %s", run.run_id, run.job_id, error)
        return serialize_report(
            attempt.token,
            "failed",
            str(error),
            error.output,
            error.retry,
            error.retry_after_seconds,
        )
    log.error("Run %s of %s failed", run.run_id, run.job_id, exc_info=error)
    return serialize_report(attempt.token, "failed", "".join(format_exception_only(error)).strip())
