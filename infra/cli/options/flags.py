"""The `--json` and `--dry-run` flags."""

import click

json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON, for programs.")
dry_run_option = click.option("--dry-run", is_flag=True, help="Check and show; change nothing.")
