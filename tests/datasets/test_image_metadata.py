"""No command that copies images copies their metadata."""

import getpass
import io
import zipfile
import zlib

import numpy as np
import pytest
from dataset_samples import (
    BBOX_XYWH,
    HEIGHT,
    WIDTH,
    create_box_mask,
    create_coco_document,
    create_noise_image,
    read_directory_files,
    write_files,
    write_video,
)
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import ExifTags, Image, PngImagePlugin

from synthgen.dataset.reader import Dataset
from synthgen.dataset.records import Annotation, Frame
from synthgen.dataset.writer import writing
from synthgen.exporting import export
from synthgen.importing import import_dataset
from synthgen.media.image_metadata import parse_image_size, remove_metadata, strip_metadata
from synthgen.media.images import decode_image
from synthgen.sharing import check, merge, pack, split

SECRET = b"Harbour-Secret"
XMP = b'<x:xmpmeta xmlns:x="adobe:ns:meta/">' + SECRET + b"</x:xmpmeta>"
# The transpose that a camera applied, for each EXIF orientation that undoes it.
STORED_TRANSPOSES = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_90,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_270,
}


def create_exif(orientation=1):
    exif = Image.Exif()
    exif[ExifTags.Base.Artist] = SECRET.decode()
    exif[ExifTags.Base.Orientation] = orientation
    exif[ExifTags.IFD.GPSInfo] = {ExifTags.GPS.GPSMapDatum: SECRET.decode()}
    return exif.tobytes()


def encode_sample(image_format, image=None, **options):
    file = io.BytesIO()
    (image or Image.fromarray(create_noise_image())).save(file, image_format, **options)
    return file.getvalue()


def create_jpeg_segment(marker, payload):
    return bytes([0xFF, marker]) + (len(payload) + 2).to_bytes(2) + payload


def create_png_chunk(chunk_type, payload):
    return len(payload).to_bytes(4) + chunk_type + payload + zlib.crc32(chunk_type + payload).to_bytes(4)


def create_png_text():
    text = PngImagePlugin.PngInfo()
    text.add_text("Author", SECRET.decode())
    text.add_itxt("XML:com.adobe.xmp", XMP.decode())
    return text


JPEG = encode_sample("JPEG")
PROGRESSIVE_JPEG = encode_sample("JPEG", progressive=True)
PNG = encode_sample("PNG")
LAST_SCAN = PROGRESSIVE_JPEG.rindex(b"\xff\xda")
JFIF_END = 20
FILES = {
    "exif.jpg": encode_sample("JPEG", exif=create_exif(), xmp=XMP, comment=SECRET),
    "restart-markers.jpg": encode_sample("JPEG", exif=create_exif(), restart_marker_blocks=1),
    "rgb.jpg": encode_sample("JPEG", exif=create_exif(), keep_rgb=True),
    "cmyk.jpg": encode_sample(
        "JPEG", Image.fromarray(create_noise_image()).convert("CMYK"), exif=create_exif()
    ),
    "between-scans.jpg": PROGRESSIVE_JPEG[:LAST_SCAN]
    + create_jpeg_segment(0xFE, SECRET)
    + PROGRESSIVE_JPEG[LAST_SCAN:],
    "iptc.jpg": JPEG[:2] + create_jpeg_segment(0xED, b"Photoshop 3.0\0" + SECRET) + JPEG[2:],
    "jfif-thumbnail.jpg": JPEG[:2]
    + create_jpeg_segment(0xE0, JPEG[6:18] + b"\5\1" + SECRET + b"!")
    + JPEG[JFIF_END:],
    "jfxx-thumbnail.jpg": JPEG[:JFIF_END]
    + create_jpeg_segment(0xE0, b"JFXX\0\x10" + encode_sample("JPEG", comment=SECRET))
    + JPEG[JFIF_END:],
    "padding.jpg": JPEG[:JFIF_END] + SECRET + JPEG[JFIF_END:],
    "trailer.jpg": JPEG + SECRET + JPEG,
    "mpo.jpg": encode_sample(
        "MPO", exif=create_exif(), save_all=True, append_images=[Image.fromarray(create_noise_image(1))]
    ),
    "text.png": encode_sample("PNG", exif=create_exif(), pnginfo=create_png_text()),
    "late-exif.png": PNG[:-12] + create_png_chunk(b"eXIf", create_exif()[6:]) + PNG[-12:] + SECRET,
    "lossy.webp": encode_sample("WEBP", exif=create_exif(), xmp=XMP),
    "tags.tif": encode_sample("TIFF", exif=create_exif()),
    "16-bit.tif": encode_sample(
        "TIFF", Image.fromarray(create_noise_image()[..., 0] * np.uint16(257)), artist=SECRET.decode()
    ),
    "trailer.bmp": encode_sample("BMP") + SECRET,
}


