"""`--print-config`, of any command that takes keys."""

import sys
from argparse import Namespace
from contextlib import redirect_stdout
from typing import Any

import yaml

from .. import config
from ..config.compose import compose, escaped
from ..config.identity import recorded_config
from ..config.objects import TARGET
from ..config.secrets import without_secrets
from .arguments import COMMANDS


def main(args: Namespace) -> int:
    with redirect_stdout(sys.stderr):  # whatever a library prints is not the result
        configs = _of_jobs(args) if args.command == "run" else [_of_command(args)]
    print(yaml.safe_dump_all(map(escaped, configs), sort_keys=False, width=120), end="")
    return 0


def _of_jobs(args: Namespace) -> list[dict[str, Any]]:
    """As `run.json` would record them, with the kind of answer that the dataset brings."""
    from ..experiments.job import plan

    return [
        job.provenance.config for job in plan(args.overrides, args.config_dir, args.config_name, sweep=args.multirun)
    ]


def _of_command(args: Namespace) -> dict[str, Any]:
    schema = COMMANDS[args.command].schema
    tree = compose(schema, args.overrides, args.config_dir, args.config_name, {})
    described = without_secrets(recorded_config(config.build(schema, tree), tree))
    return {key: node for key, node in described.items() if key != TARGET}
