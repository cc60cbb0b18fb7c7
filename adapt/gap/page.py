"""The self-contained HTML report of `adapt gap`."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np
from markupsafe import Markup

from adapt.gap.crops import COLOR_BIN_COUNT, COLOR_RANGES, SIDE_PX, CropSet
from adapt.gap.distance import KernelDistance
from synthgen.pages import encode_data_uri, write_page
from synthgen.pages.plots import draw_bar_chart, draw_line_plot, draw_scatter_plot


def write_gap_page(
    path: Path,
    real: CropSet,
    features: Mapping[CropSet, np.ndarray],
    distances: Mapping[CropSet, KernelDistance],
    baseline: KernelDistance,
    least_covered: Mapping[CropSet, Sequence[tuple[int, int, float]]],
) -> None:
    """Write the report to `path`.

    Args:
        path: The HTML file.
        real: The crops of the real footage.
        features: The embeddings of all crop sets, starting with `real`.
        distances: Each dataset's distance from `real`, nearest first.
        baseline: The distance between two halves of `real`.
        least_covered: Each dataset's result of `find_least_covered`.
    """
    plots = [
        _draw_distances(distances, baseline),
        _draw_pca_projection(features),
        *_draw_spectra(list(features)),
        *_draw_color_histograms(list(features)),
    ]
    write_page(
        path,
        Path(__file__).with_name("gap.html"),
        "The domain gap to your footage",
        real=real,
        distances=distances,
        baseline=baseline,
        plots=plots,
        neighbor_pairs={
            crops: list(_encode_neighbor_pairs(real, crops, neighbors))
            for crops, neighbors in least_covered.items()
        },
    )


def _encode_neighbor_pairs(
    real: CropSet, crops: CropSet, neighbors: Sequence[tuple[int, int, float]]
) -> Iterator[tuple[str, str, float]]:
    """Yield each real frame's name, the data URI of its crop beside its neighbor's, and their similarity."""
    for real_index, neighbor_index, similarity in neighbors:
        image = np.hstack([real.pixels[real_index], crops.pixels[neighbor_index]])
        yield real.names[real_index], encode_data_uri(image), similarity


def _draw_distances(distances: Mapping[CropSet, KernelDistance], baseline: KernelDistance) -> Markup:
    bars = {"footage, two halves": baseline} | {
        crops.label: distance for crops, distance in distances.items()
    }
    return draw_bar_chart(
        "Distance from your footage",
        {label: distance.value for label, distance in bars.items()},
        {label: distance.margin for label, distance in bars.items()},
    )


def _draw_pca_projection(features: Mapping[CropSet, np.ndarray]) -> Markup:
    all_features = np.concatenate(list(features.values()))
    mean = all_features.mean(axis=0)
    components = np.linalg.svd(all_features - mean, full_matrices=False).Vh[:2]
    points = {crops.label: tuple(components @ (vectors - mean).T) for crops, vectors in features.items()}
    return draw_scatter_plot("Embedding", points, "First principal component", "Second")


def _draw_spectra(crop_sets: Sequence[CropSet]) -> Iterator[Markup]:
    """Yield plots of the radial spectra: absolute, and relative to the first of `crop_sets`."""
    frequencies = np.arange(1, SIDE_PX // 2)
    spectra = [crops.compute_radial_spectrum() for crops in crop_sets]
    for title, reference, y_label in (
        ("Spectrum", 1, "Grey levels"),
        ("Spectrum, relative to your footage", spectra[0], "Ratio"),
    ):
        curves = {
            crops.label: (frequencies, spectrum / reference)
            for crops, spectrum in zip(crop_sets, spectra, strict=True)
        }
        yield draw_line_plot(title, curves, "Cycles across the shorter side", y_label, log_x=True, log_y=True)


def _draw_color_histograms(crop_sets: Sequence[CropSet]) -> Iterator[Markup]:
    histograms = {crops.label: crops.compute_color_histograms() for crops in crop_sets}
    for channel_name, value_range in COLOR_RANGES.items():
        bin_centers = np.linspace(*value_range, 2 * COLOR_BIN_COUNT + 1)[1::2]
        curves = {label: (bin_centers, by_channel[channel_name]) for label, by_channel in histograms.items()}
        yield draw_line_plot(channel_name, curves, "CIELAB", "% of pixels")
