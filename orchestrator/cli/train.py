"""`orchestrator train`."""

import logging
import shlex
import sys
from argparse import Namespace
from contextlib import redirect_stdout

from ..training import train
from ..training.folder import Row
from ..training.settings import is_main_process
from .terminal import printable

_SHOWN = ("rollouts", "accuracy", "prm_right", "prm_wrong", "truncated_share", "loss")


def main(args: Namespace) -> int:
    log = logging.getLogger("orchestrator")
    log.addHandler(handler := logging.StreamHandler())
    log.setLevel(logging.INFO if is_main_process() else logging.WARNING)
    try:
        with redirect_stdout(sys.stderr):
            folder = train(args.overrides, args.config_dir, args.config_name, _show)
    finally:
        log.removeHandler(handler)
    if is_main_process():
        role = "generator.model=" if folder.record["task"] == "progrs" else "prm=quantile prm.model="
        print(printable(f"Saved. Load it with {role}{shlex.quote(str(folder.path))}"))
    return 0


def _show(row: Row) -> None:
    names = [name for name in row if name.startswith("heldout")]
    figures = (f"{name} {round(row[name], 4)}" for name in (*_SHOWN, *names) if name in row)
    print(f"step {row['step']}:", printable(", ".join(figures)), file=sys.stderr, flush=True)
    if row["step"] == 1 and row.get("truncated_share", 0) > 0.5:
        print("warning: most rollouts were cut off and count as wrong; raise sampling.max_tokens", file=sys.stderr)
