import json
import os
import shutil
import subprocess
import sys

import numpy as np
import pytest

from adapt import datasets, job
from adapt.fourier import swap_low_frequencies
from blender_scenes.errors import UserError
from synthgen.dataset.reader import Dataset
from synthgen.media.images import read_image

from .synthetic_images import compute_mask_iou, create_sample, read_directory, segment_hull, write_images


def run_python(*arguments, cwd=None):
    return subprocess.run([sys.executable, *arguments], cwd=cwd, capture_output=True, text=True)


def test_fda_command_copies_labels_records_targets_and_preserves_its_input(tmp_path, dataset):
    shutil.copytree(dataset, tmp_path / "dataset")
    write_images(tmp_path / "targets", [create_sample(seed=seed).image[::-1] // 2 for seed in range(3)])
    before = read_directory(tmp_path)
    process = run_python("-m", "adapt", "fda", "--targets", "targets/", "--json", cwd=tmp_path)
    assert json.loads(process.stdout)["frames"] == 5
    assert before.items() <= read_directory(tmp_path).items()
    source = Dataset.open(dataset)
    copy = Dataset.open(tmp_path / "dataset-fda")
    for source_frame, output_frame in zip(source.frames, copy.frames, strict=True):
        assert (output_frame.file_names, output_frame.annotations) == (
            source_frame.file_names,
            source_frame.annotations,
        )
        assert np.array_equal(copy.semantic(output_frame), source.semantic(source_frame))
        target = read_image(tmp_path / "targets" / output_frame.details["fda"]["target"])
        assert np.array_equal(
            copy.image(output_frame),
            swap_low_frequencies(source.image(source_frame), target, output_frame.details["fda"]["beta"]),
        )
    assert str(tmp_path) not in (copy.root / "annotations.json").read_text()
    assert (copy.root / job.COMPARISON_SHEET_FILE).exists()


def test_fda_resumes_an_interrupted_job_on_an_archive_with_identical_output(
    tmp_path, dataset, targets_directory, monkeypatch
):
    options = {"beta": "0:0.3", "copies": 4, "seed": 3, "progress": False}
    uninterrupted = datasets.fda(dataset, targets_directory, tmp_path / "whole", workers=2, **options)
    archive = shutil.make_archive(tmp_path / "packed", "zip", dataset)
    process_copies = job.AdaptJob._process_copies

    def interrupt_after_first_batch(*arguments):
        yield next(process_copies(*arguments))
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(job.AdaptJob, "_process_copies", interrupt_after_first_batch)
        datasets.fda(archive, targets_directory, workers=1, **options)
    resumed = datasets.fda(archive, targets_directory, workers=1, **options)
    assert (resumed.out.name, resumed.frames, resumed.written) == ("packed-fda", 20, 4)
    assert read_directory(resumed.out) == read_directory(uninterrupted.out)
    assert len({frame.details["fda"]["beta"] for frame in Dataset.open(uninterrupted.out).frames}) == 20
    with pytest.raises(UserError, match="seed was 3 and is now 4"):
        datasets.fda(dataset, targets_directory, uninterrupted.out, **{**options, "seed": 4})


def test_fda_rejects_resuming_with_changed_images_or_targets(tmp_path, dataset, targets_directory):
    source, targets = (shutil.copytree(path, tmp_path / path.name) for path in (dataset, targets_directory))
    datasets.fda(source, targets, workers=1, progress=False)
    write_images(targets, [create_sample().image])
    with pytest.raises(UserError, match="targets was"):
        datasets.fda(source, targets)
    shutil.copy(source / "images/frame 2.png", source / "images/frame 1.png")
    with pytest.raises(UserError, match="source_digest was"):
        datasets.fda(source, targets_directory)


def test_fda_reports_missing_files_and_duplicate_stems_before_writing(tmp_path, dataset, targets_directory):
    source = shutil.copytree(dataset, tmp_path / "dataset")
    (source / "masks/frame 5.png").unlink()
    with pytest.raises(UserError, match=r"frame 5\.png cannot be read"):
        datasets.fda(source, targets_directory)
    labels_path = source / "annotations.json"
    (source / "images/frame 2.png").rename(source / "images/frame 1.bmp")
    labels_path.write_text(labels_path.read_text().replace("images/frame 2.png", "images/frame 1.bmp"))
    with pytest.raises(UserError, match="frames 1 and 2"):
        datasets.fda(source, targets_directory)
    assert not (tmp_path / "dataset-fda").exists()


def test_composite_then_augment_writes_aligned_labels(tmp_path, dataset, targets_directory):
    result = datasets.composite(
        dataset, targets_directory, tmp_path / "composited", workers=1, progress=False
    )
    assert list(result.left_out) == ["02.png"] and "02.png" in "".join(result.notes)
    composited = Dataset.open(result.out)
    assert [len(frame.annotations) for frame in composited.frames] == [2, 0, 2, 0, 1]
    assert composited.semantic_classes[composited.semantic(composited.frames[3]).max()] == "not ship"

    copy = Dataset.open(datasets.augment(result.out, pipeline="segmentation", workers=1, progress=False).out)
    assert [step["command"] for step in copy.info["adapted"].values()] == ["composite", "augment"]
    ships = [
        (copy.image(frame), ship) for frame in copy.frames for ship in frame.annotations if ship.area > 150
    ]
    assert ships and all(
        compute_mask_iou(segment_hull(image, ship.category), ship.mask()) > 0.7 for image, ship in ships
    )


@pytest.mark.parametrize("command", [datasets.fda, datasets.composite])
def test_fda_and_composite_report_invalid_targets_before_writing(
    tmp_path, dataset, targets_directory, command
):
    directory = tmp_path / "targets"
    directory.mkdir()
    with pytest.raises(UserError, match="targets holds no images"):
        command(dataset, directory, tmp_path / "out")
    shutil.copy(targets_directory / "00.png", directory)
    (directory / "corrupt.png").write_bytes((targets_directory / "00.png").read_bytes()[:900])
    (directory / "empty.jpg").touch()
    with pytest.raises(UserError, match=r"(?s)corrupt.png.*empty.jpg"):
        command(dataset, directory, tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_fda_rejects_invalid_options(tmp_path, dataset, targets_directory):
    for options, message in [
        ({"out": dataset}, "only read"),
        ({"out": targets_directory / "out"}, "only read"),
        ({"beta": 0.7}, "0 to 0.5"),
        ({"seed": -1}, "seed"),
        ({"workers": 0}, "workers"),
    ]:
        with pytest.raises(UserError, match=message):
            datasets.fda(dataset, targets_directory, **options)
    process = run_python("-m", "adapt", "fda", "--targets", str(targets_directory), cwd=tmp_path)
    assert (
        process.returncode
        and "dataset does not exist" in process.stderr
        and "Traceback" not in process.stderr
    )


def test_fourier_swap_runs_in_albumentations_without_network_bpy_or_torch(targets_directory):
    script = f"""
import sys
sys.modules.update(bpy=None, torch=None)
sys.addaudithook(lambda event, _: event in ("socket.connect", "socket.getaddrinfo") and sys.exit(event))
import adapt.cli, adapt.datasets, adapt.gap.measure
from adapt.transforms import FourierSwap
import albumentations as A, numpy as np
pipeline = A.Compose([FourierSwap({str(targets_directory / "02.png")!r}, beta=0, p=1)], strict=True)
print(*A.from_dict(pipeline.to_dict())(image=np.zeros((192, 256, 3), np.uint8))["image"][0, 0])
"""
    process = run_python("-c", "import os; os.environ.pop('NO_ALBUMENTATIONS_UPDATE')" + script)
    expected_color = read_image(targets_directory / "02.png").mean(axis=(0, 1))
    assert [int(value) for value in process.stdout.split()] == pytest.approx(expected_color, abs=0.6), (
        process.stderr
    )


def test_augment_command_imports_torch_in_no_process(tmp_path, dataset, monkeypatch):
    (tmp_path / "torch.py").write_text("raise SystemExit('torch was imported')")
    step = {"__class_fullname__": "Compose", "transforms": [{"__class_fullname__": "HorizontalFlip"}]}
    (tmp_path / "flip.json").write_text(json.dumps({"transform": step}))
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=os.pathsep)
    options = ["--preset", f"light,{tmp_path / 'flip.json'}", "--out", tmp_path / "out", "--workers", "1"]
    process = run_python("-m", "adapt", "augment", dataset, *options)
    assert process.returncode == 0, process.stderr
