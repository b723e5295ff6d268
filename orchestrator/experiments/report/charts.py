"""Every figure, as SVG text. A name keeps its colour and marker throughout a section."""

import io
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import wraps
from operator import itemgetter
from statistics import fmean
from typing import Any, ParamSpec

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import EngFormatter, LogLocator, MaxNLocator, NullLocator

from .document import printable
from .statistics import Array, Estimate

P = ParamSpec("P")

_COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#6a3d9a", "#8c613c")  # colour-blind safe
_MARKERS = "osD^vPX"
_DASHES = ((), (5, 2), (1, 1.5), (6, 1.5, 1, 1.5), (3, 3))  # so that a line shows through one that lies on it
_NEAR = 0.016  # of the x axis: points closer than this are set so far apart
_LABEL_WIDTH = 0.09  # of the x axis
_GREY = "#667085"
_STYLE = {
    "svg.fonttype": "none",
    "svg.hashsalt": "report",  # the same runs give the same bytes
    "text.parse_math": False,
    "text.usetex": False,
    "font.size": 9.5,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": "#98a2b3",
    "axes.grid": True,
    "axes.axisbelow": True,
    "grid.color": "#eaecf0",
    "legend.frameon": False,
}


@dataclass(frozen=True)
class Series:
    name: str
    x: Sequence[float] = ()
    y: Sequence[float] = ()
    low: Sequence[float] = ()
    high: Sequence[float] = ()
    look: int | None = 0  # which colour, marker and dashes; None is a grey line to read the others against
    labels: Sequence[str] = ()  # of its points
    trend: tuple[Sequence[float], Sequence[float]] | None = None  # a line to draw in place of joining the points


_Point = tuple[float, Series, int]  # how far along the x axis it is, its series, and its place in that


def _chart(draw: Callable[P, Axes]) -> Callable[P, str]:
    @wraps(draw)
    def svg(*args: P.args, **kwargs: P.kwargs) -> str:
        with matplotlib.rc_context(_STYLE), warnings.catch_warnings():  # type: ignore[arg-type]
            warnings.filterwarnings("ignore", "Glyph .* missing")  # the browser's fonts draw the text
            figure, text = draw(*args, **kwargs).get_figure(root=True), io.StringIO()
            assert figure
            figure.savefig(text, format="svg", bbox_inches="tight", metadata={"Date": None, "Creator": None})
        return text.getvalue()

    return svg


def _axes(height: float = 2.8) -> Axes:
    return Figure(figsize=(5.4, height)).add_subplot()


@_chart
def points(series: Sequence[Series], x_label: str, y_label: str, has_labels: bool = False) -> Axes:
    """Points with error bars. Those that would hide each other are set side by side."""
    axes, handles = _axes(), []
    for line in series:
        axes.plot(*(line.trend or (line.x, line.y)), **_look(line, marker=""), alpha=0.8)
        axes.plot(line.x, line.y, linestyle="")
        handles.append(Line2D([], [], **_look(line)))
    least, most = axes.dataLim.intervalx
    if most > 5 * least > 0:
        axes.set_xscale("log")
        ticks = LogLocator(subs=(1, 2, 5)) if has_labels else LogLocator(2)
        axes.xaxis.set(major_locator=ticks, minor_locator=NullLocator())
    else:
        axes.set_xlim(0, 1.15 * most)
        axes.xaxis.set_major_locator(MaxNLocator(7, integer=True))
    axes.margins(0.09)
    axes.set_xlim(axes.get_xlim())
    to_share = axes.transScale + axes.transLimits
    every = [(to_share.transform((x, 0))[0], line, at) for line in series for at, x in enumerate(line.x)]
    for place, cluster in _clusters(every, _NEAR):
        for rank, (_, line, at) in enumerate(cluster):
            shift = (rank - (len(cluster) - 1) / 2) * min(_NEAR, 0.14 / len(cluster))
            x = to_share.inverted().transform((place + shift, 0))[0]
            axes.vlines(x, line.low[at], line.high[at], color=_look(line)["color"], alpha=0.4, linewidth=1.2)
            axes.plot(x, line.y[at], **_look(line), markeredgecolor="white", markeredgewidth=0.5, zorder=3)
    if has_labels:
        _label(axes, every)
    return _finish(axes, handles, series, x_label, y_label)


