"""An archive's checksum file, in the format that `sha256sum --check` reads."""

import re
from collections.abc import Iterator, Mapping

from blender_scenes.errors import UserError

CHECKSUMS_FILE = "SHA256SUMS"
_CHECKSUM_LINE = re.compile(r"([0-9a-f]{64}) [ *](.+)")


def format_checksum_lines(digests: Mapping[str, str]) -> Iterator[str]:
    """Yield a line for each file name and hexadecimal SHA-256 digest in `digests`."""
    return (f"{digest}  {name}\n" for name, digest in digests.items())


def parse_checksums(content: bytes, location: str) -> dict[str, str]:
    """Parse a checksum file into digests by file name. `location` names the file in error messages."""
    digests = {}
    for line_number, line in enumerate(content.splitlines(), 1):
        match = _CHECKSUM_LINE.fullmatch(line.decode(errors="replace"))
        if not match:
            raise UserError(f"{location}, line {line_number} is not a checksum and a file name.")
        digest, name = match.groups()
        digests[name] = digest
    if not digests:
        raise UserError(f"{location} lists no files. Copy the archive again.")
    return digests
