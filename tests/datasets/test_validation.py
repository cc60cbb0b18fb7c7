"""Every reader rejects an invalid native dataset, before it writes anything."""

import json
import shutil
from dataclasses import replace

import pytest
from dataset_samples import (
    HEIGHT,
    WIDTH,
    create_noise_image,
    read_directory_files,
    read_sample_source,
    write_files,
    write_rendered_dataset,
)

from blender_scenes.errors import UserError
from synthgen.dataset.reader import Dataset
from synthgen.dataset.records import Frame
from synthgen.dataset.saving import save_dataset
from synthgen.dataset.writer import writing
from synthgen.exporting import export
from synthgen.importing import ImportOptions, import_dataset, open_any, open_labelled
from synthgen.sharing import check, merge, pack, split

ESCAPE_CODE = "\x1b[2J"
COMMANDS = {
    "import": import_dataset,
    "pack": lambda source, output_directory: pack(source, output_directory.with_suffix(".zip")),
    "merge": lambda source, output_directory: merge([source], output_directory),
    "split": split,
    "export": lambda source, output_directory: export(source, "voc", output_directory),
    "open_labelled": lambda source, _: open_labelled(source),
}


@pytest.fixture
def root(tmp_path):
    return write_rendered_dataset(tmp_path / "dataset", count=12).root


def update_record(root, section, change):
    coco = json.loads((root / "annotations.json").read_text())
    (coco[section] if section == "info" else coco[section][-1]).update(change)
    write_files(root, {"annotations.json": coco})


