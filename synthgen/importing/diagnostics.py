"""Collection of the errors and warnings of an import."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

from blender_scenes.errors import UserError
from synthgen.importing.raw_labels import RawFrame
from synthgen.utils.control_characters import escape_control_characters

MALFORMED_INPUT_ERRORS = (
    ValueError,
    KeyError,
    TypeError,
    IndexError,
    AttributeError,
    OverflowError,
    RecursionError,
)
"""The exceptions that parsing a document of the wrong structure can raise."""


class ImportDiagnostics:
    """Errors, which invalidate their frames, and warnings, which report an assumption or an omission.

    A location is a file, optionally followed by ", " and a line or a record.
    """

    def __init__(self) -> None:
        self.errors: list[str] = []
        self._locations_by_warning: dict[str, list[str]] = defaultdict(list)
        self._context_by_error: dict[str, tuple[str, Sequence[RawFrame]]] = {}

    @property
    def warnings(self) -> list[str]:
        """The distinct warnings, each with its first location and the number of others."""
        return [
            escape_control_characters(message + _format_locations(locations))
            for message, locations in self._locations_by_warning.items()
        ]

    def add_error(self, message: str, location: object, raw_frames: Sequence[RawFrame]) -> None:
        """Record an error, and mark `raw_frames` as invalid. `message` already includes the location."""
        message = escape_control_characters(message)
        self.errors.append(message)
        self._context_by_error[message] = str(location), raw_frames
        for raw_frame in raw_frames:
            raw_frame.is_invalid = True

    def filter_errors(self, predicate: Callable[[str, Sequence[RawFrame]], bool]) -> None:
        """Keep the errors for which `predicate(location, raw_frames)` is true."""
        self.errors = [message for message in self.errors if predicate(*self._context_by_error[message])]

    def add_warning(self, message: str, location: object = None) -> None:
        """Record a warning. Warnings with the same `message` are reported once."""
        locations = self._locations_by_warning[message]
        if location is not None:
            locations.append(str(location))

    @contextmanager
    def collect_errors(self, location: object, raw_frame: RawFrame | None = None) -> Iterator[None]:
        """Suppress and record an input error that the block raises, and mark `raw_frame` as invalid."""
        try:
            yield
        except (UserError, *MALFORMED_INPUT_ERRORS) as error:
            message = str(error) if isinstance(error, UserError) else f"{location}: {_format_cause(error)}"
            self.add_error(message, location, [raw_frame] if raw_frame else [])


def _format_locations(locations: list[str]) -> str:
    if not locations:
        return ""
    suffix = f", and {len(locations) - 1:,} more" if len(locations) > 1 else ""
    return f" ({min(locations)}{suffix})"


def _format_cause(error: Exception) -> str:
    if isinstance(error, UnicodeDecodeError):
        return "the file is not UTF-8 text; save it as UTF-8"
    if isinstance(error, KeyError):
        return f"the key {error} is missing"
    return str(error) if isinstance(error, ValueError) else f"unexpected structure ({error})"
