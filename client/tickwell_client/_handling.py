"""Calling a handler, and what its end means."""

import asyncio
import inspect
import json
import logging
from collections.abc import Callable
from traceback import format_exception_only
from typing import Any, TypeAlias

from tickwell_client._errors import RunCancelled, RunFailed
from tickwell_client._held import CANCELLED, DRAINED, Held
from tickwell_client._leased_run import LeasedRun
from tickwell_client._reports import report_form

log = logging.getLogger("tickwell_client")

Handler: TypeAlias = Callable[[LeasedRun], Any]


def is_async(handler: Handler) -> bool:
    return any(map(inspect.iscoroutinefunction, (handler, type(handler).__call__)))


def handle(handler: Handler, held: Held) -> dict[str, Any]:
    try:
        held.run.raise_if_cancelled()
        result = handler(held.run)
        # Such as from a lambda around an async function. Its work is not done yet.
        if inspect.iscoroutine(result):
            return asyncio.run(handle_async(lambda _: result, held))
    except BaseException as error:
        return _failure(held, error)
    return _success(held, result)


async def handle_async(handler: Handler, held: Held) -> dict[str, Any]:
    loop, task = asyncio.get_running_loop(), asyncio.current_task()
    assert task is not None
    held.interrupt = lambda: loop.is_closed() or loop.call_soon_threadsafe(task.cancel)
    try:
        held.run.raise_if_cancelled()
        result = await handler(held.run)
    except (Exception, SystemExit, asyncio.CancelledError) as error:
        if isinstance(error, asyncio.CancelledError) and task.cancelling():
            # Unless the worker asked, the host's loop is closing, which is no fault of the run.
            held.interrupt = None
            held.stop(DRAINED)
        return _failure(held, error)
    return _success(held, result)


def _success(held: Held, result: object) -> dict[str, Any]:
    log.info("Run %s of %s succeeded", held.run.run_id, held.run.job_id)
    if result is None or isinstance(result, str):
        return report_form(held.token, "succeeded", output=result)
    try:
        output = json.dumps(result, ensure_ascii=False, default=str)
    except Exception:  # The work is done, whatever its result looks like.
        output = f"<{type(result).__name__}>"
    return report_form(held.token, "succeeded", output=output)


def _failure(held: Held, error: BaseException) -> dict[str, Any]:
    run = held.run
    held.interrupt = None
    # A process that was frozen may get here before it has seen that the time is up.
    held.stop_if_due()
    gave_way = isinstance(error, RunCancelled | asyncio.CancelledError)
    if held.stopped and (gave_way or held.stopped is not CANCELLED):
        cause = None if gave_way or isinstance(error, RunFailed) else error
        log.info("Run %s of %s has stopped", run.run_id, run.job_id, exc_info=cause)
        output = error.output if isinstance(error, RunCancelled | RunFailed) else None
        return report_form(held.token, held.stopped.outcome, held.stopped.error, output)
    if isinstance(error, RunFailed):
        log.warning("Run %s of %s failed: %s", run.run_id, run.job_id, error)
        return report_form(held.token, "failed", str(error), error.output, error.retry)
    log.error("Run %s of %s failed", run.run_id, run.job_id, exc_info=error)
    return report_form(held.token, "failed", "".join(format_exception_only(error)).strip())
