from functools import partial

import pytest
from models import authoring

from blender_scenes.models.source import ModelError
from blender_scenes.models.truncation import check_truncation

VERTICES = "".join(f"v {index // 2} {index % 2} 0\n" for index in range(40))
FACE_LINES = [f"f {index} {index + 1} {index + 2}\n" for index in range(1, 39)]
STRIP = VERTICES + "".join(FACE_LINES)


@pytest.fixture
def is_rejected(tmp_path):
    def is_data_rejected(data, suffix="obj"):
        path = tmp_path / f"model.{suffix}"
        path.write_bytes(data.encode() if isinstance(data, str) else data)
        try:
            check_truncation(path)
        except ModelError as error:
            assert "truncated" in str(error)
            return True
        return False

    return is_data_rejected


@pytest.mark.parametrize(
    "text",
    [
        STRIP,
        STRIP.rstrip(),
        STRIP.replace("\n", "\r\n"),
        STRIP.replace("\n", "\r"),
        STRIP.replace("f 38 39", "f 38 \\\n39").rstrip(),
        STRIP + "g empty\nusemtl paint\n# A comment",
        STRIP + "v 9 9 9\n" * 3,
        VERTICES + "v 9 9 9\n" * 3 + "".join(FACE_LINES).rstrip(),
        VERTICES + "".join(FACE_LINES[:5] + FACE_LINES[-5:]),
        STRIP + VERTICES + "l " + " ".join(map(str, range(41, 81))),
        STRIP + VERTICES + "".join(f"f {-index} {-index - 1} {-index - 2}\n" for index in range(1, 39)),
        STRIP + VERTICES + "# End of File\n",
        "# Vertices: 80\n# Faces: 38\n" + VERTICES + STRIP,
        "# 2 triangles\nv 0 0 0\nv 1 0 0\nv 1 1 0\nv 0 1 0\nf 1 2 3 4\n",
        "# Decimated from 5000 faces\n" + STRIP,
    ],
    ids=lambda text: repr(text[-24:]),
)
def test_check_truncation_accepts_complete_obj(is_rejected, text):
    assert not is_rejected(text)


@pytest.mark.parametrize(
    "text",
    [
        STRIP[:-4],
        STRIP + "f 1/1/1 2/2/2 3/3",
        STRIP + "vt 0 0\nf 1/1 2/1 3/1\nvt 0 1\n",
        STRIP + "usem",
        STRIP + "o cabin\nv 1 2",
        STRIP + "o cabin\nv 1 2 3",
        STRIP + "o cabin\nv 1 2 3\nvn 0 0 1\n",
        STRIP + VERTICES,
        VERTICES + "".join(FACE_LINES[:30]),
        VERTICES + "".join(FACE_LINES[:30]) + "\0" * 99,
        VERTICES + "".join(FACE_LINES[:-20:-1]).rstrip(),
        "# Vertices: 80\n" + STRIP,
        "# number of triangles: 39\n" + STRIP,
        "# 40 vertices, 39 faces\n" + STRIP,
        "# Face Count: 39\n" + STRIP,
    ],
    ids=lambda text: repr(text[:12] + text[-12:]),
)
def test_check_truncation_rejects_truncated_obj(is_rejected, text):
    assert is_rejected(text)


@pytest.mark.parametrize("suffix", ["ply", "stl"])
@pytest.mark.parametrize("ascii_format", [False, True])
def test_check_truncation_rejects_each_prefix_of_ply_and_stl(
    in_blender, tmp_path, is_rejected, suffix, ascii_format
):
    path = tmp_path / f"cube.{suffix}"
    in_blender(partial(authoring.export_scene, ascii_format=ascii_format), path, authoring.add_cube)
    data = path.read_bytes()
    assert not is_rejected(data, suffix)
    # The last value of a text file, and the name after `endsolid`, can be of any length.
    end = len(data.rstrip().rpartition(b" ")[0]) if ascii_format else len(data)
    assert all(is_rejected(data[:size], suffix) for size in range(len(data) // 2, end, 3))


def test_check_truncation_rejects_stl_truncated_in_its_second_solid(is_rejected):
    facet = "facet normal 0 0 1\nouter loop\nvertex 0 0 0\nvertex 1 0 0\nvertex 0 1 0\nendloop\nendfacet\n"
    assert is_rejected(f"solid a\n{facet}endsolid a\nsolid b\n{facet}", "stl")
