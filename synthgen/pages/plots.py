"""Plots for the offline pages. Each function returns a <figure>, for use inside <div class="cards">."""

from collections.abc import Mapping
from itertools import cycle, pairwise, product

import numpy as np
from markupsafe import Markup
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, MaxNLocator, NullLocator
from numpy.typing import ArrayLike

from synthgen.pages.figures import COLORS, render_figure, sanitize_label, use_page_style

_BAR_PITCH_IN = 20 / 72
_MAX_LABEL_LENGTH = 20
_HISTOGRAM_BIN_COUNT = 24
_MIN_COUNT_AXIS_LIMIT = 6
# A logarithmic axis has ticks at 1, 2 and 5 times a power of ten if it spans this many decades. A shorter one
# has evenly spaced ticks, and a longer one has ticks at powers of ten only.
_MIN_SUBDIVIDED_DECADES = 0.7
_MAX_SUBDIVIDED_DECADES = 4
_HEAT_COLORMAP = LinearSegmentedColormap.from_list("heat", ["#e3edf5", COLORS[0]])

type Series = Mapping[str, tuple[ArrayLike, ArrayLike]]
"""The x values and y values of each named series."""


@use_page_style()
def draw_bar_chart(
    title: str, values: Mapping[str, float], errors: Mapping[str, float] | None = None
) -> Markup:
    """Draw one horizontal bar for each name in `values`. `errors` are the half-widths of error bars."""
    row_count = max(len(values), 1)
    figure = Figure()
    figure.set_figheight((row_count + 0.5) * _BAR_PITCH_IN)
    axes = figure.add_subplot(frameon=False)
    rows = np.arange(len(values))
    lengths = np.array(list(values.values()), float)
    half_widths = np.array([(errors or {}).get(name, 0) for name in values], float)
    bars = axes.barh(rows, lengths, height=0.7, xerr=half_widths if errors else None)
    ends = np.maximum(lengths + half_widths, 0)
    for row, length, end in zip(rows, lengths, ends, strict=True):
        axes.annotate(_format_number(length), (end, row), (5, 0), textcoords="offset points", va="center")
    axes.set(xticks=[], xlim=(0, 1.2 * ends.max(initial=0) or 1), ylim=(row_count - 0.5, -0.5))
    axes.set_yticks(rows, [_truncate_label(name) for name in values])
    axes.grid(False)
    tooltips = {
        bar: [f"{name}: {_format_number(value)}"]
        for bar, (name, value) in zip(bars, values.items(), strict=True)
    }
    return render_figure(figure, title, tooltips)


@use_page_style()
def draw_histogram(
    title: str, values: ArrayLike, x_label: str, y_label: str, *, log_x: bool = False
) -> Markup:
    """Draw a histogram of the finite `values`; with `log_x`, of the positive ones."""
    samples = np.asarray(values, float)
    samples = samples[_is_plottable(samples, log_x)]
    low, high = (samples.min(), samples.max()) if samples.size else (1, 1)
    if low == high:
        low, high = (low / 2, high * 2) if log_x else (low - 1, high + 1)
    edges = (np.geomspace if log_x else np.linspace)(low, high, _HISTOGRAM_BIN_COUNT + 1)
    counts, _ = np.histogram(samples, edges)

    figure, axes = _create_axes(x_label, y_label, log_x=log_x)
    bars = axes.bar(edges[:-1], counts, 0.93 * np.diff(edges), align="edge")
    axes.set(xlim=(low, high), ylim=(0, max(counts.max(), _MIN_COUNT_AXIS_LIMIT)))
    _format_ticks(axes)
    tooltips = {
        bar: [f"{interval}: {count:,}"]
        for bar, interval, count in zip(bars, _format_intervals(edges), counts, strict=True)
    }
    return render_figure(figure, title, tooltips)


