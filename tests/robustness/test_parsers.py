"""Fuzz tests: on a corrupt file, a parser raises only the error type that commands print as one message."""

import json
import struct

import pytest
from dataset_samples import (
    BBOX_XYWH,
    BOX_POLYGON,
    create_box_mask,
    create_coco_document,
    write_files,
    write_rendered_dataset,
)

from adapt.sample import Sample
from blender_scenes.errors import UserError
from blender_scenes.models import file_metadata
from blender_scenes.models.collada import read_collada
from blender_scenes.models.source import ModelError
from blender_scenes.models.truncation import check_truncation
from synthgen.dataset.provenance_inference import add_missing_provenance
from synthgen.dataset.records import Annotation
from synthgen.dataset.statistics import DatasetStatistics
from synthgen.importing import open_labelled, read_source
from synthgen.importing.class_tables import read_class_table
from synthgen.media.images import read_image
from synthgen.recipe import load_recipe
from synthgen.sharing.checking import check
from synthgen.sharing.grouping import group_frames
from synthgen.sharing.packing import pack
from synthgen.ships.manifest import ManifestIndex
from train.model_config import ModelConfig
from train.recipe import load_recipe as load_training_recipe
from train.scoring.evaluation import score_dataset
from train.scoring.sources import open_prediction_source

from .fuzzing import assert_raises_only, mutate_json, mutate_text, overwrite_random_bytes

pytestmark = pytest.mark.filterwarnings("ignore")  # Libraries warn about corrupt files.

RLE = Annotation.from_mask("", create_box_mask()).segmentation
COLLADA = """<?xml version="1.0" encoding="utf-8"?>
<COLLADA xmlns="http://www.collada.org/2005/11/COLLADASchema">
<asset><unit meter="0.01"/><up_axis>Z_UP</up_axis></asset>
<image id="paint"><init_from>paint.png</init_from></image>
<profile_COMMON><technique><phong><transparent><texture texture="paint"/></transparent></phong></technique>
</profile_COMMON><triangles count="12"/></COLLADA>"""
GLTF = {
    "nodes": [{"mesh": 0}],
    "meshes": [{"primitives": [{"attributes": {"POSITION": 0}, "indices": 1, "mode": 4}]}],
    "accessors": [{"count": 8}, {"count": 36}],
}
MODELS = {
    "a.dae": COLLADA,
    "a.fbx": 'P: "UpAxis", "int", "Integer", "",2\nP: "UnitScaleFactor", "double", "Number", "",2.54\n',
    "b.fbx": b"\0UpAxisS\3\0\0\0intS\0\0\0\0S\0\0\0\0I" + struct.pack("<q", 1),
    "a.obj": 'mtllib "a.mtl"\nmtllib b.mtl\nv 0 0 0\nf 1 1 1\n',
    "a.ply": "ply\nelement face 12\nend_header\n",
    "a.stl": "solid a\nfacet\nendfacet\nendsolid a\n",
    "a.gltf": GLTF,
}
LABELS = {
    "coco.json": create_coco_document(
        {"bbox": BBOX_XYWH, "area": 60, "iscrowd": 0, "score": 1, "attributes": {"rotation": 5}},
        {"segmentation": [BOX_POLYGON]},
        {"segmentation": RLE},
        {"segmentation": {"size": [20, 40], "counts": [100, 10, 690]}},
    ),
    "a.json": {
        "imagePath": "a.jpg",
        "imageWidth": 40,
        "imageHeight": 20,
        "shapes": [
            {"label": "tug", "points": [[4, 2], [14, 2], [14, 8]], "group_id": 1, "flags": {"far": True}},
            {"label": "tug", "points": [[4, 2], [14, 8]], "group_id": 1, "shape_type": "rectangle"},
            {"label": "tug", "points": [[9, 9], [12, 9]], "shape_type": "circle"},
        ],
    },
    "a.txt": "0 0.5 0.5 0.2 0.2\n1 0.1 0.1 0.5 0.1 0.5 0.5 0.9\n",
    "a.xml": '<?xml version="1.0" encoding="utf-8"?><annotation><filename>a.jpg</filename>'
    "<size><width>40</width><height>20</height></size><object><name>tug</name><difficult>0</difficult>"
    "<bndbox><xmin>4</xmin><ymin>2</ymin><xmax>14</xmax><ymax>8</ymax></bndbox></object></annotation>",
}
CLASS_TABLES = {
    "classes.txt": "0 cargo\n1 fishing boat\nsea 0 0 255\n",
    "classes.csv": 'id,name,r,g,b\n0,"tug",1,2,3\n1,sea,0,0,255\n',
    "data.yaml": "nc: 2\nnames:\n  0: cargo\n  1: tug\n",
    "classes.json": {"names": ["cargo", "tug"], "nc": 2},
}
RECIPE = """seed = 1
size = "96x48"
sweep = { ranges_m = "100:500:100, 900", headings_deg = [0, "10:20:5"], nearest_fill = [0.1, 0.5] }
fleet = { built_in = "tug" }
mix = { weather = { fog = 1 }, types = { tug = 2 } }
weather = { fog = { rain = "0:1" } }
water = { ink = [1, 2, 3] }
"""


