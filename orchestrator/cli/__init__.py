"""The `orchestrator` command. Each subcommand is the module of its name here, with a `main(args) -> int`."""

import logging
import os
import sys
from collections.abc import Sequence
from importlib import import_module

from ..backends import OrchestratorError, one_line
from .arguments import COMMANDS, parse
from .terminal import guard_terminal, printable


def main(argv: Sequence[str] | None = None) -> int:
    guard_terminal()
    _quieten_libraries()
    try:
        args = parse(sys.argv[1:] if argv is None else list(argv))
        module = "print_config" if args.print_config else COMMANDS[args.command].module or args.command
        return int(import_module(f"{__name__}.{module}").main(args))
    except OrchestratorError as error:
        print(f"error: {printable(one_line(error))}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print("interrupted", file=sys.stderr, flush=True)
        os._exit(130)  # a normal exit would wait for a model that is still loading
    except BrokenPipeError:
        os._exit(141)


def _quieten_libraries() -> None:
    """Their notices would break up ours. A user's own setting wins."""
    os.environ.setdefault("TRANSFORMERS_VERBOSITY", "error")
    os.environ.setdefault("HF_HUB_VERBOSITY", "error")
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    if not sys.stderr.isatty():
        os.environ.setdefault("HF_HUB_DISABLE_PROGRESS_BARS", "1")
    logging.getLogger("asyncio").setLevel(logging.ERROR)
