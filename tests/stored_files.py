"""Files that release 0.1.0 wrote from renders of the built-in fleet. They are never regenerated.

In formats/version-1:
    dataset/, dataset.zip: A traffic render, and a packed sweep.
    outputs.tar.xz: What was made from dataset/. Weights are rounded, so that they compress.
        merged/: The render merged with its `adapt fda` copy.
        run/, model.onnx: A small network overfitted to the render in 240 steps, and its export.
        unfinished-run/: The same run at step 238.
        labels/: A teacher, and its pseudo-labels for two other renders.
    expected.json, predicted-semantic.png: The labels that 0.1.0 read, and the predictions that it made.
    model.json, weight-shapes.json: The default network, whose weights are too large to store.
"""

import tarfile
from pathlib import Path

VERSION_1 = Path(__file__).parent / "formats/version-1"


def extract_outputs(output_directory):
    with tarfile.open(VERSION_1 / "outputs.tar.xz") as archive:
        archive.extractall(output_directory, filter="data")
    return output_directory
