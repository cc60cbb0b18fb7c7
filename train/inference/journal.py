"""The progress of a `train predict` job, stored in the dataset writer's journal so that it can resume."""

from collections.abc import Mapping, Sequence
from typing import NoReturn

from synthgen.dataset.class_ids import get_class_ids
from synthgen.dataset.records import Annotation, Frame
from synthgen.dataset.writer import DatasetWriter


class PredictionJournal:
    """Stores frames, and reads back their confident ships one frame at a time. Use it from one thread."""

    def __init__(self, writer: DatasetWriter, categories: Sequence[str]) -> None:
        self._writer = writer
        self._category_ids = get_class_ids(categories, start=1)
        self._category_names = {category_id: name for name, category_id in self._category_ids.items()}
        self.finished_ids = writer.finished_ids()

    def add_frame(self, frame: Frame, files: Mapping[str, bytes]) -> None:
        """Store `frame`, its confident ships, and `files` (contents by name)."""
        records = [ship.to_coco(self._category_ids) for ship in frame.ships]
        # The ships are stored first, so that every stored frame has them after an interruption.
        self._writer.get_or_store_value(f"ships/{frame.id}", lambda: records)
        self._writer.add([(frame, files)])
        self.finished_ids.add(frame.id)

    def read_ships(self, frame_id: int) -> list[Annotation]:
        """Return the confident ships of a frame in `finished_ids`."""
        records = self._writer.get_or_store_value(f"ships/{frame_id}", _raise_missing_entry)
        return [Annotation.from_coco(record, self._category_names) for record in records]

    def mark_file_finished(self, stem: str, frame_count: int) -> None:
        """Record that the source file with the output stem `stem` has `frame_count` frames."""
        self._writer.get_or_store_value(f"frame_count/{stem}", lambda: frame_count)

    def get_finished_frame_count(self, stem: str, first_id: int) -> int | None:
        """Return the frame count of a source file, or None unless all of its frames are stored."""
        try:
            frame_count = self._writer.get_or_store_value(f"frame_count/{stem}", _raise_missing_entry)
        except KeyError:
            return None
        return frame_count if self.finished_ids.issuperset(range(first_id, first_id + frame_count)) else None


def _raise_missing_entry() -> NoReturn:
    raise KeyError("The journal has no such entry.")
