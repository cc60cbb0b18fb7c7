"""Seeded mutation fuzzing of files and JSON documents."""

import copy
import json
import os
import random
import re
import traceback
from collections import Counter

ROUND_COUNT = int(os.environ.get("SYNTHGEN_FUZZ_ROUNDS", "60"))
EDGE_CASE_VALUES = [
    *(None, True, 0, -1, 0.5, 7, 10**9, 10**400, 1e308, float("nan"), float("inf")),
    *("", " ", "x", "é", "\0", "\ud800", "..", "1", "a" * 300),
    *([], [[]], [None], [1, 2], ["a"], [1e308] * 6, {}, {"a": {}}),
]
EDGE_CASE_TOKENS = [
    *(b"", b"0", b"-1", b"nan", b"inf", b"1e999", b"1e308", b"9" * 5000, b"true", b"[]", b"{}", b'""', b"x"),
    *(b"\0", b"\xff", b"\n", b"..", b"[" * 1500, b"a" * 300, b"1979-05-27", b"[[1]]", b"{a=1}"),
]


def mutate_text(content, rng):
    """Return `content` truncated, with a few bytes overwritten, or with one token replaced."""
    selector = rng.random()
    if selector < 0.1:
        return content[: rng.randrange(len(content))]
    if selector < 0.3:
        return overwrite_random_bytes(content, rng)
    token = rng.choice(list(re.finditer(rb'"[^"\n]*"|[\w.+-]+|\[[^\[\]]*\]', content)))
    quote = b'"' if token[0].startswith(b'"') and rng.random() < 0.7 else b""
    return content[: token.start()] + quote + rng.choice(EDGE_CASE_TOKENS) + quote + content[token.end() :]


def overwrite_random_bytes(content, rng):
    """Return `content` with one to three bytes overwritten."""
    mutated = bytearray(content)
    for _ in range(rng.randint(1, 3)):
        mutated[rng.randrange(len(mutated))] = rng.choice([0, 255, rng.randrange(256)])
    return bytes(mutated)


def mutate_json(content, rng):
    """Return the JSON `content` with one value removed or replaced, or occasionally with a text mutation."""
    if rng.random() < 0.15:
        return mutate_text(content, rng)
    root = [json.loads(content)]
    container, key = rng.choice(list(_iterate_json_entries(root)))
    if container is not root and rng.random() < 0.15:
        del container[key]
    else:
        container[key] = copy.deepcopy(rng.choice(EDGE_CASE_VALUES))
    return json.dumps(root[0]).encode()


def _iterate_json_entries(container):
    for key in container if isinstance(container, dict) else range(len(container)):
        yield container, key
        if isinstance(container[key], dict | list):
            yield from _iterate_json_entries(container[key])


def assert_raises_only(allowed_error, read, file, mutate=mutate_text):
    """Assert that `read()` accepts `file`, and raises nothing but `allowed_error` on its mutations."""
    original_content = file.read_bytes()
    unexpected_errors = Counter()
    read()
    for seed in range(ROUND_COUNT):
        file.write_bytes(mutate(original_content, random.Random(seed)))
        try:
            read()
        except allowed_error:
            pass
        except Exception as error:
            stack = traceback.extract_tb(error.__traceback__)
            frame = [frame for frame in stack if "/lib/" not in frame.filename][-1]
            unexpected_errors[f"{frame.filename}:{frame.lineno} {type(error).__name__} {error!s:.50}"] += 1
    assert not unexpected_errors, "\n".join(unexpected_errors)
