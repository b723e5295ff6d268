"""Keeps text from servers, models and files from acting on the terminal."""

import io
import logging
import re
import sys
import traceback
from types import TracebackType

_UNPRINTABLE = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str) -> str:
    """With control characters, overrides of the writing direction and lone surrogates spelled out."""
    return _UNPRINTABLE.sub(lambda found: ascii(found[0])[1:-1], text.replace("\r\n", "\n"))


def guard_terminal() -> None:
    """Make every log message and traceback printable, and spell out what the terminal's encoding lacks."""
    logging.setLogRecordFactory(_PrintableRecord)
    sys.excepthook = _print_traceback
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")


class _PrintableRecord(logging.LogRecord):
    def getMessage(self) -> str:
        if isinstance(self.exc_info, tuple) and self.exc_info[1]:
            self.exc_text = _traceback(self.exc_info[1])
        return printable(super().getMessage())


def _print_traceback(kind: type[BaseException], error: BaseException, frames: TracebackType | None) -> None:
    print(_traceback(error), file=sys.stderr)


def _traceback(error: BaseException) -> str:
    return printable("".join(traceback.format_exception(error)).rstrip())
