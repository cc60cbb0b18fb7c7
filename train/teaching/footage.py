"""A job's real footage, validated and fingerprinted once."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from synthgen.footage import check_footage, find_footage
from train.fingerprints import compute_footage_fingerprint


@dataclass(frozen=True)
class ValidatedFootage:
    """A directory or a single file, all of whose images and videos are readable."""

    path: Path
    fingerprint: str


type FootageInput = Path | str | ValidatedFootage


def validate_footage_inputs(
    unlabelled: Sequence[FootageInput], targets: FootageInput | None
) -> tuple[list[ValidatedFootage], ValidatedFootage | None]:
    """Validate and fingerprint `unlabelled` and `targets`. A ValidatedFootage is returned unchanged."""
    return [*map(_validate_input, unlabelled)], _validate_input(targets) if targets else None


def get_footage_paths(unlabelled: Sequence[FootageInput], targets: FootageInput | None) -> list[Path]:
    """Return the paths of `unlabelled` and of `targets`, without validating them."""
    inputs = [*unlabelled, targets] if targets else unlabelled
    return [footage.path if isinstance(footage, ValidatedFootage) else Path(footage) for footage in inputs]


def index_by_fingerprint(
    unlabelled: Sequence[ValidatedFootage], targets: ValidatedFootage | None
) -> dict[str, Path]:
    """Return the paths of `unlabelled` and `targets` by fingerprint, which removes duplicates."""
    return {footage.fingerprint: footage.path for footage in (*unlabelled, targets) if footage}


def _validate_input(footage: FootageInput) -> ValidatedFootage:
    if isinstance(footage, ValidatedFootage):
        return footage
    path = Path(footage)
    check_footage(find_footage(path))
    return ValidatedFootage(path, compute_footage_fingerprint(path))
