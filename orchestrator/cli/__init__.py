"""The `orchestrator` command. Each subcommand is the module of its name here, with a `main(args) -> int`."""

import argparse
import logging
import os
import re
import sys
from collections.abc import Sequence
from importlib import import_module
from importlib.metadata import version

from ..backends import OrchestratorError, one_line

_COMMANDS = {
    "solve": "answer one question",
    "run": "run a dataset, or with -m a sweep",
    "report": "compare every run under the given folders",
    "processbench": "score a reward model on ProcessBench, by its F1",
    "train": "train a generator with PROGRS, or fit a reward model",
    "serve": "serve an OpenAI-compatible endpoint",
}
_EXAMPLES = """\
common overrides:
  generator=hf|vllm|openai|litellm|replay   generator.model=NAME   evaluator.model=NAME
  strategy=picsar|sc|usc|prm|greedy|adaptive   answer=math|choice|label|json|text
  k=6  seed=0  sampling.temperature=0.7  sampling.max_tokens=4096
"""


def main(argv: Sequence[str] | None = None) -> int:
    args = _parse(sys.argv[1:] if argv is None else list(argv))
    _quieten_libraries()
    try:
        return int(import_module(f"{__name__}.{args.command}").main(args))
    except OrchestratorError as error:
        print(f"error: {one_line(error)}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print("interrupted", file=sys.stderr, flush=True)
        os._exit(130)  # a normal exit would wait for a model that is still loading
    except BrokenPipeError:
        os._exit(141)


def _parse(argv: list[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser("orchestrator", description="Sample several reasoning chains and pick the best.")
    parser.add_argument("--version", action="version", version=version("reasoning-orchestrator"))
    subparsers = parser.add_subparsers(required=True, metavar="COMMAND")
    commands = {}
    for name, summary in _COMMANDS.items():
        commands[name] = subparsers.add_parser(
            name, help=summary, description=summary, formatter_class=argparse.RawDescriptionHelpFormatter
        )
        commands[name].set_defaults(command=name)

    commands["solve"].add_argument("question", help='the text, taken as it is; "-" reads standard input')
    commands["solve"].add_argument("--json", action="store_true", help="print one result row and nothing else")
    commands["run"].add_argument("-m", "--multirun", action="store_true", help="sweep over comma-separated values")
    commands["run"].add_argument("--dry-run", action="store_true", help="print the plan and the most it can cost")
    commands["report"].add_argument("folders", nargs="+", metavar="DIR")
    commands["report"].add_argument("-o", "--output", metavar="DIR", help="where to write the report")
    commands["report"].add_argument(
        "--by",
        action="append",
        default=[],
        metavar="COLUMN",
        help="break accuracy down by this column; may be repeated",
    )
    commands["processbench"].add_argument(
        "--json", action="store_true", help="print the scores as JSON and nothing else"
    )
    for name in ("solve", "run", "train", "serve", "processbench"):
        commands[name].epilog = None if name == "train" else _EXAMPLES
        commands[name].add_argument("overrides", nargs="*", default=[], metavar="key=value")
        commands[name].add_argument("--config-dir", metavar="DIR", help="a folder with your own YAML files")
        commands[name].add_argument("--config-name", metavar="NAME", help="a file there that sets any keys")

    if not argv or argv[0] not in commands:
        return parser.parse_args(argv)
    if argv[0] == "solve" and argv[1:] and re.match(r"-(?!h$|-[a-z])", argv[1]):  # "-3+5=?" is not an option
        args = commands["solve"].parse_intermixed_args(["?", *argv[2:]])
        args.question = argv[1]
        return args
    return commands[argv[0]].parse_intermixed_args(argv[1:])  # subparsers take no options between overrides


def _quieten_libraries() -> None:
    """Their notices would break up ours. A user's own setting wins."""
    os.environ.setdefault("TRANSFORMERS_VERBOSITY", "error")
    os.environ.setdefault("HF_HUB_VERBOSITY", "error")
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    if not sys.stderr.isatty():
        os.environ.setdefault("HF_HUB_DISABLE_PROGRESS_BARS", "1")
    logging.getLogger("asyncio").setLevel(logging.ERROR)
