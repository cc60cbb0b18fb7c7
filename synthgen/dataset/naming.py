"""Creating file stems that are valid and distinct on every file system."""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence

_UNSAFE_CHARACTER = re.compile(r'[\x00-\x1f\x7f-\x9f<>:"/\\|?*\ud800-\udfff]|^\.')
_MAX_STEM_BYTES = 220


def fold_name(name: str) -> str:
    """Return a key that ignores case and Unicode normalization, as macOS and Windows do in file names."""
    return unicodedata.normalize("NFC", name).casefold()


def create_unique_stems(stems: Sequence[str], prefixes: Sequence[str]) -> list[str]:
    """Return sanitized, distinct stems. A duplicate gets its entry of `prefixes`, then a number if needed."""
    unique_stems = [_sanitize_stem(stem) for stem in stems]
    stem_counts = Counter(map(fold_name, unique_stems))
    used_keys = {key for key, count in stem_counts.items() if count == 1}
    collision_counts: Counter[str] = Counter()
    for index, (stem, prefix) in enumerate(zip(unique_stems, prefixes, strict=True)):
        if stem_counts[fold_name(stem)] > 1:
            base_stem = _sanitize_stem(f"{prefix}-{stem}") if prefix else stem
            candidate = base_stem
            while fold_name(candidate) in used_keys:
                collision_counts[base_stem] += 1
                candidate = f"{base_stem}-{collision_counts[base_stem] + 1}"
            used_keys.add(fold_name(candidate))
            unique_stems[index] = candidate
    return unique_stems


def _sanitize_stem(stem: str) -> str:
    return _UNSAFE_CHARACTER.sub("_", stem).encode()[:_MAX_STEM_BYTES].decode(errors="ignore")