def write_native_dataset(root, images, mask):
    with writing(root, {"semantic_classes": ["sea", "tug"]}, ["tug"]) as writer:
        for frame_id, (name, content) in enumerate(images.items(), 1):
            files = {f"images/{frame_id}-{name}": content, f"masks/{frame_id}.png": mask}
            image_name, mask_name = files
            annotations = (Annotation.from_mask("tug", create_box_mask()),)
            writer.add([(Frame(frame_id, image_name, WIDTH, HEIGHT, mask_name, annotations), files)])
    return root


@pytest.mark.parametrize("name", FILES)
def test_remove_metadata_keeps_pixels_and_format(name):
    original = FILES[name]
    result = remove_metadata(original, name)
    assert SECRET in original and SECRET not in result
    assert np.array_equal(decode_image(result, name), decode_image(original, name))
    with Image.open(io.BytesIO(result)) as image:
        assert image.format == Image.registered_extensions()[name[name.index(".") :]]
    assert result.count(b"JFIF") <= 1
    assert remove_metadata(result, name) == result


@pytest.mark.parametrize("name", ["exif.jpg", "iptc.jpg", "jfif-thumbnail.jpg", "trailer.jpg", "mpo.jpg"])
def test_strip_metadata_does_not_depend_on_metadata(name):
    assert strip_metadata(FILES[name]) == JPEG


def test_strip_metadata_keeps_color_profile():
    content = encode_sample("JPEG", icc_profile=b"profile" * 20_000)
    assert strip_metadata(content) == content


@settings(derandomize=True, deadline=None, max_examples=300)
@given(
    st.sampled_from([name for name in FILES if name.endswith((".jpg", ".png"))]),
    st.integers(2, 700),
    st.lists(st.sampled_from([0, 1, 2, 0xC0, 0xD8, 0xD9, 0xDA, 0xE0, 0xFE, 0xFF, 0xFF]), max_size=6),
    st.booleans(),
)
def test_strip_metadata_is_idempotent_on_corrupt_files(name, offset, inserted, is_truncated):
    content = FILES[name][:offset] + bytes(inserted) + (b"" if is_truncated else FILES[name][offset:])
    stripped = strip_metadata(content)
    assert strip_metadata(stripped) == stripped


@pytest.mark.parametrize("content", [JPEG, PROGRESSIVE_JPEG, PNG], ids=["jpeg", "progressive", "png"])
def test_parse_image_size_reads_header(content):
    assert parse_image_size(content[:400]) == (WIDTH, HEIGHT)


