"""The handlers of `tickwell work`: which program a run gets, as whom, and with what input."""

import os
import pwd
from collections.abc import Mapping, Sequence
from typing import Any

import msgspec

from infra.cli.programs.running import run_program
from infra.cli.terminal import as_api_json
from tickwell_client import LeasedRun, RunFailed

# What another user's program inherits, beside LC_*. The rest may hold the worker's secrets.
_FOR_ANY_USER = ("PATH", "LANG", "LANGUAGE", "TZ")


class _ShellPayload(msgspec.Struct):
    command: str
    stdin: str = ""
    environment: dict[str, str] = {}
    user: str | None = None


def run_command(command: Sequence[str], run: LeasedRun) -> str:
    """The payload is only ever the program's input."""
    return run_program(command, run, run.payload_json + b"\n", env=_environment(run, {}))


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
    environment = _environment(run, variables, as_another_user=bool(switch))
    return run_program(command, run, asked.stdin.encode(), env=environment, cwd=folder, **switch)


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


def _environment(
    run: LeasedRun, variables: Mapping[str, str], *, as_another_user: bool = False
) -> dict[str, str]:
    # The worker's own settings include its token, and may include a node's passwords.
    inherited = {k: v for k, v in os.environ.items() if not k.startswith("TICKWELL_")}
    if as_another_user:
        inherited = {k: v for k, v in inherited.items() if k in _FOR_ANY_USER or k[:3] == "LC_"}
    return {
        **inherited,
        **variables,
        "TICKWELL_TENANT": run.tenant,
        "TICKWELL_JOB_ID": run.job_id,
        "TICKWELL_RUN_ID": run.run_id,
        "TICKWELL_ATTEMPT": str(run.attempt),
        "TICKWELL_SCHEDULED_AT": str(as_api_json(run.scheduled_at)),
        "TICKWELL_TRIGGER": run.trigger,
        **({"TRACEPARENT": run.traceparent} if run.traceparent else {}),
    }
