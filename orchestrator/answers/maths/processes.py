"""Start algebra workers. SymPy is loaded once, so a worker takes milliseconds to fork."""

import json
import os
import socket
import subprocess
import sys
import threading
from contextlib import suppress
from dataclasses import dataclass
from io import BufferedIOBase
from pathlib import Path
from typing import IO

from ...backends import ConfigError

_SCRIPT = Path(__file__).with_name("worker.py")


@dataclass
class Worker:
    requests: IO[bytes] | BufferedIOBase
    replies: IO[bytes] | BufferedIOBase

    def exchange(self, request: str) -> str:
        """The reply's line, or as much as the worker wrote before it died."""
        try:
            self.requests.write(request.encode() + b"\n")
            self.requests.flush()
            return self.replies.readline().decode().strip()
        except OSError:
            return ""

    def close(self) -> None:
        """The process ends when it finds its input closed."""
        with suppress(OSError), self.replies:
            self.requests.close()


class Forker:
    """The process that workers are forked from, started on first use. Windows starts each worker afresh."""

    def __init__(self) -> None:
        self.process: subprocess.Popen[bytes] | None = None
        self._socket: socket.socket | None = None
        self._lock = threading.Lock()

    def new_worker(self) -> Worker:
        if sys.platform == "win32":
            process = _start(subprocess.PIPE)
            return Worker(process.stdin, process.stdout)
        ours, theirs = socket.socketpair()
        with self._lock, ours, theirs:
            socket.send_fds(self._connection(), [b"."], [theirs.fileno()])
            stream = ours.makefile("rwb")
        return Worker(stream, stream)

    def close(self) -> None:
        if self.process and self._socket:
            with self.process, self._socket:
                self.process.kill()
        self.process = self._socket = None

    def _connection(self) -> socket.socket:
        if not self._socket or not self.process or self.process.poll() is not None:
            self.close()
            ours, theirs = socket.socketpair()
            with ours, theirs:
                self.process, self._socket = _start(theirs.fileno()), ours.dup()
        return self._socket


def _start(stdin: int) -> subprocess.Popen[bytes]:
    paths = json.dumps([str(entry) for entry in sys.path if entry])  # A notebook may have changed them.
    process = subprocess.Popen(
        [sys.executable, "-P", str(_SCRIPT), paths],
        stdin=stdin,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        env={**os.environ, "PYTHONHASHSEED": "0"},  # SymPy's search order follows hashes.
        start_new_session=True,  # Ctrl-C in the terminal is the parent's to handle.
    )
    assert process.stdout
    if (greeting := process.stdout.readline().decode().strip()) != "ready":
        process.communicate()
        raise ConfigError(f"Math-Verify did not start: {greeting or 'its process ended'}")
    return process
