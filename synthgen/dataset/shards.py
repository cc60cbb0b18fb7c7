"""Shards: the equal parts into which a render job is divided between machines."""

import re
from collections.abc import Mapping
from typing import Any, NamedTuple, Self

from blender_scenes.errors import UserError

SHARD_KEY = "shard"
"""The key of a dataset's `info` that stores its shard."""


class Shard(NamedTuple):
    """One of `shard_count` parts of a job. `shard_id` counts from 1."""

    shard_id: int
    shard_count: int

    @classmethod
    def from_job_index(cls, job_index: int, shard_count: int) -> Self:
        """Create a shard. Index 0 means `shard_count`, so that a job array may count from 0 or from 1."""
        if not 0 <= job_index <= shard_count or shard_count < 1:
            raise UserError(f"There is no shard {job_index}/{shard_count}. Give I/N, with I from 1 to N.")
        return cls(job_index or shard_count, shard_count)

    def get_group_indices(self, group_count: int) -> range:
        """Return the indices of this shard's groups, in a plan with `group_count` groups."""
        if self.shard_count > group_count:
            raise UserError(
                f"This job has only {group_count} groups of frames, too few for {self.shard_count} shards. "
                f"Use at most {group_count}."
            )
        return range(self.shard_id - 1, group_count, self.shard_count)


def remove_shard_key(info: Mapping[str, Any]) -> dict[str, Any]:
    """Return `info` without SHARD_KEY, for a dataset that is derived from a shard but is not one."""
    return {key: value for key, value in info.items() if key != SHARD_KEY}


def parse_shard(text: str) -> tuple[int, int]:
    """Parse "I/N" into the pair (I, N)."""
    match = re.fullmatch(r"\s*(\d{1,9})\s*/\s*(\d{1,9})\s*", text)
    if not match:
        raise UserError(f"Cannot parse --shard {text}. Give I/N, such as 3/8.")
    return int(match[1]), int(match[2])
