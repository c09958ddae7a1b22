import stat

import pytest

from dexaflow.model.disk import replacing


def test_a_write_that_fails_leaves_the_old_file_and_no_draft(tmp_path):
    (file := tmp_path / "a.yaml").write_text("old")

    def write_half():
        with replacing(file) as draft:
            draft.write_text("ha")
            raise OSError("No space left on device")

    with pytest.raises(OSError, match="No space"):
        write_half()
    assert [each.read_text() for each in tmp_path.iterdir()] == ["old"]


def test_a_file_keeps_its_mode_and_a_link_stays_a_link(tmp_path):
    (file := tmp_path / "run.sh").touch(0o700)
    (link := tmp_path / "link").symlink_to(file)
    with replacing(link) as draft:
        draft.write_text("new")
    assert link.is_symlink()
    assert (file.read_text(), stat.S_IMODE(file.stat().st_mode)) == ("new", 0o700)
