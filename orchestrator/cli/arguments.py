"""The commands, their arguments and their help."""

import re
import shutil
import textwrap
from argparse import ArgumentParser, Namespace, RawDescriptionHelpFormatter
from dataclasses import MISSING, dataclass
from importlib.metadata import version
from pkgutil import resolve_name
from typing import Any, NoReturn

from .terminal import printable


@dataclass(frozen=True)
class Command:
    summary: str
    example: str
    settings: str | None = None  # the class whose fields are its keys, imported only when it is needed
    module: str | None = None  # where that is not the command's name

    @property
    def schema(self) -> Any:
        return resolve_name(f"orchestrator.{self.settings}")


COMMANDS = {
    "solve": Command("answer one question", "'What is 17 * 23?' strategy=sc k=8", "cli.solve:SolveSettings"),
    "run": Command(
        "run a dataset, or with -m a sweep",
        "dataset=file:problems.csv generator=openai:MODEL output=runs/mine",
        "experiments.settings:RunSettings",
    ),
    "report": Command("compare every run under the given folders", "runs/mine"),
    "export": Command("write a run's chains as a table, or as training data", "runs/mine -o chains.parquet"),
    "processbench": Command(
        "score a reward model on ProcessBench, by its F1",
        "prm=qwen path=gsm8k.json",
        "experiments.processbench:ProcessBenchSettings",
    ),
    "train": Command(
        "train a generator with PROGRS, or fit a reward model",
        "dataset=gsm8k_train output=runs/trained",
        "training.settings:TrainSettings",
    ),
    "serve": Command("serve an OpenAI-compatible endpoint", "generator=hf:MODEL port=8000", "server:ServeSettings"),
    "list": Command("list the strategies, datasets, backends or keys", "keys generator=openai", module="listing"),
}
LISTS = {  # the config group behind each
    "strategies": "strategy",
    "datasets": "dataset",
    "backends": "generator",
    "answers": "answer",
    "prms": "prm",
    "experiments": "experiment",
    "keys": None,
}


class _Parser(ArgumentParser):
    command: Command | None = None

    def format_help(self) -> str:
        return super().format_help() + (_keys_help(self.command) if self.command and self.command.settings else "")

    def error(self, message: str) -> NoReturn:
        super().error(printable(message))


def parse(argv: list[str]) -> Namespace:
    parser = _Parser("orchestrator", description="Sample several reasoning chains and pick the best.")
    parser.add_argument("--version", action="version", version=version("reasoning-orchestrator"))
    subparsers = parser.add_subparsers(required=True, metavar="COMMAND")
    parsers = {}
    for name, command in COMMANDS.items():
        description = f"{command.summary}, as in:\n  orchestrator {name} {command.example}"
        parsers[name] = subparsers.add_parser(
            name, help=command.summary, description=description, formatter_class=RawDescriptionHelpFormatter
        )
        parsers[name].command = command
        parsers[name].set_defaults(command=name, print_config=False)
    _add_arguments(parsers)

    if not argv or argv[0] not in parsers:
        return parser.parse_args(argv)
    name, *words = argv
    if name == "solve" and (question := _unusual_question(words)) is not None:
        args = parsers[name].parse_intermixed_args(["?", *words[bool(question) :]])
        args.question = question
        return args
    return parsers[name].parse_intermixed_args(words)  # subparsers take no options between overrides


def _add_arguments(parsers: dict[str, _Parser]) -> None:
    add = {name: parser.add_argument for name, parser in parsers.items()}
    add["solve"]("question", help='the text, taken as it is; "-" reads standard input')
    add["solve"]("--json", action="store_true", help="print one result row and nothing else")
    add["run"]("-m", "--multirun", action="store_true", help="sweep over comma-separated values")
    add["run"]("--dry-run", action="store_true", help="print the plan and the most it can cost")
    add["report"]("folders", nargs="+", metavar="DIR")
    add["report"]("-o", "--output", metavar="DIR", help="where to write the report")
    add["report"]("--by", action="append", default=[], metavar="COLUMN", help="break accuracy down by this column")
    add["export"]("folders", nargs="+", metavar="RUN", help="a run's folder, or a folder of runs")
    add["export"]("-o", "--output", required=True, metavar="FILE", help="a .parquet, .jsonl or .csv file")
    shapes = "a row for each chain (the default), right chains for SFT, or pairs of right and wrong for DPO"
    add["export"]("--as", dest="shape", choices=["chains", "sft", "dpo"], default="chains", help=shapes)
    add["export"]("--tokens", action="store_true", help="add each token's text and log-prob to a chain's row")
    add["processbench"]("--json", action="store_true", help="print the scores as JSON and nothing else")
    add["list"]("group", nargs="?", metavar="GROUP", help=f"one of {', '.join(LISTS)}; by default all")
    for name, command in COMMANDS.items():
        if command.settings or name == "list":
            add[name]("overrides", nargs="*", default=[], metavar="key=value")
            add[name]("--config-dir", metavar="DIR", help="a folder with your own YAML files")
        if command.settings:
            add[name]("--config-name", metavar="NAME", help="a file there that sets any keys")
            add[name]("--print-config", action="store_true", help="print the resolved config, and do nothing else")


def _unusual_question(words: list[str]) -> str | None:
    """One that looks like an option, such as "-3+5=?"; or "" where the config is printed without one."""
    if words and re.match(r"-(?!h$|-[a-z])", words[0]):
        return words[0]
    return "" if "--print-config" in words and re.match(r"--|\+?[a-z_.]+=", words[0]) else None


def _keys_help(command: Command) -> str:
    """Each group with its choices, the default first; then the other keys with their defaults."""
    from ..config.catalog import choices
    from ..config.keys import keys_of

    try:
        schema = command.schema
    except ImportError as error:
        return f"\nkeys: {error}\n"
    groups = [f"{group}=" + " | ".join({default: None, **choices(group)}) for group, default in schema.groups.items()]
    keys = [key for key in keys_of(schema, {}) if not key.has_keys and key.name not in schema.groups]
    keys.sort(key=lambda key: key.name.partition(".")[0] not in schema.__annotations__)  # the command's own first
    others = "  ".join(f"{key.name}={as_typed(key.value)}" for key in keys)
    width = shutil.get_terminal_size().columns - 2
    lines = [textwrap.fill(line, width, initial_indent="  ", subsequent_indent="      ") for line in groups]
    lines.append(textwrap.fill(others, width, initial_indent="  ", subsequent_indent="  ", break_on_hyphens=False))
    short = "generator=NAME:MODEL also names the model" + ", dataset=file:PATH a file" * ("dataset" in schema.groups)
    return "\n".join(
        ["", "keys, with their defaults first:", *lines, "", f"{short}.", "`orchestrator list` says more.\n"]
    )


def as_typed(value: object) -> str:
    """A default, as an override would spell it; nothing where there is none."""
    if value is MISSING or value in (None, (), [], {}):
        return ""
    return str(value).lower() if isinstance(value, bool) else str(value)