def get_mutator(name):
    return mutate_json if name.endswith((".json", ".gltf")) else mutate_text


@pytest.mark.parametrize("name", MODELS)
def test_model_parsers_raise_only_model_error(tmp_path, name):
    file = write_files(tmp_path, {name: MODELS[name]}) / name

    def parse_model():
        file_metadata.count_min_triangles(file)
        check_truncation(file)
        file_metadata.find_material_libraries(file)
        file_metadata.read_fbx_coordinate_system(file)
        if name == "a.dae":
            read_collada(file)

    assert_raises_only(ModelError, parse_model, file, get_mutator(name))


def test_manifest_index_raises_only_user_error(tmp_path):
    text = '["tug"]\nup = "+Z"\nlength_m = 30\n["tug/a.obj"]\ndrop = ["sea"]\ncredit = "me"\nskip = false\n'
    write_files(tmp_path, {"ships.toml": text, "tug/a.obj": ""})
    file = tmp_path / "ships.toml"
    assert_raises_only(
        UserError, lambda: ManifestIndex(tmp_path, [file]).resolve_entry(tmp_path / "tug/a.obj"), file
    )


@pytest.mark.parametrize(
    ("load", "text"),
    [(load_recipe, RECIPE), (load_training_recipe, '[network]\nnorm = "group"\n[fit]\nepochs = 2\nseed = 1')],
    ids=["render", "train"],
)
def test_load_recipe_raises_only_user_error(tmp_path, load, text):
    file = write_files(tmp_path, {"recipe.toml": text}) / "recipe.toml"
    assert_raises_only(UserError, lambda: load(file), file)


@pytest.mark.parametrize("name", LABELS)
def test_read_source_raises_only_user_error(tmp_path, name):
    write_files(tmp_path, {"a.jpg": None, name: LABELS[name]})
    assert_raises_only(UserError, lambda: read_source(tmp_path), tmp_path / name, get_mutator(name))


@pytest.mark.parametrize("name", CLASS_TABLES)
def test_read_class_table_raises_only_user_error(tmp_path, name):
    file = write_files(tmp_path, {name: CLASS_TABLES[name]}) / name
    assert_raises_only(UserError, lambda: read_class_table(file), file, get_mutator(name))


@pytest.mark.parametrize("suffix", ["jpg", "png", "tif", "bmp", "webp"])
def test_read_image_raises_only_user_error(tmp_path, suffix):
    file = write_files(tmp_path, {f"a.{suffix}": None}) / f"a.{suffix}"
    assert_raises_only(
        UserError,
        lambda: read_image(file),
        file,
        lambda content, rng: overwrite_random_bytes(content[:160], rng) + content[160:],
    )


def read_all_samples(path):
    dataset = open_labelled(path)
    DatasetStatistics.from_dataset(dataset)
    group_frames(add_missing_provenance(dataset).frames, None, 2)
    for frame in dataset.frames:
        Sample.read(dataset.files, frame)


@pytest.mark.parametrize(
    "read", [read_all_samples, lambda path: check(path, progress=False)], ids=["read", "check"]
)
def test_dataset_readers_raise_only_user_error(tmp_path, read):
    write_rendered_dataset(tmp_path, count=1)
    assert_raises_only(UserError, lambda: read(tmp_path), tmp_path / "annotations.json", mutate_json)


def test_check_raises_only_user_error_for_archive(tmp_path):
    def mutate_archive(content, rng):
        central_directory_offset = content.index(b"PK\1\2") if rng.random() < 0.8 else 0
        return content[:central_directory_offset] + overwrite_random_bytes(
            content[central_directory_offset:], rng
        )

    file = tmp_path / "set.zip"
    pack(write_rendered_dataset(tmp_path / "set", count=1).root, file, progress=False)
    assert_raises_only(UserError, lambda: check(file, progress=False), file, mutate_archive)


def test_model_config_parser_raises_only_user_error(tmp_path):
    file = tmp_path / "model.json"
    file.write_text(ModelConfig.from_recipe(load_training_recipe(), ["tug"]).model_dump_json())
    assert_raises_only(
        UserError, lambda: ModelConfig.from_json(file.read_bytes(), file).semantic_classes, file, mutate_json
    )


@pytest.mark.parametrize("is_native", [True, False], ids=["native", "foreign"])
def test_score_dataset_raises_only_user_error(tmp_path, is_native):
    ground_truth = write_rendered_dataset(tmp_path / "ground_truth", count=1)
    file = write_rendered_dataset(tmp_path / "predictions", count=1).root / "annotations.json"
    document = json.loads(file.read_bytes())
    document["annotations"][0]["score"] = 0.9
    if not is_native:
        document = create_coco_document(
            {"bbox": BBOX_XYWH, "score": 0.9},
            {"segmentation": [BOX_POLYGON], "score": 0.6},
            {"segmentation": RLE, "score": 0.7},
            name="001.png",
        )
    file.write_text(json.dumps(document))
    assert_raises_only(
        UserError,
        lambda: score_dataset(open_prediction_source(file, ground_truth, 512), ground_truth),
        file,
        mutate_json,
    )
