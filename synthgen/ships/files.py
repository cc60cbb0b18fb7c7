"""Recognition of model files by suffix, and the errors that can be detected without Blender."""

import unicodedata
from pathlib import Path

SUPPORTED_MODEL_SUFFIXES = (
    ".blend",
    ".dae",
    ".fbx",
    ".glb",
    ".gltf",
    ".obj",
    ".ply",
    ".stl",
    ".usd",
    ".usda",
    ".usdc",
    ".usdz",
)

_ARCHIVE_SUFFIXES = ".7z .bz2 .gz .kmz .rar .tar .tgz .unitypackage .xz .zae .zip .zst"
_UNSUPPORTED_MODEL_SUFFIXES = """
    .3dm .3ds .3dxml .3mf .abc .ac .ac3d .acc .amf .ase .b3d .bam .brep .c4d .catpart .catproduct .dgn .drc
    .dwg .dxf .egg .f3d .fcstd .flt .iam .ifc .iges .igs .ipt .ive .jt .lwo .lws .lxo .ma .max .mb .md2 .md3
    .mesh .ms3d .msh .off .osg .osgb .osgt .p3d .pmx .prt .rvt .sat .scad .skp .sldasm .sldprt .smd .step
    .stp .u3d .uasset .vox .vrm .vrml .vtk .vtp .wings .wrl .x .x3d .x3db .x3dv .x_b .x_t .xsi .zpr .ztl
"""
_SUFFIX_ERRORS = {
    **dict.fromkeys(
        _ARCHIVE_SUFFIXES.split(), "it is an archive. Unpack it and move it out of the directory"
    ),
    **{
        suffix: f"Blender cannot read {suffix} files. Convert it to .glb, with Assimp or its native program"
        for suffix in _UNSUPPORTED_MODEL_SUFFIXES.split()
    },
}
_PLACEHOLDER_ERRORS = {  # by lowercase file prefix
    b"version https://git-lfs": "it is a Git LFS pointer, not the model. Run `git lfs pull`.",
    b"<!doctype html": "it is a web page, not the model. Download the raw file.",
    b"<html": "it is a web page, not the model. Download the raw file.",
}


def get_relative_name(file: Path, root: Path) -> str:
    """Return the POSIX path of `file` relative to `root`, in NFC, since macOS stores names decomposed."""
    return unicodedata.normalize("NFC", file.relative_to(root).as_posix())


def has_model_suffix(file: Path) -> bool:
    """Return whether the suffix is that of a 3D format or an archive, supported or not."""
    return file.suffix.lower() in SUPPORTED_MODEL_SUFFIXES or file.suffix.lower() in _SUFFIX_ERRORS


def detect_file_error(file: Path) -> str | None:
    """Return an error message, with the fix, if the suffix or first bytes show that `file` is unusable."""
    suffix = file.suffix.lower()
    if suffix in _SUFFIX_ERRORS:
        return f"{_SUFFIX_ERRORS[suffix]}, or give it `skip = true` in ships.toml."
    if suffix not in SUPPORTED_MODEL_SUFFIXES:
        return f"it is not a model file. Use one of {', '.join(SUPPORTED_MODEL_SUFFIXES)}."
    try:
        with file.open("rb") as stream:
            header = stream.read(256)
    except OSError as error:
        return f"it cannot be opened ({error.strerror}). Restore the file, or its permissions."
    if not header:
        return "it is empty. Download or export it again."
    header = header.lstrip().lower()
    return next(
        (message for prefix, message in _PLACEHOLDER_ERRORS.items() if header.startswith(prefix)), None
    )
