"""Configuration files and outputs keep their released keys. tests/formats checks that old files open."""

import json
import tomllib
from pkgutil import resolve_name

import albumentations as A
import numpy as np
import onnx
import pytest
import safetensors.numpy
from typer.testing import CliRunner

from blender_scenes.fleet import build_ship
from synthgen.recipe import load_recipe as load_render_recipe
from synthgen.ships.manifest import ManifestEntry
from train.recipe import load_recipe as load_training_recipe

from .snapshots import get_nested_value, load_snapshot

EXPECTED = load_snapshot("stored")


def list_key_paths(table, prefix=""):
    """Return the dotted path of each value in nested dicts."""
    paths = []
    for key, value in table.items():
        paths += (
            list_key_paths(value, f"{prefix}{key}.") if value and isinstance(value, dict) else [prefix + key]
        )
    return paths


def join_key_paths(tables):
    return {f"{title}.{key}".removeprefix(".") for title, keys in tables.items() for key in keys}


def test_render_recipe_has_released_keys():
    assert set(list_key_paths(load_render_recipe().model_dump())) == join_key_paths(EXPECTED["render_recipe"])


def test_recipe_command_prints_only_released_keys(apps):
    printed_keys = set(list_key_paths(tomllib.loads(CliRunner().invoke(apps["synthgen"], "recipe").stdout)))
    assert "traffic.frames" in printed_keys
    assert printed_keys <= join_key_paths(EXPECTED["render_recipe"])


@pytest.mark.parametrize("name", [None, *EXPECTED["names"]["training_recipes"]])
def test_training_recipe_has_released_keys(name):
    recipe = load_training_recipe(name)
    assert set(list_key_paths(recipe.model_dump())) == join_key_paths(EXPECTED["training_recipe"])


def test_ships_toml_has_released_keys():
    assert set(ManifestEntry.model_fields) == set(EXPECTED["names"]["ships_toml"])


def test_ship_types_have_released_names():
    assert list(resolve_name("blender_scenes.fleet:SHIP_TYPES")) == EXPECTED["names"]["ship_types"]


def test_mesh_save_writes_released_array_names(tmp_path):
    mesh = build_ship("tug", 0)
    mesh.save(tmp_path / "tug.npz")
    texture_names = {f"arr_{index}" for index in range(len(mesh.textures))}
    with np.load(tmp_path / "tug.npz") as arrays:
        assert set(arrays) == {*EXPECTED["names"]["mesh_arrays"], *texture_names}


@pytest.mark.parametrize("class_path", EXPECTED["transforms"])
def test_saved_pipeline_stores_released_class_path_and_arguments(class_path):
    transform_class = resolve_name(f"adapt.transforms:{class_path.rpartition('.')[2]}")
    saved = A.to_dict(transform_class())
    assert saved["transform"]["__class_fullname__"] == class_path
    assert saved["transform"].keys() - {"__class_fullname__"} == set(EXPECTED["transforms"][class_path])
    assert type(A.from_dict(saved)) is transform_class


@pytest.mark.parametrize("name", ["FourierSwap", "PasteOnBackground", "Compose"])
def test_transform_has_released_class_path(name):
    class_path = resolve_name(f"adapt.transforms:{name}").get_class_fullname()
    assert class_path in EXPECTED["names"]["other_transforms"]


def test_label_saves_released_teacher_weight_names(run_command, working_directory):
    run_command("train label")
    (weights_path,) = working_directory.glob("pseudo-labels/teacher-*.safetensors")
    assert set(safetensors.numpy.load_file(weights_path)) == set(EXPECTED["names"]["teacher_weights"])


def test_export_writes_released_onnx_names(run_command, working_directory):
    model = onnx.load(working_directory / run_command("train export")["path"])
    assert [tensor.name for tensor in model.graph.input] == EXPECTED["names"]["onnx_inputs"]
    assert [tensor.name for tensor in model.graph.output] == EXPECTED["names"]["onnx_outputs"]
    assert {entry.key for entry in model.metadata_props} >= set(EXPECTED["names"]["onnx_metadata"])


@pytest.mark.parametrize("selector", EXPECTED["json_files"])
def test_output_file_has_released_keys(run_command, working_directory, selector):
    command, file_name, key_path = selector.split(":")
    run_command(command)
    document = json.loads((working_directory / file_name).read_bytes())
    keys = get_nested_value(document, filter(None, key_path.split("/")))
    assert set(keys) == set(EXPECTED["json_files"][selector])
