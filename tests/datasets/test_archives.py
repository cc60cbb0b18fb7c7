"""Packing a dataset, and reading valid and unsafe zip archives."""

import hashlib
import os
import pickle
import shutil
import zipfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from dataset_samples import (
    BBOX_XYWH,
    create_box_mask,
    create_coco_document,
    create_noise_image,
    write_dataset,
    write_files,
    write_rendered_dataset,
)
from markdown_it import MarkdownIt
from pycocotools.coco import COCO

from blender_scenes.errors import UserError
from synthgen.dataset import archive as archive_module
from synthgen.dataset.reader import Dataset
from synthgen.dataset.records import Annotation
from synthgen.importing import open_any
from synthgen.sharing import check, pack


@pytest.fixture
def archive_path(tmp_path):
    write_rendered_dataset(tmp_path / "dataset")
    pack(tmp_path / "dataset", tmp_path / "a.zip")
    return tmp_path / "a.zip"


def test_pack_is_reproducible(tmp_path, archive_path):
    copy = shutil.copytree(tmp_path / "dataset", tmp_path / "elsewhere")
    os.utime(copy / "images/001.png", (1e9, 1e9))
    (copy / "notes.txt").write_text("not part of it")
    for index, source in enumerate((copy, archive_path)):
        pack(source, tmp_path / f"{index}.zip")
        assert (tmp_path / f"{index}.zip").read_bytes() == archive_path.read_bytes()
    with pytest.raises(UserError, match="already exists"):
        pack(copy, archive_path)


def test_pack_writes_checksum_of_every_file(archive_path):
    with zipfile.ZipFile(archive_path) as archive:
        lines = {
            f"{hashlib.sha256(archive.read(name)).hexdigest()}  {name}" for name in archive.namelist()[:-1]
        }
        assert set(archive.read("SHA256SUMS").decode().splitlines()) == lines
    assert check(archive_path).checksums == 2 * 12 + 2


def test_archive_is_readable_from_threads_and_processes(tmp_path, archive_path, in_blender):
    for path in (archive_path, shutil.make_archive(tmp_path / "by hand", "zip", tmp_path, "dataset")):
        dataset = Dataset.open(path)
        with ThreadPoolExecutor(4) as pool:
            images = list(pool.map(dataset.image, dataset.frames))
        assert np.array_equal(images, [create_noise_image(seed) for seed in range(1, 13)])
        assert len(pickle.dumps(dataset.files)) < 500
        assert np.array_equal(in_blender(dataset.files.semantic, dataset.frames[0]) == 3, create_box_mask())


@pytest.mark.parametrize(
    "annotations",
    [[Annotation.from_mask("tug", create_box_mask())], [Annotation("tug", BBOX_XYWH, 60)], []],
    ids=["mask", "box", "none"],
)
def test_pack_output_loads_in_pycocotools_and_torchvision(tmp_path, annotations):
    from torchvision.datasets import CocoDetection  # It is slow to import.

    write_dataset(tmp_path / "dataset", [(annotations, {})], ["tug"])
    pack(tmp_path / "dataset", tmp_path / "a.zip")
    root = tmp_path / "unzipped"
    shutil.unpack_archive(tmp_path / "a.zip", root)
    coco = COCO(root / "annotations.json")
    assert [record["bbox"] for record in coco.anns.values()] == [list(BBOX_XYWH)] * len(annotations)
    if annotations and annotations[0].segmentation:
        assert np.array_equal(coco.annToMask(coco.anns[1]), create_box_mask())
    image, targets = CocoDetection(root, root / "annotations.json")[0]
    assert np.array_equal(image, create_noise_image(1)) and len(targets) == len(annotations)


def test_pack_accepts_empty_dataset(tmp_path):
    write_dataset(tmp_path / "dataset", [], ["tug"])
    pack(tmp_path / "dataset", tmp_path / "a.zip")
    assert check(tmp_path / "a.zip").problems == []
    assert COCO(tmp_path / "dataset/annotations.json").getImgIds() == []