@_chart
def lines(series: Sequence[Series], x_label: str, y_label: str) -> Axes:
    """Curves within bands."""
    axes, handles = _axes(), []
    for at, line in enumerate(series):
        look = _look(replace(line, look=at), **{"marker": ""} if len(line.x) > 20 else {"fillstyle": "none"})
        handles += axes.plot(line.x, line.y, **look)
        axes.fill_between(line.x, line.low, line.high, color=look["color"], alpha=0.15, linewidth=0)
    axes.xaxis.set_major_locator(MaxNLocator(8, integer=True, min_n_ticks=1))
    return _finish(axes, handles, series, x_label, y_label)


def _look(line: Series, **changes: str) -> dict[str, Any]:
    if line.look is None:
        return {"color": _GREY, "linestyle": "--", "linewidth": 1}
    colour, marker, dashes = (options[line.look % len(options)] for options in (_COLOURS, _MARKERS, _DASHES))
    return {"color": colour, "marker": marker, "markersize": 6, "linestyle": (0, dashes), "linewidth": 1.3, **changes}


def _clusters(points: Iterable[_Point], width: float) -> Iterator[tuple[float, list[_Point]]]:
    """The points that lie within `width` of each other, with their middle."""
    waiting = sorted(points, key=itemgetter(0))
    while waiting:
        near = [point for point in waiting if point[0] < waiting[0][0] + width]
        waiting = waiting[len(near) :]
        yield fmean(share for share, _, _ in near), near


def _label(axes: Axes, points: Sequence[_Point]) -> None:
    """Neighbours share a label that they have in common, and one that would lie on another goes above it."""
    bottom, top = axes.get_ylim()
    line_height, placed = 0.075 * (top - bottom), list[tuple[float, float]]()
    for text in dict.fromkeys(filter(None, (line.labels[at] for _, line, at in points))):
        for x, cluster in _clusters((point for point in points if point[1].labels[point[2]] == text), _LABEL_WIDTH):
            y = max(line.high[at] for _, line, at in cluster)
            while any(abs(x - left) < _LABEL_WIDTH and abs(y - low) < line_height for left, low in placed):
                y += line_height / 2
            placed.append((x, y))
            axes.text(x, y, text, transform=axes.get_yaxis_transform(), ha="center", va="bottom", size=8, color=_GREY)


def _finish(axes: Axes, handles: Sequence[Line2D], series: Sequence[Series], x_label: str, y_label: str) -> Axes:
    axes.set(xlabel=x_label, ylabel=printable(y_label))
    axes.xaxis.set_major_formatter(EngFormatter(sep=""))
    names = [printable(line.name) for line in series]
    columns = max(1, min(4, 62 // (max(map(len, names)) + 7)))
    axes.legend(handles, names, loc="upper center", bbox_to_anchor=(0.5, -0.19), ncols=columns, handlelength=2.6)
    return axes


@_chart
def intervals(estimates: Mapping[str, Estimate], x_label: str) -> Axes:
    """One row for each name, from the top down."""
    axes, rows = _axes(0.5 + 0.3 * max(len(estimates), 3)), -np.arange(len(estimates))
    values, lows, highs = np.array([(e.value, e.low, e.high) for e in estimates.values()]).T
    axes.hlines(rows, lows, highs, color=_COLOURS[0], alpha=0.35, linewidth=5)
    axes.plot(values, rows, "o", color=_COLOURS[0])
    axes.set_yticks(rows, list(map(printable, estimates)))
    axes.set(xlabel=x_label, ylim=(0.4 - len(rows), 0.6))
    return axes


@_chart
def histograms(right: Array, wrong: Array, x_label: str) -> Axes:
    """The outer hundredths are gathered in the end bins."""
    axes = _axes(2.2)
    low, high = np.quantile(np.concatenate([right, wrong]), [0.01, 0.99])
    edges = np.histogram_bin_edges([], 30, (low, high))
    for name, values, colour in (("right", right, _COLOURS[0]), ("wrong", wrong, _COLOURS[1])):
        shares = 100 * np.histogram(values.clip(low, high), edges)[0] / len(values)
        axes.stairs(shares, edges, fill=True, color=colour, alpha=0.5, label=f"{name} ({len(values):,})")
    axes.set(xlabel=x_label, ylabel="% of these chains")
    axes.legend()
    return axes
