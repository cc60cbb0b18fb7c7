"""The documented modules, functions, parameters and result fields keep their released names."""

import inspect
import sys
import typing
from pkgutil import resolve_name
from types import SimpleNamespace

import pytest

from .snapshots import load_snapshot

EXPECTED = load_snapshot("python")


def list_members(owner):
    return {*dir(owner), *inspect.get_annotations(owner)}


@pytest.fixture(scope="module")
def instances(input_directory):
    """Objects whose classes have no documented name, or that set their attributes at run time."""
    dataset = resolve_name("synthgen.dataset.reader:Dataset.open")(input_directory / "dataset")
    frame = next(frame for frame in dataset.frames if frame.ships)
    predictor = resolve_name("train.inference.predictor:Predictor.open")(input_directory / "model.onnx")
    build_tug, ships = resolve_name("blender_scenes.fleet.types.tug:build"), []

    def build_and_record_ship(ship):
        build_tug(ship)
        ships.append(ship)

    with pytest.MonkeyPatch.context() as patch:
        plugin = SimpleNamespace(build=build_and_record_ship)
        patch.setitem(sys.modules, "blender_scenes.fleet.types.tug", plugin)
        resolve_name("blender_scenes.fleet:build_ship")("tug", 0)
    assert isinstance(ships[0], resolve_name("blender_scenes.fleet.ship:Ship"))
    return {
        "ship type": resolve_name("blender_scenes.fleet:SHIP_TYPES")["tug"],
        "ship in a plug-in": ships[0],
        "dataset": dataset,
        "sample": resolve_name("adapt.sample:Sample.read")(dataset.files, frame),
        "prediction": predictor(dataset.image(frame)),
    }


@pytest.mark.parametrize("name", EXPECTED["parameters"])
def test_function_accepts_released_parameters(name):
    signature = inspect.signature(resolve_name(name))
    tokens = EXPECTED["parameters"][name]
    positional = [token for token in tokens if not token.endswith("=")]
    keywords = {token.removesuffix("="): None for token in tokens if token.endswith("=")}
    arguments = signature.bind(*positional, **keywords).arguments
    for parameter_name in {*positional, *keywords} - {"_"}:
        assert signature.parameters[parameter_name].kind != inspect.Parameter.POSITIONAL_ONLY
        assert arguments[parameter_name] == keywords.get(parameter_name, parameter_name)


@pytest.mark.parametrize("name", EXPECTED["members"])
def test_module_or_class_has_released_members(name):
    assert set(EXPECTED["members"][name]) <= list_members(resolve_name(name))


@pytest.mark.parametrize("name", EXPECTED["results"])
def test_function_result_has_released_fields(name):
    result_type = inspect.signature(resolve_name(name)).return_annotation
    value_type = (typing.get_args(result_type) or [result_type])[-1]
    assert set(EXPECTED["results"][name]) <= list_members(value_type)


@pytest.mark.parametrize("name", EXPECTED["instance_members"])
def test_instance_has_released_members(instances, name):
    for attribute_path in EXPECTED["instance_members"][name]:
        value = instances[name]
        for key in attribute_path.split("."):
            value = value[int(key)] if key.isdigit() else getattr(value, key)
