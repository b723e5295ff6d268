"""The report as one HTML file, which its own policy forbids to load anything."""

import base64
import re
from collections.abc import Sequence
from hashlib import sha256
from importlib.resources import files

from jinja2 import Environment, StrictUndefined

from ....config.identity import digest
from ..document import Section


def html(sections: Sequence[Section]) -> str:
    script = "".join(_read(f"{name}.js") for name in ("elements", "chains", "explorer", "figures"))
    environment = Environment(autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True)
    environment.filters["base64"] = lambda text: base64.b64encode(text.encode(errors="replace")).decode()
    environment.filters["anchor"] = _anchor
    script_hash = base64.b64encode(sha256(script.encode()).digest()).decode()
    page = environment.from_string(_read("report.html.j2"))
    return page.render(sections=sections, style=_read("report.css"), script=script, script_hash=script_hash)


def _read(name: str) -> str:
    return files(__name__).joinpath(name).read_text("utf-8")


def _anchor(title: str) -> str:
    """From the title alone, so that links still hold once the report has more sections."""
    return "-".join([*re.findall(r"[a-z0-9]+", title.lower())[:8], digest(title)[:4]])
