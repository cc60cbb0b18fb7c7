"""Datasets, a trained run and its ONNX export, shared by the tests of `train`."""

import pytest
import torch

from train.export import export
from train.fitting.fit import fit

from .synthetic_data import build_tiny_recipe, create_sample_pair, write_samples


@pytest.fixture(scope="package", autouse=True)
def limit_torch_threads():
    """Use one thread. On a busy machine, threads spend longer synchronizing than these networks take."""
    thread_count = torch.get_num_threads()
    torch.set_num_threads(1)
    yield
    torch.set_num_threads(thread_count)


@pytest.fixture(scope="package")
def train_dataset(tmp_path_factory):
    return write_samples(tmp_path_factory.mktemp("frames") / "pair", create_sample_pair())


@pytest.fixture(scope="package")
def val_dataset(tmp_path_factory):
    return write_samples(
        tmp_path_factory.mktemp("frames") / "held out", create_sample_pair(seed=1), prefix="other"
    )


@pytest.fixture(scope="package")
def trained_run(tmp_path_factory, train_dataset, val_dataset, limit_torch_threads):
    """Return the directory of a run with both heads and batch norm, overfitted to `train_dataset`."""
    run_directory = tmp_path_factory.mktemp("runs") / "run"
    recipe = build_tiny_recipe(epochs=80)
    fit([train_dataset.root], run_directory, recipe=recipe, val=[val_dataset.root], progress=False)
    return run_directory


@pytest.fixture(scope="package")
def onnx_path(trained_run, tmp_path_factory):
    """Return an export of `trained_run` outside its directory. Exporting takes about 20 s, so reuse this."""
    return export(trained_run, tmp_path_factory.mktemp("exported") / "ships.onnx").path
