"""`orchestrator export`."""

from argparse import Namespace

from ..experiments.export import export
from .terminal import printable


def main(args: Namespace) -> int:
    count = export(args.folders, args.output, args.shape, args.tokens)
    print(printable(f"Wrote {count:,} row{'s' * (count != 1)} to {args.output}"))
    return 0
