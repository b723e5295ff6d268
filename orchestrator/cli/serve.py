"""`orchestrator serve`."""

import signal
import sys
from argparse import Namespace
from contextlib import suppress

from .. import config, runtime
from ..server import Server, ServeSettings


def main(args: Namespace) -> int:
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    settings = config.load(args.overrides, args.config_dir, args.config_name, schema=ServeSettings)
    server = Server(settings, args.config_dir)
    _say("Starting")
    with server:
        with suppress(KeyboardInterrupt):
            _say(f"Serving at {server.url}/v1 with the models {', '.join(server.service.catalog.names)}")
            runtime.result(server.serving)
        _say(f"Stopping; open requests have {settings.grace:g} s to finish (Ctrl-C again quits at once)")
    return 0


def _say(line: str) -> None:
    print(line, file=sys.stderr, flush=True)
