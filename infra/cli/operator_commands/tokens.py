"""`tickwell token`."""

import math
import os
import time

import click
import jwt

from domain.job.job import SCHEDULER
from domain.names import NAME
from infra.cli import terminal
from infra.cli.exits import Failure
from infra.cli.values import Duration
from infra.environment import Environment
from infra.settings import check_token_secret


@click.command()
@click.option("--tenant", metavar="NAME", help="Whose token.  [default: TICKWELL_TENANT]")
@click.option("--operator", is_flag=True, help="For every tenant, and the cluster itself.")
@click.option(
    "--scope",
    multiple=True,
    type=click.Choice(["read", "write", "work"], case_sensitive=False),
    help="Repeatable.  [default: all three]",
)
@click.option("--subject", metavar="NAME", help="Who uses it, as a job's changes will show.")
@click.option("--expires-in", type=Duration(), default="1d", show_default=True)
@click.option("--json", "as_json", is_flag=True, help="Print JSON, with the claims.")
def token(
    tenant: str | None,
    operator: bool,
    scope: tuple[str, ...],
    subject: str | None,
    expires_in: float,
    as_json: bool,
) -> None:
    """Sign a token with TICKWELL_TOKEN_SECRET. It needs no node.

    \b
      export TICKWELL_TOKEN=$(tickwell token --tenant acme --subject ada)
      tickwell token --tenant acme --scope work --expires-in 90d
    """
    env = Environment(os.environ)
    if operator and tenant is not None:
        raise click.UsageError("Give either --tenant or --operator.")
    name = env.text("TICKWELL_TENANT") if tenant is None else tenant
    if not (operator or NAME.fullmatch(name)):
        raise click.UsageError("Give --tenant with a tenant's name, or --operator.")
    if subject == SCHEDULER:
        raise click.UsageError(f"The subject {SCHEDULER} stands for the scheduler; give another.")
    if not (secret := os.environ.get("TICKWELL_TOKEN_SECRET")):
        raise Failure("set TICKWELL_TOKEN_SECRET to the secret that the nodes have")
    check_token_secret(secret)
    owner = "*" if operator else name
    claims = {
        # The client and the dashboard read this one, whichever claim the nodes do.
        "tenant": owner,
        env.text("TICKWELL_TOKEN_TENANT_CLAIM") or "tenant": owner,
        "scope": " ".join(scope),
        "sub": subject,
        "exp": math.ceil(time.time() + expires_in),
        "aud": env.text("TICKWELL_TOKEN_AUDIENCE"),
        "iss": env.text("TICKWELL_TOKEN_ISSUER"),
    }
    claims = {claim: value for claim, value in claims.items() if value}
    signed = jwt.encode(claims, secret, "HS256")
    if as_json:
        terminal.print_json({"token": signed, "claims": claims})
    else:
        terminal.say(signed)
