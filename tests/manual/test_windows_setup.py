"""The Windows set-up script under PowerShell, with stand-ins for Windows' own programs. Only `init` is real."""

import os
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest

from support import COMMAND, ROOT
from tonguereport.common.settings import options_from

SCRIPT = ROOT / "docs" / "setup-windows.ps1"
pytestmark = pytest.mark.skipif(os.name == "nt" or not shutil.which("pwsh"), reason="PowerShell is not installed")

# One stand-in for every program. It logs its call, and leaves the files that the real one would.
PROGRAM = f"""#!/bin/sh
call="${{0##*/}} $*"
echo "$call" >>calls
put() {{ mkdir -p "${{1%/*}}" && cp "$0" "$1"; }}
case "$call" in
  *"$FAILING"*) exit 1;;
  *Python.Python.3.15*) put "$ProgramFiles/Python315/python.exe";;
  *MSYS2.MSYS2*) put "$SystemDrive/msys64/usr/bin/bash.exe";;
  *"-m venv"*) put "$3/Scripts/python.exe"; echo "home = ${{0%/*}}" >"$3/pyvenv.cfg";;
  *"-m pip install"*) put "${{0%/*}}/tonguereport.exe";;
  "tonguereport.exe init"*) {shlex.join(COMMAND)} "$@";;
esac
"""
TASK_SCHEDULER = """
function Get-ScheduledTask { Test-Path task }
function New-ScheduledTaskTrigger { [pscustomobject] @{ Delay = $null } }
function New-ScheduledTaskSettingsSet {}
function New-ScheduledTaskPrincipal {}
function New-ScheduledTaskAction { Set-Content task "$args" }
function Register-ScheduledTask { Add-Content calls register }
function Stop-ScheduledTask { Add-Content calls stop }
function Start-ScheduledTask { Add-Content calls start }
"""


@pytest.fixture
def set_up(tmp_path):
    (programs := tmp_path / "programs").mkdir()
    for name in ("winget", "icacls"):
        (programs / name).write_text(PROGRAM)
        (programs / name).chmod(0o755)

    def run(options="", failing="nothing fails"):
        Path("calls").write_text("")
        windows = {"ProgramFiles": f"{tmp_path}/Program Files", "SystemDrive": str(tmp_path), "USERNAME": "Li Ming"}
        offline = {"POWERSHELL_TELEMETRY_OPTOUT": "1", "POWERSHELL_UPDATECHECK": "Off"}
        done = subprocess.run(
            ["pwsh", "-NoProfile", "-NonInteractive", "-Command", f"{TASK_SCHEDULER}& '{SCRIPT}' {options}"],
            env=os.environ | windows | offline | {"PATH": f"{programs}:{os.environ['PATH']}", "FAILING": failing},
            capture_output=True,
            text=True,
        )
        assert (done.returncode == 0) == (failing == "nothing fails"), done.stderr
        return Path("calls").read_text().splitlines()

    return run


def test_it_prepares_a_clinic_and_an_upgrade_leaves_that_alone(set_up, tmp_path):
    assert SCRIPT.read_bytes().isascii()
    calls = "\n".join(set_up("-Lang zh -Clinic '中医 门诊' -AtBoot"))
    settings = tmp_path / "中医 门诊" / "tonguereport.toml"
    options = options_from(settings)
    assert (options.lang, options.archive) == ("zh", settings.parent / "archive") and options.photos.is_dir()
    assert "mingw-w64-ucrt-x86_64-pango" in calls and f"pip install {ROOT.resolve()}\n" in calls
    assert "/inheritance:r" in calls and "Li Ming:(OI)(CI)F" in calls and calls.endswith("register\nstart")
    assert Path("task").read_text().strip().endswith(f"-Argument serve -WorkingDirectory {settings.parent}")

    settings.write_text("lang = 'en'")
    calls = set_up("-Clinic '中医 门诊' -AtBoot", failing="pip install")
    assert calls[-4] == "stop" and calls[-1] == "start"
    calls = "\n".join(set_up("-Clinic '中医 门诊' -AtBoot"))
    assert settings.read_text() == "lang = 'en'"
    assert not any(word in calls for word in ("icacls", "MSYS2.MSYS2", "Python.Python", "register", "--clear"))


def test_an_upgrade_from_an_older_python_starts_its_environment_afresh(set_up, tmp_path):
    (venv := tmp_path / "Program Files" / "tonguereport").mkdir(parents=True)
    (venv / "pyvenv.cfg").write_text(f"home = {venv.parent / 'Python313'}")
    assert f"python.exe -m venv {venv} --clear" in set_up()


@pytest.mark.parametrize("step", ["MSYS2.MSYS2", "pango", "icacls", "doctor"])
def test_it_stops_at_a_step_that_fails(set_up, step):
    assert step in set_up("-AtBoot", failing=step)[-1]
