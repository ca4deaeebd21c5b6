"""The command as a process of its own, which ends without Python's usual teardown."""

import os
from pathlib import Path

from support import process


def test_a_run_keeps_its_exit_code_and_output_and_leaves_nothing_behind(day, tmp_path):
    (day / "broken.jpg").write_bytes(b"not a photo")
    (scratch := tmp_path / "scratch").mkdir()
    done = process("run", day, env=os.environ | {"TMPDIR": str(scratch), "PYTHONUNBUFFERED": ""})
    assert done.returncode == 3 and "index.html" in done.stdout.splitlines()[-1]
    assert "leaked" not in done.stderr and list(scratch.iterdir()) == []


def test_fine_tuning_ends_without_complaints_from_torchs_libraries(labelled):
    done = process("train", labelled, "--init", "default", "--steps", 1, "--out", "own")
    assert (done.returncode, done.stderr) == (0, "") and Path("own").exists()
