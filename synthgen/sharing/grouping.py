"""Grouping the frames that are too correlated to be in different subsets."""

import math
import posixpath
import re
from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from itertools import batched

from blender_scenes.errors import UserError
from synthgen.dataset.provenance import Domain
from synthgen.dataset.records import Frame

_DIGITS = re.compile(r"\d+")


def group_frames(frames: Sequence[Frame], group_by: str | None, max_block_size: int) -> list[list[Frame]]:
    """Return the groups of frames that share a provenance group or a source digest.

    Args:
        frames: Frames that all have a provenance.
        group_by: A regular expression. Frames whose names have the same match are also grouped. If None,
            numbered stills are grouped in consecutive blocks instead, since they may be a time series.
        max_block_size: The limit on the frames in such a block.
    """
    from scipy.cluster.hierarchy import DisjointSet

    if group_by:
        links = [(frame, _match_name(group_by, frame)) for frame in frames]
    else:
        links = list(_assign_sequence_blocks(frames, max_block_size))
    for frame in frames:
        assert frame.provenance
        links += [(frame, frame.provenance.group), (frame, frame.provenance.source_digest)]
    components = DisjointSet(frame.id for frame in frames)
    first_ids: dict[Hashable, int] = {}
    for frame, key in links:
        components.merge(first_ids.setdefault(key, frame.id), frame.id)
    groups = defaultdict(list)
    for frame in frames:
        groups[components[frame.id]].append(frame)
    return list(groups.values())


def _assign_sequence_blocks(frames: Sequence[Frame], max_block_size: int) -> Iterator[tuple[Frame, Hashable]]:
    """Yield the stills whose names differ only in their numbers, each with the key of its block.

    N stills give blocks of sqrt(N), so that few have a neighbor in another block, and there are still
    enough blocks to balance the split.
    """
    # A group with several source frames, such as a video, is not a still. Adapted copies follow their source.
    sources_by_group: dict[str, dict[str, Frame]] = defaultdict(dict)
    for frame in frames:
        if frame.provenance and frame.provenance.domain is Domain.REAL:
            sources_by_group[frame.provenance.group].setdefault(frame.provenance.source_digest, frame)
    sequences = defaultdict(list)
    for frames_by_digest in sources_by_group.values():
        if len(frames_by_digest) == 1:
            (frame,) = frames_by_digest.values()
            sequences[_DIGITS.sub("0", _get_source_path(frame))].append(frame)
    for template, stills in sequences.items():
        stills.sort(key=lambda frame: [int(digits) for digits in _DIGITS.findall(_get_source_path(frame))])
        block_size = max(min(math.isqrt(len(stills)), max_block_size), 1)
        for block_index, block in enumerate(batched(stills, block_size, strict=False)):
            yield from ((frame, (template, block_index)) for frame in block)


def _get_source_path(frame: Frame) -> str:
    return frame.details.get("source_file", frame.file_name)


def _match_name(pattern: str, frame: Frame) -> Hashable:
    name = posixpath.join(posixpath.dirname(_get_source_path(frame)), posixpath.basename(frame.file_name))
    try:
        match = re.search(pattern, name)
    except re.error as error:
        raise UserError(f"--group-by {pattern} is not a regular expression: {error}.") from None
    if not match:
        raise UserError(f"--group-by {pattern} does not match {name}. It must match every frame.")
    return match.groups() or (match[0],)
