"""The origin of a frame's pixels, which determines whether two frames may be in different subsets."""

import hashlib
import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from enum import StrEnum
from typing import Any, Self

_DIGEST_LENGTH = 16


class Domain(StrEnum):
    """How an image was produced."""

    RENDERED = "rendered"
    REAL = "real"
    COMPOSITE = "composite"  # Ships pasted on a real background, or a mosaic of several domains.


@dataclass(frozen=True, slots=True)
class Provenance:
    """The origin of a frame. It is set at render or import, and kept by every transform.

    Attributes:
        domain: How the image was made.
        group: Digest shared by correlated frames: one rendered environment, one video, or one photograph.
        source_digest: Digest of the original frame, shared by all of its adapted copies.
        tiles: The other frames of a mosaic. Their labels are in this frame.
        targets: Real images that supplied the background or the Fourier amplitude. Their labels are not.
    """

    domain: Domain
    group: str
    source_digest: str
    tiles: tuple["Provenance", ...] = ()
    targets: tuple["Provenance", ...] = ()

    @property
    def content_keys(self) -> set[str]:
        """The groups and digests of the frames that are scored when this frame is scored."""
        return {key for part in (self, *self.tiles) for key in (part.group, part.source_digest)}

    @property
    def target_keys(self) -> set[str]:
        """The groups and digests of the real images that a model also sees when it trains on this frame."""
        return {key for target in self.targets for key in target.content_keys | target.target_keys}

    def add_target(self, target: "Provenance", *, is_background: bool = False) -> Self:
        """Return a copy that lists `target`. A background also makes the domain COMPOSITE."""
        domain = Domain.COMPOSITE if is_background else self.domain
        return replace(self, domain=domain, targets=_remove_duplicates([*self.targets, target]))

    def add_tiles(self, others: Sequence["Provenance"]) -> Self:
        """Return the provenance of a mosaic of this frame and `others`."""
        parts: list[Provenance] = [self, *others]
        tiles = [replace(other, tiles=(), targets=()) for other in others]
        return replace(
            self,
            domain=self.domain if all(other.domain is self.domain for other in others) else Domain.COMPOSITE,
            tiles=_remove_duplicates([*tiles, *(tile for part in parts for tile in part.tiles)]),
            targets=_remove_duplicates(target for part in parts for target in part.targets),
        )

    def to_json(self) -> dict[str, Any]:
        """Return the record that annotations.json stores. Empty `tiles` and `targets` are omitted."""
        record: dict[str, Any] = {
            "domain": self.domain.value,
            "group": self.group,
            "source_digest": self.source_digest,
        }
        for name, parts in (("tiles", self.tiles), ("targets", self.targets)):
            if parts:
                record[name] = [part.to_json() for part in parts]
        return record

    @classmethod
    def from_json(cls, record: Mapping[str, Any]) -> Self:
        """Parse the result of `to_json`. Raises KeyError, TypeError or ValueError if it is malformed."""
        group, source_digest = record["group"], record["source_digest"]
        if not (isinstance(group, str) and isinstance(source_digest, str)):
            raise ValueError("a provenance's group and source_digest must be strings")
        tiles = tuple(cls.from_json(tile) for tile in record.get("tiles", ()))
        targets = tuple(cls.from_json(target) for target in record.get("targets", ()))
        return cls(Domain(record["domain"]), group, source_digest, tiles, targets)


def compute_digest(value: Any) -> str:
    """Return a short SHA-256 digest of bytes, or of any other value's canonical JSON."""
    content = value if isinstance(value, bytes) else json.dumps(value, sort_keys=True).encode()
    return hashlib.sha256(content).hexdigest()[:_DIGEST_LENGTH]


def _remove_duplicates(provenances: Iterable[Provenance]) -> tuple[Provenance, ...]:
    return tuple(dict.fromkeys(provenances))
