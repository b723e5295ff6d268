"""Spans for OpenTelemetry. They hold counts and names, and never a question's or a reply's text."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager

Attributes = dict[str, str | int | float | None]


@contextmanager
def span(name: str, attributes: Attributes) -> Iterator[Attributes]:
    """Yields the attributes, to add to. A program that has not imported the API has no tracer to hear of it."""
    if (trace := sys.modules.get("opentelemetry.trace")) is None:
        yield attributes
        return
    quiet = {"record_exception": False, "set_status_on_exception": False}  # an error's message may quote the request
    with trace.get_tracer("orchestrator").start_as_current_span(name, **quiet) as current:
        try:
            yield attributes
        except Exception as error:
            attributes["error.type"] = type(error).__name__
            raise
        finally:
            current.set_attributes({key: value for key, value in attributes.items() if value is not None})
            if attributes.get("error.type"):
                current.set_status(trace.StatusCode.ERROR)
