"""The dataset card, which is an archive's README.md."""

import json
import re
from collections import Counter
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from synthgen.dataset.reader import Dataset
from synthgen.dataset.statistics import DatasetStatistics

CARD_FILE = "README.md"
_MARKDOWN_SYNTAX = re.compile(r"[\\`*_\[\]<>|&~#!$:@]|^[-+=]|(?<=\d)[.)](?= |$)|(?<=www)\.")


def render_dataset_card(dataset: Dataset) -> str:
    """Return the Markdown that describes the contents, licence, credits and recipe of `dataset`."""
    environment = Environment(
        loader=FileSystemLoader(Path(__file__).parent), undefined=StrictUndefined, trim_blocks=True
    )
    environment.filters["escape_markdown"] = _escape_markdown
    size_counts = Counter(f"{frame.width}x{frame.height}" for frame in dataset.frames)
    return environment.get_template("card.md").render(
        info=dataset.info,
        statistics=DatasetStatistics.from_dataset(dataset),
        sizes=[size for size, _ in size_counts.most_common()],
        credits=list(dict.fromkeys(_find_credits(dataset.info))),
        recipe=json.dumps(dataset.info, indent=1, ensure_ascii=False),
    )


def _escape_markdown(value: object) -> str:
    """Return `value` as one line that Markdown renders literally."""
    return _MARKDOWN_SYNTAX.sub(r"\\\g<0>", " ".join(str(value).split()))


def _find_credits(info: Any, parent_key: str = "") -> Iterator[str]:
    """Yield every `credit` in `info` at any depth, since merging and adapting nest their sources' records."""
    if isinstance(info, list):
        for item in info:
            yield from _find_credits(item, parent_key)
    elif isinstance(info, Mapping):
        if credit := info.get("credit"):
            text = ", ".join(map(str, credit.values())) if isinstance(credit, Mapping) else credit
            yield f"{info.get('description', parent_key)}: {text}"
        for key, value in info.items():
            yield from _find_credits(value, key)