@pytest.mark.parametrize("command", COMMANDS)
@pytest.mark.parametrize(
    ("name", "corrupt_content", "message"),
    [
        (
            "images/012.png",
            lambda _: create_noise_image(0, WIDTH // 2, HEIGHT // 2),
            "is 20x10, but its labels are for",
        ),
        (
            "masks/012.png",
            lambda _: create_noise_image(0, HEIGHT, WIDTH)[..., 0],
            "is 20x40, but its labels are for",
        ),
        ("images/012.png", lambda content: content[:-500], "cannot be read"),
        ("annotations.json", lambda content: content.replace(b'"b26', b'"b36'), "RLE covers"),
    ],
    ids=["image size", "mask size", "truncated", "RLE"],
)
def test_commands_reject_invalid_contents(root, tmp_path, command, name, corrupt_content, message):
    original = (root / name).read_bytes()
    write_files(root, {name: corrupt_content(original)})
    with pytest.raises(UserError, match=f"012.png.*{message}"):
        COMMANDS[command](root, tmp_path / "out")
    assert list(tmp_path.iterdir()) == [root]
    COMMANDS[command](write_files(root, {name: original}), tmp_path / "out")


def test_open_any_and_check_reject_resized_image(root, tmp_path):
    write_files(root, {"images/005.png": create_noise_image(0, 2 * WIDTH, 2 * HEIGHT)})
    with pytest.raises(UserError, match=r"005\.png is 80x40"):
        open_any(shutil.make_archive(tmp_path / "archive", "zip", root))
    (problem,) = check(root, progress=False).problems
    assert "005.png is 80x40" in problem


@pytest.mark.parametrize(
    ("section", "change", "message"),
    [
        ("categories", {"name": f"tug{ESCAPE_CODE}"}, "control character"),
        ("categories", {"name": "tug\x9b2J"}, "control character"),
        ("categories", {"name": "tug\nferry"}, "control character"),
        ("categories", {"name": "cargo"}, "2 categories are named cargo"),
        ("info", {"semantic_classes": ["sea", ESCAPE_CODE]}, "control character"),
        ("categories", {"name": " "}, "a class has no name"),
        ("info", {"semantic_classes": ["sea", "sea"]}, "2 semantic classes are named sea"),
        ("info", {"semantic_classes": [str(index) for index in range(256)]}, "256 semantic classes"),
        ("images", {"file_name": f"images/{ESCAPE_CODE}.png", "width": 10}, "control character"),
        ("images", {"mask_file_name": "masks/\ud800.png"}, "control character"),
        ("images", {"file_name": "images/./001.png"}, "2 images are named images/001.png"),
        ("images", {"id": ESCAPE_CODE}, "corrupt"),
        ("images", {"width": 2 * WIDTH}, "its RLE has size"),
        ("annotations", {"bbox": [31, 2, 10, 6]}, "not within the frame"),
        ("annotations", {"bbox": [4, -1, 10, 6], "segmentation": None}, "not within the frame"),
    ],
)
def test_open_and_check_reject_invalid_records(root, section, change, message):
    update_record(root, section, change)
    with pytest.raises(UserError, match=message) as error:
        Dataset.open(root)
    problems = check(root, progress=False).problems
    assert any(message in problem for problem in problems)
    assert all(line.isprintable() for line in [*str(error.value).split("\n"), *problems])


@pytest.mark.parametrize(
    ("frame_id", "is_valid"), [(0, True), (2**63 - 1, True), (2**70, False), (-1, False)]
)
def test_import_accepts_only_64_bit_ids(root, tmp_path, frame_id, is_valid):
    update_record(root, "images", {"id": frame_id})
    update_record(root, "annotations", {"image_id": frame_id})
    if is_valid:
        import_dataset(root, tmp_path / "out")
        assert frame_id in {frame.id for frame in Dataset.open(tmp_path / "out").frames}
    else:
        with pytest.raises(UserError, match=f"012.png has id {frame_id}"):
            import_dataset(root, tmp_path / "out")


def test_open_any_names_format_version_of_wrong_type(root):
    update_record(root, "info", {"format_version": "1"})
    with pytest.raises(UserError, match="format_version is '1', not a number"):
        open_any(root)


def test_writer_rejects_id_out_of_range(tmp_path):
    with pytest.raises(UserError, match=f"id {2**70}"), writing(tmp_path, {}, ["tug"]) as writer:
        writer.add([(Frame(2**70, "a.png", WIDTH, HEIGHT), {})])


def test_open_escapes_control_characters_in_free_text(root):
    update_record(root, "info", {"credit": f"Line 1\nLine 2{ESCAPE_CODE}"})
    update_record(root, "images", {"environment": {"weather": ESCAPE_CODE}})
    dataset = Dataset.open(root)
    assert (dataset.info["credit"], dataset.frames[-1].weather) == ("Line 1\nLine 2\\x1b[2J", "\\x1b[2J")


def test_read_source_escapes_control_characters_in_file_names(tmp_path):
    files = {f"a{ESCAPE_CODE}.jpg": None, f"b{ESCAPE_CODE}.jpg": "text", f"c{ESCAPE_CODE}.doc": "text"}
    result = read_sample_source(tmp_path, files, skip_broken=True)
    (frame,) = result.dataset.frames
    (note,) = result.notes
    (problem,) = result.skipped
    assert all(text.isprintable() for text in (frame.file_name, frame.details["source_file"], note, problem))


def test_open_any_rejects_control_character_in_new_class_name(root):
    with pytest.raises(UserError, match="control character"):
        open_any(root, ImportOptions(rename={"tug": ESCAPE_CODE}))


def test_open_any_accepts_dataset_without_any_images(root, tmp_path):
    (root / "images/001.png").unlink()
    with pytest.raises(UserError, match=r"001\.png cannot be read"):
        open_any(root)
    assert len(open_any(root, validate_contents=False).frames) == 12
    shutil.rmtree(root / "images")
    assert len(open_any(root).frames) == 12
    with pytest.raises(UserError, match=r"001\.png cannot be read"):
        import_dataset(root, tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_save_dataset_deletes_only_its_own_unfinished_output(tmp_path):
    dataset = write_rendered_dataset(tmp_path / "dataset", count=40)
    output_directory = tmp_path / "out"
    write_files(dataset.root, {"images/040.png": create_noise_image(0, 8, 8)})
    with pytest.raises(UserError, match=r"040\.png is 8x8"):
        save_dataset(dataset, output_directory, progress=False)
    assert not output_directory.exists()
    corrected = replace(dataset, frames=dataset.frames[:-1])
    save_dataset(corrected, output_directory, progress=False)
    expected = read_directory_files(output_directory)
    write_files(dataset.root, {"images/039.png": create_noise_image(0, 8, 8)})
    with pytest.raises(UserError, match=r"039\.png is 8x8"):
        save_dataset(corrected, output_directory, progress=False)
    assert expected.items() <= read_directory_files(output_directory).items()
