"""The report's plots, which cover every frame of the dataset."""

import math
from collections import Counter
from collections.abc import Iterator

import numpy as np
from markupsafe import Markup

from synthgen.dataset.reader import Dataset
from synthgen.dataset.statistics import DatasetStatistics
from synthgen.pages.plots import draw_bar_chart, draw_heat_map, draw_histogram

_MAX_RANGE_BINS = 25
_MAX_HEADING_BINS = 36
_MAX_SHIP_COUNT = 8  # Frames with more ships share its bar.


def draw_charts(dataset: Dataset, statistics: DatasetStatistics) -> Iterator[Markup]:
    """Yield each plot for which the dataset has data."""
    ships = [ship for frame in dataset.frames for ship in frame.ships]
    if ships:
        yield draw_bar_chart("Class balance", dict(Counter(statistics.ships_by_type).most_common()))
        sizes_px = [max(ship.bbox[2:]) for ship in ships]
        yield draw_histogram("Pixel size", sizes_px, "longer side of the box, px", "ships", log_x=True)

    headings_deg = np.array([ship.measure("heading_deg") for ship in ships], float)
    ranges_m = np.array([ship.measure("range_m") for ship in ships], float)
    has_pose = np.isfinite(headings_deg) & np.isfinite(ranges_m)
    if has_pose.any():
        yield _draw_pose_heat_map(headings_deg[has_pose] % 360, ranges_m[has_pose])

    weather_counts = Counter(frame.weather for frame in dataset.frames if frame.weather)
    if weather_counts:
        yield draw_bar_chart("Frames by weather", dict(weather_counts.most_common()))

    frame_counts = Counter(
        min(len(frame.ships), _MAX_SHIP_COUNT) for frame in dataset.frames if frame.has_ship_labels
    )
    if len(frame_counts) > 1:
        bars = {
            f"{ship_count} or more" if ship_count == _MAX_SHIP_COUNT else str(ship_count): frame_count
            for ship_count, frame_count in sorted(frame_counts.items())
        }
        yield draw_bar_chart("Frames by number of ships", bars)


def _draw_pose_heat_map(headings_deg: np.ndarray, ranges_m: np.ndarray) -> Markup:
    heading_edges = _compute_bin_edges(headings_deg, _MAX_HEADING_BINS)
    range_edges = _compute_bin_edges(ranges_m, _MAX_RANGE_BINS)
    counts, _, _ = np.histogram2d(headings_deg, ranges_m, (heading_edges, range_edges))
    return draw_heat_map(
        "Range by heading", counts, heading_edges, range_edges, "heading, degrees (0 is bow on)", "range, m"
    )


def _compute_bin_edges(values: np.ndarray, max_bin_count: int) -> np.ndarray:
    unique_values = np.unique(values)
    steps = np.diff(unique_values)
    if len(steps) and np.allclose(steps, steps[0]):
        # A sweep's values are evenly spaced. A bin width that is no multiple of the step would alias.
        steps_per_bin = math.ceil(len(unique_values) / max_bin_count)
        edge_steps = np.arange(0, len(unique_values) + steps_per_bin, steps_per_bin) - 0.5
        return unique_values[0] + steps[0] * edge_steps
    return np.histogram_bin_edges(values, max_bin_count)
