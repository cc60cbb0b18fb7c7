"""`synthgen report`: one offline page with plots of all frames of a dataset, and a gallery of a sample."""

from collections.abc import Container
from functools import partial
from pathlib import Path

from blender_scenes.errors import UserError
from synthgen.dataset.class_ids import get_class_ids
from synthgen.dataset.pictures import PALETTE, get_category_color
from synthgen.dataset.statistics import DatasetStatistics
from synthgen.importing import open_any
from synthgen.pages import PAGE_SUFFIXES, write_page
from synthgen.report.cards import build_gallery_card, format_css_color
from synthgen.report.charts import draw_charts
from synthgen.report.filters import ANY, RANGE_BAND_LABELS, FilterSelection, GalleryFilters
from synthgen.utils.outputs import check_output_file
from synthgen.utils.parallel import map_in_threads

MAX_GALLERY_FRAMES = 5000


def write_report(dataset: Path | str, out: Path | str = "report.html", count: int = 600) -> DatasetStatistics:
    """Write the report of a dataset, and return the dataset's statistics.

    Args:
        dataset: A dataset in any format that `open_any` reads.
        out: The HTML file to write.
        count: The maximum number of frames in the gallery. The plots always cover every frame.
    """
    check_output_file(Path(out), PAGE_SUFFIXES)
    if not 0 <= count <= MAX_GALLERY_FRAMES:
        raise UserError(f"Cannot show {count} frames. Give a --count from 0 to {MAX_GALLERY_FRAMES}.")
    full_dataset = open_any(dataset, validate_contents=False)
    statistics = DatasetStatistics.from_dataset(full_dataset)
    confident_dataset = full_dataset.without_weak_candidates()
    categories = confident_dataset.categories
    filters = GalleryFilters.from_dataset(confident_dataset)
    frames, frame_counts = filters.sample_frames(confident_dataset.frames, count)
    write_page(
        Path(out),
        Path(__file__).with_name("report.html"),
        title=Path(dataset).resolve().name,
        description=confident_dataset.info.get("description", ""),
        statistics=statistics,
        charts=list(draw_charts(confident_dataset, statistics)),
        filter_options=_list_filter_options(filters, frame_counts),
        frame_counts={
            _format_selection(selection): total for selection, total in sorted(frame_counts.items())
        },
        ship_colors={
            name: format_css_color(get_category_color(class_id))
            for name, class_id in get_class_ids(categories).items()
        },
        semantic_colors={
            name: format_css_color(tuple(PALETTE[class_id]))
            for name, class_id in get_class_ids(confident_dataset.semantic_classes).items()
            if name not in categories
        },
        cards=(
            (card, " ".join(map(_format_selection, sorted(filters.find_selections(card.frame)))))
            for card in map_in_threads(partial(build_gallery_card, confident_dataset), frames)
        ),
    )
    return statistics


def _list_filter_options(
    filters: GalleryFilters, selections: Container[FilterSelection]
) -> dict[str, dict[int, str]]:
    """Return each filter's labels by index, without the options that match no frame."""
    types = enumerate(filters.types)
    ranges = enumerate(RANGE_BAND_LABELS)
    weathers = enumerate(filters.weathers)
    return {
        "Type": {index: label for index, label in types if (index, ANY, ANY) in selections},
        "Range": {index: label for index, label in ranges if (ANY, index, ANY) in selections},
        "Weather": {index: label for index, label in weathers if (ANY, ANY, index) in selections},
    }


def _format_selection(selection: FilterSelection) -> str:
    return ",".join(map(str, selection))
