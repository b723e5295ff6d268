"""`orchestrator solve`."""

import json
import sys
from argparse import Namespace
from contextlib import closing, redirect_stdout

from .. import config, runtime
from ..backends import InputError, Name, options
from ..config.settings import Settings
from ..core import Orchestrator
from ..records.problem import Problem
from ..records.result import Result
from ..records.trace import Callback
from .display import show_progress, show_result


@options
class SolveSettings(Settings):
    store: Name | None = None  # a sample store to reuse and add to
    reuse: bool = False  # take each server to have the model that it had before, without asking


def main(args: Namespace) -> int:
    problem = Problem.of(_read_stdin() if args.question == "-" else args.question)
    with redirect_stdout(sys.stderr):  # whatever a library prints is not the result
        settings = config.load(args.overrides, args.config_dir, args.config_name, schema=SolveSettings)
        with Orchestrator.from_settings(settings) as orchestrator, show_progress() as on_event:
            if settings.store:
                result = _solve_with_store(orchestrator, settings, args, problem, on_event)
            else:
                result = orchestrator.solve(problem, on_event)
    if args.json:
        print(json.dumps(result.to_row()))
    else:
        show_result(result)
    return 0


def _solve_with_store(
    orchestrator: Orchestrator, settings: SolveSettings, args: Namespace, problem: Problem, on_event: Callback
) -> Result:
    from ..config.compose import compose
    from ..store import Provenance, Store, StoredOrchestrator, Survey

    orchestrator.check()
    tree = compose(SolveSettings, args.overrides, args.config_dir, args.config_name, {})
    with closing(Store(str(settings.store))) as store:
        keys = Provenance(orchestrator.settings, tree).surveyed(Survey(store, settings.reuse)).keys
        stored = StoredOrchestrator(orchestrator, keys, store)
        result = runtime.run(stored.attempt(problem, stored.session(), on_event))
    if result.exception:
        raise result.exception
    return result


def _read_stdin() -> str:
    try:
        return sys.stdin.buffer.read().decode("utf-8-sig").replace("\r\n", "\n").rstrip("\n")
    except UnicodeDecodeError as error:
        raise InputError("standard input is not UTF-8; save the question as UTF-8") from error
