"""Files are replaced safely, and progress shows only on a terminal."""

import io
import os
import stat
import sys

import pytest

import rdbounds as rd
from rdbounds._core.files import replacing, write_text
from rdbounds._core.text import tracked

posix = pytest.mark.skipif(os.name != "posix", reason="needs POSIX permissions")


def mode(path):
    return stat.S_IMODE(path.stat().st_mode)


@posix
@pytest.mark.parametrize("permissions", [0o600, 0o640, 0o666, 0o444, 0o755], ids=oct)
def test_a_replaced_file_keeps_its_permissions_and_is_private_meanwhile(tmp_path, permissions):
    path = tmp_path / "model.toml"
    path.write_text("old")
    path.chmod(permissions)
    os.utime(path, (0, 0))
    with replacing(path) as scratch:
        rd.save_model(rd.AdditiveModel([rd.Component(1.0)]), scratch)
        assert mode(scratch) == 0o600
    assert mode(path) == permissions and path.stat().st_mtime > 0 and rd.load_model(path).d == 1
    assert list(tmp_path.iterdir()) == [path]


@posix
def test_a_new_file_gets_the_usual_permissions(tmp_path):
    (tmp_path / "usual").write_text("")
    write_text(tmp_path / ("n" * 250), "new")
    assert mode(tmp_path / ("n" * 250)) == mode(tmp_path / "usual")


def test_a_failed_write_leaves_the_old_file_alone(tmp_path):
    path = tmp_path / "kept.txt"
    path.write_text("old")
    with pytest.raises(ZeroDivisionError), replacing(path) as scratch:
        scratch.write_text(str(1 / 0))
    assert [each.read_text() for each in tmp_path.iterdir()] == ["old"]


@pytest.mark.parametrize(("terminal", "shown"), [(True, True), (True, False), (False, True)])
def test_progress_shows_only_on_a_terminal_and_when_asked(monkeypatch, terminal, shown):
    class Stream(io.StringIO):
        def isatty(self):
            return terminal

    monkeypatch.setattr(sys, "stderr", Stream())
    assert list(tracked(iter("abc"), "Letters", 3, shown=shown)) == ["a", "b", "c"]
    said = sys.stderr.getvalue()
    assert "2/3" in said if terminal and shown else said == ""
