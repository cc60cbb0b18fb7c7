"""Every Python code block in README.md and docs/ runs, alone, in a copy of `input_directory`.

A block may use the variables of `example_variables` without defining them. Each function that it defines is
called, if those variables supply its parameters. There are three exceptions to running the real code:
calls to SLOW_FUNCTIONS are only bound to the real signatures, `build_ship` builds one seed of each ship, and
a block for FiftyOne, which is not a dependency, is only compiled.
"""

import functools
import inspect
import re
import shutil
import textwrap
import typing
from pathlib import Path
from pkgutil import resolve_name
from unittest.mock import NonCallableMock, create_autospec

import pytest
import torchvision

from blender_scenes.fleet import build_ship
from blender_scenes.fleet.ship import Ship
from blender_scenes.fleet.ship_random import ShipRandom
from synthgen.dataset.reader import Dataset

REPOSITORY = Path(__file__).parents[2]
SLOW_FUNCTIONS = [
    "synthgen.rendering.render",
    "synthgen.rendering.save_blend",
    "train.building.build",
    "train.fitting.fit.fit",
    "train.teaching.labelling.label",
]


def extract_examples():
    """Return a parameter for each block. Blank lines are prepended, so tracebacks give the page's lines."""
    examples = []
    for path in [REPOSITORY / "README.md", *sorted(REPOSITORY.glob("docs/*.md"))]:
        text = path.read_text(encoding="utf-8")
        for match in re.finditer(r"^ *```python\n(.*?)^ *```", text, re.DOTALL | re.MULTILINE):
            line_number = text.count("\n", 0, match.start(1))
            source = "\n" * line_number + textwrap.dedent(match[1])
            examples.append(pytest.param(path, source, id=f"{path.name}:{line_number}"))
    assert examples
    return examples


def create_signature_mock(function):
    """Return a mock that accepts only `function`'s parameters. Its result has only the real attributes."""
    result_type = inspect.signature(function).return_annotation
    if result_type is None:
        result = None
    elif typing.get_origin(result_type):
        result = typing.get_origin(result_type)()
    else:
        result = NonCallableMock(spec=[*dir(result_type), *inspect.get_annotations(result_type)])
    return create_autospec(function, return_value=result)


@pytest.fixture(autouse=True)
def replace_slow_functions(monkeypatch):
    for name in SLOW_FUNCTIONS:
        monkeypatch.setattr(name, create_signature_mock(resolve_name(name)))
    build_cached_ship = functools.cache(build_ship)

    def build_first_seed(*arguments, **keywords):
        bound = inspect.signature(build_ship).bind(*arguments, **keywords)
        return build_cached_ship(**bound.arguments | {"seed": 0})

    monkeypatch.setattr("blender_scenes.fleet.build_ship", build_first_seed)


@pytest.fixture
def example_variables(input_directory):
    dataset = Dataset.open(input_directory / "dataset")
    frame = next(frame for frame in dataset.frames if frame.ships)
    image, mask = dataset.image(frame), frame.ships[0].mask()
    return {
        "image": image,
        "frame": image,
        "width": frame.width,
        "height": frame.height,
        "mask": mask,
        "ship_mask": mask.astype("uint8"),
        "ship": Ship(ShipRandom("example"), 15),
        "torchvision": torchvision,
    }


@pytest.mark.parametrize(("path", "source"), extract_examples())
def test_documentation_example_runs(path, source, input_directory, example_variables, tmp_path, monkeypatch):
    code = compile(source, path, "exec")
    if re.search(r"\bfiftyone\b|\bfo\.", source):
        return
    monkeypatch.chdir(shutil.copytree(input_directory, tmp_path, dirs_exist_ok=True))
    namespace = {"__name__": "__main__", **example_variables}
    exec(code, namespace)
    for function in filter(inspect.isfunction, list(namespace.values())):
        parameter_names = inspect.signature(function).parameters.keys()
        if function.__globals__ is namespace and parameter_names <= example_variables.keys():
            function(**{name: example_variables[name] for name in parameter_names})
