"""Staging an output into a directory that already exists."""

import pytest

from blender_scenes.errors import UserError
from synthgen.utils.outputs import stage_output_directory


def test_stage_output_directory_fills_existing_directory_in_place(tmp_path):
    # The directory may be a mount point, which cannot be replaced, or its parent may be read-only.
    output_directory = tmp_path / "out"
    output_directory.mkdir()
    inode = output_directory.stat().st_ino
    with stage_output_directory(output_directory) as staging_directory:
        (staging_directory / "images").mkdir()
        (staging_directory / "data.yaml").touch()
        assert staging_directory.is_relative_to(output_directory) and list(tmp_path.iterdir()) == [
            output_directory
        ]
        with pytest.raises(UserError, match="Another job"), stage_output_directory(output_directory):
            pass
    assert output_directory.stat().st_ino == inode
    assert sorted(path.name for path in output_directory.iterdir()) == ["data.yaml", "images"]


def test_stage_output_directory_leaves_directory_empty_on_failure(tmp_path):
    with pytest.raises(KeyboardInterrupt), stage_output_directory(tmp_path) as staging_directory:
        (staging_directory / "partial").touch()
        raise KeyboardInterrupt
    assert not any(tmp_path.iterdir())


def test_stage_output_directory_keeps_file_created_during_job(tmp_path):
    with pytest.raises(UserError, match="appeared"), stage_output_directory(tmp_path) as staging_directory:
        (staging_directory / "a").write_text("job output")
        (tmp_path / "a").write_text("user content")
    assert (tmp_path / "a").read_text() == "user content"


def test_stage_output_directory_keeps_hidden_user_directory(tmp_path):
    (tmp_path / ".synthgen").mkdir()
    user_file = tmp_path / ".synthgen/user.toml"
    user_file.write_text("seed = 1")
    with pytest.raises(UserError, match="already holds"), stage_output_directory(tmp_path):
        pass
    assert user_file.read_text() == "seed = 1"