@pytest.mark.parametrize("orientation", STORED_TRANSPOSES)
@pytest.mark.parametrize(
    ("image_format", "tolerance"), [("JPEG", 4), ("AVIF", 4), ("PNG", 0), ("WEBP", 0), ("TIFF", 0)]
)
def test_pack_keeps_labels_on_rotated_images(tmp_path, image_format, tolerance, orientation):
    upright = Image.fromarray(np.dstack([create_box_mask() * np.uint8(255)] * 3))
    stored = upright.transpose(STORED_TRANSPOSES[orientation])
    content = encode_sample(image_format, stored, exif=create_exif(orientation))
    mask = encode_sample(
        "PNG", Image.fromarray(create_box_mask().astype(np.uint8)), exif=create_exif(orientation)
    )
    source = write_native_dataset(tmp_path / "source", {f"a.{image_format.lower()}": content}, mask)
    assert check(source, progress=False).problems == []
    pack(source, tmp_path / "a.zip", progress=False)
    packed = Dataset.open(tmp_path / "a.zip")
    (frame,) = packed.frames
    with Image.open(io.BytesIO(packed.read(frame.file_name))) as image:
        assert image.getexif().get(ExifTags.Base.Orientation, 1) == 1
        pixels = np.asarray(image.convert("RGB"), int)
    assert np.abs(pixels - decode_image(content, "")).max() <= tolerance
    assert np.array_equal(pixels[..., 0] > 127, frame.annotations[0].mask())
    assert np.array_equal(packed.semantic(frame), create_box_mask())
    assert SECRET not in (tmp_path / "a.zip").read_bytes()


def test_read_without_metadata_applies_orientation_that_follows_png_pixels(tmp_path):
    stored = encode_sample("PNG", Image.fromarray(np.rot90(create_noise_image())))
    content = stored[:-12] + create_png_chunk(b"eXIf", create_exif(6)[6:]) + stored[-12:]
    dataset = Dataset.open(write_native_dataset(tmp_path, {"a.png": content}, PNG))
    assert dataset.read_without_metadata(dataset.frames[0].file_name) == PNG


@pytest.mark.parametrize("is_native", [False, True], ids=["foreign", "native"])
@pytest.mark.parametrize(
    "command",
    [
        import_dataset,
        lambda source, output_directory: merge([source], output_directory),
        split,
        lambda source, output_directory: pack(source, output_directory / "a.zip"),
        lambda source, output_directory: export(source, "yolo", output_directory),
        lambda source, output_directory: export(source, "voc", output_directory),
    ],
    ids=["import", "merge", "split", "pack", "export yolo", "export voc"],
)
def test_commands_write_no_metadata(tmp_path, command, is_native):
    files = FILES | {
        f"{seed}.png": encode_sample("PNG", Image.fromarray(create_noise_image(seed))) for seed in range(1, 4)
    }
    if is_native:
        mask = encode_sample(
            "PNG", Image.fromarray(create_box_mask().astype(np.uint8)), pnginfo=create_png_text()
        )
        source = write_native_dataset(tmp_path / "source", files, mask)
    else:
        source = write_files(tmp_path / "source", files | {"1.txt": "0 0.5 0.5 0.2 0.2"})
    command(source, tmp_path / "out")
    written = read_directory_files(tmp_path / "out")
    assert sum(map(len, written.values())) > len(files) * len(JPEG)
    assert [name for name, content in written.items() if SECRET in content] == []


def test_pack_writes_no_absolute_path_or_user_name(tmp_path):
    home = tmp_path / "home" / getpass.getuser()
    labels = create_coco_document({"bbox": BBOX_XYWH}, name=str(home / "labelled/a.jpg"))
    write_files(home, {"labelled/a.jpg": None, "labelled/labels.json": labels})
    video = write_video(home / "clip.mp4", [create_noise_image(0, 48, 32)])
    merge([home / "labelled", video], home / "merged", progress=False)
    pack(home / "merged", tmp_path / "a.zip", progress=False)
    with zipfile.ZipFile(tmp_path / "a.zip") as archive:
        assert not any(entry.extra or entry.comment for entry in archive.infolist())
        text = b"".join(archive.read(name) for name in ("annotations.json", "README.md", "SHA256SUMS"))
    assert b"clip.mp4" in text
    assert tmp_path.name.encode() not in text and home.name.encode() not in text
