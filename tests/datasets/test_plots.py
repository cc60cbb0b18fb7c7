"""Tests of the pages' plots, on the SVG that they return."""

import re
from xml.etree import ElementTree

import matplotlib
import numpy as np
import pytest

from synthgen.pages.plots import (
    draw_bar_chart,
    draw_heat_map,
    draw_histogram,
    draw_line_plot,
    draw_scatter_plot,
)

pytestmark = pytest.mark.filterwarnings("error")


def get_texts(figure, tag):
    return [element.text for element in ElementTree.fromstring(figure).iter(tag)]


def get_tooltip_bounds(figure):
    """Map each tooltip to the (left, top, right, bottom) of its path, in SVG units."""
    bounds = {}
    for element in ElementTree.fromstring(figure).iterfind(".//*[title]"):
        points = np.array(re.findall(r"([-\d.]+) ([-\d.]+)", next(element.iter("path")).get("d")), float)
        bounds[element.findtext("title")] = (*points.min(axis=0), *points.max(axis=0))
    return bounds


@pytest.mark.parametrize("name", ["$x^2$", r"$\unknown$", "<b>&amp;", "貨物船", "سفينة", "_hidden"])
def test_plots_keep_names_as_text(name):
    assert name in get_texts(draw_bar_chart("title", {name: 1}), "text")
    figure = draw_line_plot(name, {name: ([1, 2], [1, 2])}, "x", name)
    assert name in get_texts(figure, "text")
    assert get_texts(figure, "figcaption") == [name]
    assert "".join(ElementTree.fromstring(figure).find("div").itertext()) == name


def test_draw_bar_chart_replaces_characters_that_xml_cannot_hold():
    assert ">a\ufffd\ufffdb</text>" in draw_bar_chart("title", {"a\0\udc80b": 1})


def test_draw_bar_chart_draws_proportional_bars_in_order():
    bounds = get_tooltip_bounds(draw_bar_chart("title", {"a": 10, "b": 40}, errors={"a": 2}))
    first, second = bounds["a: 10"], bounds["b: 40"]
    assert second[2] - second[0] == pytest.approx(4 * (first[2] - first[0]))
    assert first[3] < second[1]


def test_draw_heat_map_puts_each_tooltip_on_its_cell():
    counts = np.array([[1, 2, 3], [4, 0, 6]])
    bounds = get_tooltip_bounds(draw_heat_map("title", counts, [0, 1, 2], [0, 10, 20, 30], "x", "y"))
    left, top, right, _ = bounds["0 to 1, 0 to 10: 1"]
    assert bounds["1 to 2, 0 to 10: 4"][:2] == pytest.approx((right, top))
    assert bounds["0 to 1, 10 to 20: 2"][::3] == pytest.approx((left, top))


def test_draw_histogram_counts_only_positive_finite_values_on_log_axis():
    figure = draw_histogram("title", [1, 10, 10, 0, -1, np.nan, np.inf], "x", "y", log_x=True)
    assert sum(int(tooltip.rpartition(": ")[2]) for tooltip in get_texts(figure, "title")) == 3


@pytest.mark.parametrize("values", [[], [0], [np.nan, 2], [1, 1.1], [1e-9, 1]])
def test_draw_line_plot_labels_log_axis_for_any_range(values):
    figure = draw_line_plot("title", {"a": (range(len(values)), values)}, "x", "y", log_y=True)
    texts = get_texts(figure, "text")
    assert len(texts[texts.index("x") + 1 : texts.index("y")]) >= 2


def test_draw_scatter_plot_is_reproducible_and_independent_of_user_settings():
    series = {"a": ([1, 2], [3, 4])}
    expected = draw_scatter_plot("title", series, "x", "y")
    with matplotlib.rc_context({"text.usetex": True, "font.size": 30}):
        user_settings = matplotlib.rcParams.copy()
        assert draw_scatter_plot("title", series, "x", "y") == expected
        assert dict.items(matplotlib.rcParams) == dict.items(user_settings)
    assert "http" not in expected
