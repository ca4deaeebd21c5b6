"""Writing files, with Windows' faults simulated."""

import errno
import os
import time
from pathlib import Path

import pytest

from tonguereport.common import files
from tonguereport.common.errors import OutputError


@pytest.mark.parametrize(("refusals", "name"), [(3, "a.pdf"), (99, "a (2).pdf")])
def test_a_rename_waits_for_a_virus_scanner_but_not_for_an_open_file(refusals, name, monkeypatch):
    replace, left = Path.replace, iter(range(refusals))

    def held(source, target):
        if target.name == "a.pdf" and next(left, None) is not None:
            raise PermissionError(errno.EACCES, "in use")
        return replace(source, target)

    monkeypatch.setattr(Path, "replace", held)
    monkeypatch.setattr(time, "sleep", lambda seconds: None)
    assert files.write_whole(Path("a.pdf"), b"whole") == Path(name) and os.listdir() == [name]


def test_a_deletion_waits_for_a_virus_scanner(monkeypatch):
    unlink, left = Path.unlink, iter(range(2))

    def held(path, **more):
        if next(left, None) is not None:
            raise PermissionError(errno.EACCES, "in use")
        unlink(path, **more)

    monkeypatch.setattr(Path, "unlink", held)
    files.require_writable(Path("out"))
    assert os.listdir("out") == []


def test_on_windows_folders_inherit_their_access_list(monkeypatch):
    modes, mkdir = [], os.mkdir
    monkeypatch.setattr(files, "_has_modes", lambda: False)
    monkeypatch.setattr(os, "mkdir", lambda path, mode: modes.append(mode) or mkdir(path))
    files.make_folder(Path("a/b"))
    assert modes == [0o777, 0o777]


def test_a_missing_drive_is_named(monkeypatch):
    def no_drive(*_):
        raise FileNotFoundError(errno.ENOENT, "The system cannot find the path specified")

    with monkeypatch.context() as patch, pytest.raises(OutputError, match="cannot find the path"):
        patch.setattr(Path, "is_dir", lambda path: False)
        patch.setattr(os, "mkdir", no_drive)
        files.require_writable(Path("/clinic/reports"))
