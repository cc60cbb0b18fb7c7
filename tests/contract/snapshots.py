"""The released names, kept in expected/*.toml so that a refactoring tool cannot rename them.

Add a name when a feature adds it. Renaming or removing one breaks users' code or files, and needs an upgrade
step in the changelog.
"""

import tomllib
from pathlib import Path


def load_snapshot(name):
    """Return the tables of expected/`name`.toml, with each value split into a list of names."""
    tables = tomllib.loads((Path(__file__).parent / f"expected/{name}.toml").read_text(encoding="utf-8"))
    return {title: {key: names.split() for key, names in table.items()} for title, table in tables.items()}


def get_nested_value(document, keys):
    """Return the value that `keys` select in JSON data. In a list, a key is an index."""
    for key in keys:
        document = document[int(key) if isinstance(document, list) else key]
    return document