@use_page_style()
def draw_heat_map(
    title: str, counts: np.ndarray, x_edges: ArrayLike, y_edges: ArrayLike, x_label: str, y_label: str
) -> Markup:
    """Draw a two-dimensional histogram. Empty cells are left blank.

    Args:
        counts: (X, Y) counts, as `np.histogram2d` returns them.
        x_edges: (X + 1,) bin edges.
        y_edges: (Y + 1,) bin edges.
    """
    max_count = counts.max(initial=0)
    figure, axes = _create_axes(x_label, y_label)
    cells = axes.pcolormesh(x_edges, y_edges, np.ma.masked_equal(counts.T, 0), cmap=_HEAT_COLORMAP)
    cells.set(clim=(0, max_count or 1), edgecolor="white", linewidth=0.5)
    _format_ticks(axes)
    intervals = product(_format_intervals(y_edges), _format_intervals(x_edges))
    tooltips = [
        f"{x_interval}, {y_interval}: {_format_number(count)}"
        for (y_interval, x_interval), count in zip(intervals, counts.T.ravel(), strict=True)
    ]
    legend = {f"{_format_number(max_count)} in a cell; paler is fewer": COLORS[0]}
    return render_figure(figure, title, {cells: tooltips}, legend)


def draw_line_plot(
    title: str, series: Series, x_label: str, y_label: str, *, log_x: bool = False, log_y: bool = False
) -> Markup:
    """Draw each series as a line. Points that the axes cannot show, such as NaN, are omitted."""
    return _draw_series(title, series, x_label, y_label, log_x, log_y, connect_points=True)


def draw_scatter_plot(
    title: str, series: Series, x_label: str, y_label: str, *, log_x: bool = False, log_y: bool = False
) -> Markup:
    """Draw each series as markers. Points that the axes cannot show, such as NaN, are omitted."""
    return _draw_series(title, series, x_label, y_label, log_x, log_y, connect_points=False)


@use_page_style()
def _draw_series(
    title: str, series: Series, x_label: str, y_label: str, log_x: bool, log_y: bool, connect_points: bool
) -> Markup:
    figure, axes = _create_axes(x_label, y_label, log_x=log_x, log_y=log_y)
    legend = dict(zip(series, cycle(COLORS)))
    tooltips = {}
    for name, coordinates in series.items():
        x, y = np.asarray(coordinates, float)
        is_visible = _is_plottable(x, log_x) & _is_plottable(y, log_y)
        if not is_visible.any():
            continue
        (line,) = axes.plot(x[is_visible], y[is_visible], color=legend[name])
        if not connect_points or is_visible.sum() == 1:
            line.set(linestyle="none", marker="o", markeredgewidth=0, alpha=0.55)
        tooltips[line] = [name]
    _format_ticks(axes)
    return render_figure(figure, title, tooltips, legend)


def _create_axes(x_label: str, y_label: str, log_x: bool = False, log_y: bool = False) -> tuple[Figure, Axes]:
    figure = Figure()
    axes = figure.add_subplot(
        frameon=False,
        xlabel=sanitize_label(x_label),
        ylabel=sanitize_label(y_label),
        xscale="log" if log_x else "linear",
        yscale="log" if log_y else "linear",
    )
    return figure, axes


def _format_ticks(axes: Axes) -> None:
    """Label the ticks with plain numbers. The axis limits must be final."""
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_locator(_select_tick_locator(axis))
        axis.set_minor_locator(NullLocator())
        axis.set_major_formatter(lambda value, _: f"{value:,.6g}")


def _select_tick_locator(axis: Axis) -> LogLocator | MaxNLocator:
    low, high = axis.get_view_interval()
    if axis.get_scale() != "log" or np.log10(high / low) < _MIN_SUBDIVIDED_DECADES:
        return MaxNLocator(7, steps=[1, 2, 5, 10])
    if np.log10(high / low) > _MAX_SUBDIVIDED_DECADES:
        return LogLocator()
    return LogLocator(subs=(1, 2, 5), numticks=10)


def _is_plottable(values: np.ndarray, is_logarithmic: bool) -> np.ndarray:
    is_finite = np.isfinite(values)
    return is_finite & (values > 0) if is_logarithmic else is_finite


def _truncate_label(name: str) -> str:
    label = sanitize_label(name)
    return label if len(label) <= _MAX_LABEL_LENGTH else label[: _MAX_LABEL_LENGTH - 1] + "…"


def _format_intervals(edges: ArrayLike) -> list[str]:
    return [f"{_format_number(low)} to {_format_number(high)}" for low, high in pairwise(np.asarray(edges))]


def _format_number(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"
