"""`train export`: the ONNX interface, and which existing files it may replace."""

import json
import shutil
from pathlib import Path

import onnx
import pytest
import torch

import train
from blender_scenes.errors import UserError
from train.checkpoints import load_run, save_weights
from train.export import export
from train.inference.predictor import Predictor

MODIFIED_WEIGHT = "segmenter.surfaces.weight"


@pytest.fixture(autouse=True)
def reuse_converted_graph(onnx_path, monkeypatch):
    """Replace the 20 s conversion by the shared export's graph, with the network's value of one weight."""

    def load_graph(network, *_):
        model = onnx.load(onnx_path)
        (initializer,) = (tensor for tensor in model.graph.initializer if tensor.name == MODIFIED_WEIGHT)
        initializer.raw_data = network.state_dict()[MODIFIED_WEIGHT].numpy().tobytes()
        return model

    monkeypatch.setattr("train.export.convert_to_onnx", load_graph)


@pytest.fixture
def retrained_run(trained_run, tmp_path):
    """Return a copy of `trained_run` with the same config and job, in which one layer's weights differ."""
    run_copy = shutil.copytree(trained_run, tmp_path / "run")
    network, _ = load_run(run_copy)
    with torch.no_grad():
        network.get_parameter(MODIFIED_WEIGHT).mul_(1.05)
    save_weights(network, run_copy)
    return run_copy


def copy_export(source_path, target_path, release):
    """Copy an ONNX file. For release 0.1, keep only the metadata that it wrote."""
    model = onnx.load(source_path)
    if release == "0.1":
        config_json = next(entry.value for entry in model.metadata_props if entry.key == "card")
        onnx.helper.set_model_props(model, {"card": config_json})
    onnx.save(model, target_path)
    return target_path


def assert_export_rejected(run_directory, path, monkeypatch):
    content = path.read_bytes()
    monkeypatch.setattr("train.export.convert_to_onnx", None)  # The check precedes the conversion.
    with pytest.raises(UserError, match="already exists"):
        export(run_directory, path)
    assert path.read_bytes() == content


def test_export_writes_documented_names_and_dynamic_axes(onnx_path):
    graph = onnx.load(onnx_path).graph
    (graph_input,) = graph.input
    shape = [axis.dim_param or axis.dim_value for axis in graph_input.type.tensor_type.shape.dim]
    assert (graph_input.name, shape) == ("images", [1, "height", "width", 3])
    output_names = [output.name for output in graph.output]
    assert output_names == ["surfaces", "pixel_types", "anchor_ships", "anchor_offsets", "cell_types"]


def test_export_omits_local_source_paths(onnx_path):
    content = onnx_path.read_bytes()
    for package in (train, torch):
        assert bytes(Path(package.__file__).parent) not in content


def test_export_rejects_file_from_another_program(tmp_path, trained_run, monkeypatch):
    path = tmp_path / "unrelated.onnx"
    path.write_bytes(b"unrelated")
    assert_export_rejected(trained_run, path, monkeypatch)
    with pytest.raises(UserError, match="train export"):
        Predictor.open(path)


@pytest.mark.parametrize("release", ["0.1", "current"])
def test_export_rejects_export_of_other_weights(tmp_path, retrained_run, onnx_path, release, monkeypatch):
    assert_export_rejected(retrained_run, copy_export(onnx_path, tmp_path / "a.onnx", release), monkeypatch)


def test_export_rejects_other_jobs_export_at_default_path(retrained_run, onnx_path, monkeypatch):
    job = json.loads((retrained_run / "job.json").read_text())
    job["inputs"]["datasets"] = ["0123456789abcdef"]
    (retrained_run / "job.json").write_text(json.dumps(job))
    path = copy_export(onnx_path, retrained_run / "model.onnx", "current")
    assert_export_rejected(retrained_run, path, monkeypatch)


def test_export_keeps_up_to_date_file(trained_run, onnx_path, monkeypatch):
    monkeypatch.setattr("train.export.convert_to_onnx", None)
    assert export(trained_run, onnx_path).largest_difference < 1e-3


def test_export_replaces_older_export_of_same_weights(tmp_path, trained_run, onnx_path):
    path = copy_export(onnx_path, tmp_path / "a.onnx", "0.1")
    assert export(trained_run, path).path.read_bytes() == onnx_path.read_bytes()


@pytest.mark.parametrize("release", ["0.1", "current"])
def test_export_replaces_earlier_export_at_default_path(retrained_run, onnx_path, release):
    earlier_content = copy_export(onnx_path, retrained_run / "model.onnx", release).read_bytes()
    assert export(retrained_run).path.read_bytes() not in (earlier_content, onnx_path.read_bytes())
