"""The interface of an export format."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

from synthgen.dataset.reader import Dataset
from synthgen.dataset.records import Frame


@dataclass(frozen=True, slots=True)
class ExportEntry:
    """A frame of `source`, with its subset and names in the export."""

    source: Dataset
    frame: Frame
    subset: str
    stem: str
    image_name: str

    def read_image_bytes(self) -> bytes:
        """Return the encoded image, without its metadata."""
        return self.source.read_without_metadata(self.frame.file_name)


@dataclass(frozen=True)
class FormatWriter(ABC):
    """An encoder of one export format. The encode methods return file contents by relative path."""

    categories: Sequence[str]
    needs_val_subset: ClassVar[bool] = False

    @abstractmethod
    def check_limitations(self, entries: Sequence[ExportEntry]) -> list[str]:
        """Return a warning for each kind of data in `entries` that the format cannot store.

        Raises:
            UserError: If the format cannot represent the labels, or requires labels that are absent.
        """

    @abstractmethod
    def encode_frame_files(self, entry: ExportEntry) -> dict[str, bytes]:
        """Encode the image and the label file of one frame."""

    @abstractmethod
    def encode_index_files(self, entries: Sequence[ExportEntry]) -> dict[str, bytes]:
        """Encode the files that list the classes and the subsets."""


def format_decimal(value: float, decimals: int) -> str:
    """Format `value` with no exponent and no trailing zeros, since some readers accept only integers."""
    return f"{value:z.{decimals}f}".rstrip("0").rstrip(".")
