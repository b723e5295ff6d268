"""Compares runs: `Report(["runs/sweep"]).write("report")`."""

from ...backends import require_extra

require_extra("experiments", "scipy", "matplotlib", "jinja2", "math_core")

from .report import Report  # noqa: E402

__all__ = ["Report"]