def test_pack_writes_card_with_credits_licence_and_escaped_text(tmp_path):
    name = "<script>|[x](y) # z"
    write_rendered_dataset(
        tmp_path / "dataset", (name,), models={"tug.glb": {"credit": {"author": "Ann\n*Lee*"}}}
    )
    pages = {}
    for licence in (None, "CC-BY-4.0", "2024. Ours"):
        path = tmp_path / f"{licence}.zip"
        pack(tmp_path / "dataset", path, licence=licence)
        dataset = Dataset.open(path)
        assert dataset.info.get("licence") == licence
        pages[licence] = MarkdownIt().enable("table").render(dataset.read("README.md").decode())
    assert "None is stated" in pages[None] and "<p>CC-BY-4.0</p>" in pages["CC-BY-4.0"]
    assert "<p>2024. Ours</p>" in pages["2024. Ours"]
    assert "<td>&lt;script&gt;|[x](y) # z</td>" in pages[None]
    assert "<li>tug.glb: Ann *Lee*</li>" in pages[None]
    assert "<script>" not in pages[None] and "<a " not in pages[None]


@pytest.mark.parametrize("name", ["../x", "a/../../x", "/tmp/x", "C:/x", "..\\x"])
def test_open_rejects_path_traversal_entry(archive_path, name):
    with zipfile.ZipFile(archive_path, "a") as archive:
        archive.writestr(name, "x")
    with pytest.raises(UserError, match="outside its directory"):
        Dataset.open(archive_path)


def test_open_rejects_symlink_zip_bomb_and_truncated_archive(tmp_path, archive_path):
    link = zipfile.ZipInfo("link")
    link.external_attr = 0o120777 << 16
    for entry, content, message in ((link, "x", "is a symlink"), ("zeros", bytes(60_000_000), "100 times")):
        with zipfile.ZipFile(tmp_path / "bad.zip", "w", zipfile.ZIP_DEFLATED) as archive:
            archive.writestr(entry, content)
        with pytest.raises(UserError, match=message):
            Dataset.open(tmp_path / "bad.zip")
    archive_path.write_bytes(archive_path.read_bytes()[:-100])
    with pytest.raises(UserError, match="is truncated"):
        Dataset.open(archive_path)


@pytest.mark.parametrize("limit", ["MAX_ENTRY_COUNT", "MAX_TOTAL_BYTES", "MAX_ENTRY_BYTES"])
def test_open_and_pack_enforce_size_limits(tmp_path, archive_path, monkeypatch, limit):
    monkeypatch.setattr(archive_module, limit, 10)
    with pytest.raises(UserError, match="the limit is 10"):
        Dataset.open(archive_path)
    with pytest.raises(UserError, match="the limit is 10"):
        pack(tmp_path / "dataset", tmp_path / "b.zip")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["a.zip", "dataset"]


def test_open_rejects_entry_count_before_listing_entries(tmp_path):
    end_record = b"PK\x06\x06" + bytes(28) + (3_000_000).to_bytes(8, "little") + bytes(58)
    (tmp_path / "a.zip").write_bytes(end_record)
    with pytest.raises(UserError, match="3,000,000 files"):
        Dataset.open(tmp_path / "a.zip")


def test_open_any_decodes_entry_names_as_utf8_without_flag(tmp_path):
    source = write_files(tmp_path / "in", {"XXle.jpg": None, "x.json": create_coco_document(name="île.jpg")})
    content = Path(shutil.make_archive(tmp_path / "plain", "zip", source)).read_bytes()
    write_files(tmp_path, {"mac.zip": content.replace(b"XXle", "île".encode())})
    assert [frame.stem for frame in open_any(tmp_path / "mac.zip").frames] == ["île"]
    write_files(tmp_path, {"dos.zip": content.replace(b"XXle", "îles".encode("cp437"))})
    with pytest.raises(UserError, match="not UTF-8"):
        open_any(tmp_path / "dos.zip")


def test_open_any_names_empty_archive_in_error(tmp_path):
    zipfile.ZipFile(tmp_path / "a.zip", "w").close()
    with pytest.raises(UserError, match=r"a\.zip holds no images"):
        open_any(tmp_path / "a.zip")
