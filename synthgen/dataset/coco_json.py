"""Streaming the text of annotations.json, with one record per line."""

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from synthgen.dataset.class_ids import get_class_ids


def to_compact_json(value: Any) -> str:
    """Serialize `value` without whitespace. Raises ValueError for NaN and infinity."""
    return json.dumps(value, separators=(",", ":"), allow_nan=False)


def get_category_ids(categories: Sequence[str]) -> dict[str, int]:
    """Return the COCO id of each category."""
    return get_class_ids(categories, start=1)


def generate_coco_json(
    info: Mapping[str, Any],
    categories: Sequence[str],
    images: Iterable[str],
    annotations: Iterable[tuple[int, Mapping[str, Any]]],
) -> Iterator[str]:
    """Yield the text of a COCO instances file in chunks.

    Args:
        info: The `info` record. Its `licence`, if any, also becomes the only entry of `licenses`.
        categories: The category names, in id order.
        images: The image records, already serialized as JSON.
        annotations: Pairs of an image id and an annotation record. They receive consecutive ids from 1.
    """
    licenses = [{"id": 1, "name": info["licence"], "url": ""}] if "licence" in info else []
    category_records = [
        {"id": category_id, "name": name, "supercategory": "ship"}
        for name, category_id in get_category_ids(categories).items()
    ]
    yield f'{{"info":{to_compact_json(info)},\n"licenses":{to_compact_json(licenses)}'
    yield f',\n"categories":{to_compact_json(category_records)}'
    yield from _generate_json_array("images", images)
    annotation_records = (
        {"id": annotation_id, "image_id": image_id, **record}
        for annotation_id, (image_id, record) in enumerate(annotations, 1)
    )
    yield from _generate_json_array("annotations", map(to_compact_json, annotation_records))
    yield "}\n"


def _generate_json_array(key: str, records: Iterable[str]) -> Iterator[str]:
    yield f',\n"{key}":['
    for index, record in enumerate(records):
        yield f"{',' if index else ''}\n{record}"
    yield "]"
