"""Running a program for a run."""

import os
import pwd
import signal
import subprocess
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from selectors import EVENT_READ, DefaultSelector
from tempfile import TemporaryFile
from typing import Any

import msgspec

from infra.cli.terminal import api_form
from infra.lifetime import spawn
from tickwell_client import LeasedRun, RunCancelled, RunFailed

# Bytes. A node keeps the first 4 KiB of what it is sent, but it is the end that tells.
_KEPT = 4000
_TICK_SECONDS = 0.1
# Less than a worker that is stopping waits.
_KILL_AFTER_SECONDS = 3


class _ShellPayload(msgspec.Struct):
    command: str
    stdin: str = ""
    environment: dict[str, str] = {}
    user: str | None = None


def run_command(command: Sequence[str], run: LeasedRun) -> str:
    """The payload is only ever the program's input."""
    return _run(command, run, run.payload_json + b"\n", {})


def run_shell(run: LeasedRun) -> str:
    """Runs the payload's command as cron would: by a shell, as its user, in that user's home."""
    try:
        asked = msgspec.json.decode(run.payload_json, type=_ShellPayload)
    except msgspec.DecodeError as error:
        message = f'with --shell, a payload must be like {{"command": "date"}}: {error}'
        raise RunFailed(message, retry=False) from None
    variables, switch = _account(asked.user)
    variables |= asked.environment
    home = variables.get("HOME", os.environ.get("HOME", "/"))
    command = [asked.environment.get("SHELL", "/bin/sh"), "-c", asked.command]
    folder = home if os.path.isdir(home) else "/"  # noqa: PTH112 (Path's raises on no access)
    return _run(command, run, asked.stdin.encode(), variables, cwd=folder, **switch)


def _account(user: str | None) -> tuple[dict[str, str], dict[str, Any]]:
    """The user's variables, and how `Popen` becomes that user."""
    if user is None:
        return {}, {}
    try:
        account = pwd.getpwnam(user)
    except (KeyError, ValueError):
        raise RunFailed(f"the worker's machine has no user {user!r}", retry=False) from None
    variables = {"HOME": account.pw_dir, "USER": user, "LOGNAME": user}
    if account.pw_uid == os.geteuid():
        return variables, {}
    if os.geteuid() != 0:
        message = f"this must run as {user!r}; start the worker as that user, or as root"
        raise RunFailed(message, retry=False)
    groups = os.getgrouplist(user, account.pw_gid)
    return variables, {"user": account.pw_uid, "group": account.pw_gid, "extra_groups": groups}


def _run(
    command: Sequence[str], run: LeasedRun, stdin: bytes, variables: Mapping[str, str], **how: Any
) -> str:
    # A file, so that a program may read its input late, or never.
    with TemporaryFile() as input_file:
        input_file.write(stdin)
        input_file.seek(0)
        try:
            process = spawn(
                command,
                stdin=input_file,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                env=_environment(run, variables),
                # Ctrl-C is for the worker, which then drains; a cancel is for the whole group.
                start_new_session=True,
                **how,
            )
        except (OSError, ValueError) as error:
            raise RunFailed(f"cannot start {Path(command[0]).name}: {error}") from None
    with process:
        output, stopped = _watch(process, run)
    if stopped:
        raise RunCancelled(output=output)
    if code := process.returncode:
        ending = f"exit code {code}" if code > 0 else f"signal {-code} ({signal.strsignal(-code)})"
        raise RunFailed(ending, output=output)
    return output


def _environment(run: LeasedRun, variables: Mapping[str, str]) -> dict[str, str]:
    # The worker's own settings include its token, and may include a node's passwords.
    inherited = {k: v for k, v in os.environ.items() if not k.startswith("TICKWELL_")}
    return {
        **inherited,
        **variables,
        "TICKWELL_TENANT": run.tenant,
        "TICKWELL_JOB_ID": run.job_id,
        "TICKWELL_RUN_ID": run.run_id,
        "TICKWELL_ATTEMPT": str(run.attempt),
        "TICKWELL_SCHEDULED_AT": str(api_form(run.scheduled_at)),
    }


def _watch(process: "subprocess.Popen[bytes]", run: LeasedRun) -> tuple[str, bool]:
    """The end of its output, and whether it was stopped.

    It is the program's end that counts, not the pipe's, which a child may hold open for ever.
    """
    assert process.stdout is not None
    tail, size, kill_at, ended = b"", 0, None, False
    with DefaultSelector() as selector:
        selector.register(process.stdout, EVENT_READ)
        while not ended:
            ended = process.poll() is not None
            if not selector.get_map():
                with suppress(subprocess.TimeoutExpired):
                    process.wait(_TICK_SECONDS)
            elif selector.select(0 if ended else _TICK_SECONDS):
                # Room for all that a pipe holds, so that one read after the end is enough.
                if not (chunk := os.read(process.stdout.fileno(), 1 << 20)):
                    selector.unregister(process.stdout)
                tail, size = (tail + chunk)[-_KEPT:], size + len(chunk)
            if kill_at is None and not ended and run.cancelled.is_set():
                kill_at = time.monotonic() + _KILL_AFTER_SECONDS
                _signal_group(process, signal.SIGTERM)
            elif kill_at is not None and (ended or time.monotonic() > kill_at):
                _signal_group(process, signal.SIGKILL)
    cut = f"[the first {size - _KEPT:,} bytes are left out]\n" if size > _KEPT else ""
    return cut + tail.decode(errors="replace"), kill_at is not None


def _signal_group(process: "subprocess.Popen[bytes]", number: signal.Signals) -> None:
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(process.pid, number)
