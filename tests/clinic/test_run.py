"""The main job, as users call it."""

import errno
import hashlib
import os
import re
import shutil
import signal
import socket
import stat
import subprocess
import sys
import time
from pathlib import Path

import pypdf
import pytest
from PIL import Image

import tonguereport
from support import COMMAND, cli, pdf_pages, phantom, process, put_photo, results
from tonguereport.common.settings import options_from

HTML = ("--format", "html")


def reports(out="reports"):
    return sorted(path.name.rsplit("_", 1)[0] for path in Path(out).glob("reports-*/*.html"))


def test_the_example_day(day, monkeypatch):
    monkeypatch.setattr(socket, "socket", None)
    before = {path: path.read_bytes() for path in day.iterdir()}
    output = cli("run", day, "--combined")
    found = results()
    assert {name: (entry["patient_id"], entry["finding"] or entry["reason_code"]) for name, entry in found.items()} == {
        "IMG_0042.jpg": (None, "tooth_marked"),
        "S001.jpg": ("S001", "tooth_marked"),
        "S002.jpg": ("S002", "not_tooth_marked"),
        "S003.jpg": ("S003", "tooth_marked"),
        "S004_first.jpg": ("S004", "blurred"),
        "S004_second.jpg": ("S004", "not_tooth_marked"),
        "S005.jpg": ("S005", "no_tongue"),
    }
    assert found["S004_first.jpg"]["report"] == found["S004_second.jpg"]["report"]
    assert found["S003.jpg"]["sha256"] == hashlib.sha256(before[day / "S003.jpg"]).hexdigest()
    assert "合成示例三" in pdf_pages(Path("reports", found["S003.jpg"]["report"]["pdf"]).read_bytes())[0]
    assert "6 reports are in reports" in output and "roster's image column" in output
    combined = pypdf.PdfReader(next(Path("reports").rglob("all-reports.pdf")))
    assert [mark.title.split()[0] for mark in combined.outline] == [*(f"S00{n}" for n in range(1, 6)), "IMG_0042.jpg"]
    assert before == {path: path.read_bytes() for path in day.iterdir()}
    assert sorted(os.listdir()) == ["day", "reports"]


def test_the_python_call_needs_no_main_guard_and_prints_nothing(day):
    script = """import tonguereport
result = tonguereport.run("day", tonguereport.Options(out="o", format="html"))
print(result.complete, len(result.captures))"""
    Path("script.py").write_text(script)
    done = subprocess.run([sys.executable, "script.py"], capture_output=True, text=True)
    assert (done.stdout, done.stderr, len(reports("o"))) == ("True 7\n", "", 6)
    with pytest.raises(tonguereport.TongueReportError, match="format must be one of"):
        tonguereport.Options(format="docx")


def test_bad_files_are_named_and_the_rest_go_on():
    content = put_photo("in/good.jpg").read_bytes()
    Path("in/cut.jpg").write_bytes(content[:9000])
    Path("in/empty.jpg").touch()
    Path("in/notes.txt").write_text("x")
    Path(os.fsdecode(b"in/\xcd\xf5.jpg")).write_bytes(content)
    output = cli("run", "in", *HTML, "--lang", "zh", expect=3)
    assert "cut.jpg: 文件已损坏" in output and "empty.jpg: 文件为空" in output and "1 .txt" in output
    cut = results()["cut.jpg"]
    assert (cut["status"], cut["finding"], cut["regions"], cut["report"]) == ("unreadable", None, [], None)
    assert len(reports()) == 2


@pytest.mark.parametrize(
    ("arguments", "code", "words"),
    [
        (["missing"], 1, "does not exist"),
        (["empty"], 1, "no photos"),
        (["day", "--out", "day/patients.csv/x"], 1, "Cannot write"),
        (["day", "--roster", "missing.csv"], 1, "cannot be read"),
        (["day", "--device", "cuda:9"], 1, "not available"),
        (["day", "--device", "tpu"], 2, "Unknown device"),
        (["day", "--date", "01/02/2027"], 2, "ambiguous"),
        (["day", "--patient-pattern", "x"], 2, "group named id"),
        (["day", "--combined", *HTML], 2, "needs --format pdf"),
    ],
)
def test_a_job_that_cannot_be_done_says_why(arguments, code, words, day):
    Path("empty").mkdir()
    assert words in cli("run", *arguments, expect=code)
    assert reports() == []


def test_without_pango_pdf_says_what_to_install_and_html_works(day, tmp_path, monkeypatch):
    Path("weasyprint.py").write_text("raise OSError('cannot load library libpango')")
    monkeypatch.syspath_prepend(tmp_path)
    assert "apt install libpango" in cli("run", day, expect=1)
    assert list(Path("reports").iterdir()) == []
    cli("run", day, *HTML)
    assert len(reports()) == 6


def test_a_full_disk_leaves_earlier_outputs_whole(day, monkeypatch, quick):
    cli("run", day, *HTML)
    before = {path: path.read_bytes() for path in Path("reports").rglob("[!.]*") if path.is_file()}

    def no_space(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(os, "fsync", no_space)
    assert "No space left" in cli("run", day, *HTML, "--lang", "zh", expect=1)
    assert before == {path: path.read_bytes() for path in Path("reports").rglob("[!.]*") if path.is_file()}


def test_ctrl_c_ends_without_a_traceback_or_half_a_file():
    for number in range(60):
        put_photo(f"in/{number}.jpg", variant=number)
    with subprocess.Popen(
        [*COMMAND, "run", "in", *HTML],
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as running:
        while not reports() and running.poll() is None:
            time.sleep(0.01)
        os.killpg(running.pid, signal.SIGINT)
        assert (running.stderr.read().strip(), running.wait()) == ("Aborted!", 1)
    assert all(path.read_text().endswith("</html>") for path in Path("reports").glob("reports-*/*.html"))
    assert not list(Path("reports").rglob("*partial"))


def test_a_file_held_open_does_not_stop_the_run(day, monkeypatch, quick):
    move = Path.replace

    def locked(source, target):
        if Path(target) == Path("reports/results.csv"):
            raise PermissionError(errno.EACCES, "in use")
        return move(source, target)

    monkeypatch.setattr(Path, "replace", locked)
    assert "the new one is results (2).csv" in cli("run", day, "--format", "none")
    assert "S001" in Path("reports/results (2).csv").read_text(encoding="utf-8")


@pytest.mark.parametrize(("shared", "mode"), [(0o2775, 0o660), (0o755, 0o640), (0o700, 0o600)])
def test_outputs_keep_the_group_and_shut_out_others(shared, mode, quick):
    put_photo("in/a.jpg")
    Path("drive").mkdir()
    group = 4242 if os.geteuid() == 0 else os.getegid()
    os.chown("drive", -1, group)
    Path("drive").chmod(shared)
    cli("run", "in", "--out", "drive/reports", *HTML)
    files = [path.stat() for path in Path("drive").rglob("*") if path.is_file()]
    assert {(stat.S_IMODE(status.st_mode), status.st_gid) for status in files} == {(mode, group)}


def test_no_camera_metadata_reaches_an_output():
    exif = Image.Exif()
    exif[0x010F] = "SecretCam"
    exif.get_ifd(0x8825)[1] = "N"
    Path("in").mkdir()
    Image.fromarray(phantom("light").pixels).save("in/a.jpg", exif=exif)
    cli("run", "in")
    pictures = [
        image.data for image in pypdf.PdfReader(Path("reports", results()["a.jpg"]["report"]["pdf"])).pages[0].images
    ]
    outputs = [path.read_bytes() for path in Path("reports").rglob("*") if path.is_file()]
    assert len(pictures) > 3 and not any(
        b"SecretCam" in content or b"Exif\0" in content for content in pictures + outputs
    )


@pytest.mark.parametrize("out", ["day", "day/reports"])
def test_its_own_outputs_inside_the_photo_folder_are_passed_over(out, day, quick):
    for _ in range(2):
        output = cli("run", day, "--out", out, "--archive", day / "archive", *HTML)
    assert len(results(out)) == 7 and "Passed over" not in output


def test_init_writes_settings_and_a_roster_that_a_run_uses():
    import openpyxl

    cli("init", "--lang", "zh")
    book = openpyxl.load_workbook("patients.xlsx")
    assert book.active["A2"].number_format == "@"
    book.active["A2"], book.active["B2"] = "007", "王芳"
    book.save("patients.xlsx")
    put_photo("in/007.jpg")
    phantom("clean").save("logo.png")
    shutil.copy("patients.xlsx", "in")
    with open("tonguereport.toml", "a", encoding="utf-8") as settings:
        settings.write("clinic_name = '青山中医'\nlogo = 'logo.png'\n")
    assert cli("init").count("left as it is") == 2
    assert "1 份报告" in cli("run", "in")
    (page,) = pdf_pages(Path("reports", results()["007.jpg"]["report"]["pdf"]).read_bytes())
    assert "青山中医" in page and "王芳" in page


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("clinic_nmae = 'x'", "unknown key clinic_nmae. Did you mean clinic_name?"),
        ("lang = 'fr'", "one of en, zh"),
        ("footer = 3", "text in quotes"),
        ('out = "C:\\temp\\new"', "single quotes"),
        ("logo = 'none.png'", "logo"),
        ("lang = zh", "not valid TOML"),
    ],
)
def test_faulty_settings_are_named(line, words, day):
    Path("tonguereport.toml").write_text(line, encoding="utf-8-sig")
    assert words in cli("run", day, expect=1)


def test_doctor_says_what_is_wrong():
    assert "FAILED" not in cli("doctor")
    Path("file").touch()
    output = cli("doctor", "--out", "file/x", "--device", "cuda:9", "--model", "file", expect=1)
    assert output.count("FAILED") == 3 and os.listdir() == ["file"]


def test_a_chinese_clinic_reads_its_settings_checks_and_errors_in_chinese():
    cli("init", "--lang", "zh")
    settings = Path("tonguereport.toml")
    assert "存放报告的文件夹" in settings.read_text("utf-8") and "正常  输出文件夹" in cli("doctor")
    assert "中没有档案" in cli("archive", "list", "--archive", "none", expect=1)
    assert "does not exist" in cli("run", "none", "--lang", "en", expect=1)
    settings.write_text(settings.read_text("utf-8") + "paepr = 'A5'", "gbk")
    assert "是否应为 paper" in cli("run", "none", expect=1)


def test_every_line_of_the_starter_settings_can_be_used():
    cli("init")
    text = re.sub(r"(?m)^# (?=\S+ = |'.+' = |\[)(?!patient_pattern)", "", Path("tonguereport.toml").read_text("utf-8"))
    Path("tonguereport.toml").write_text(text, "utf-8")
    options = options_from(None)
    assert (options.columns, options.pacs.port, options.hospital_ids) == ({"Seen by": "physician"}, 104, True)


def test_without_a_chinese_font_a_chinese_run_says_what_to_install(day, tmp_path):
    Path("fonts").mkdir()
    shutil.copy(subprocess.check_output(["fc-match", "-f", "%{file}", "Liberation Sans"], text=True), "fonts")
    Path("fonts.conf").write_text(
        f"<fontconfig><dir>{tmp_path}/fonts</dir><cachedir>{tmp_path}</cachedir></fontconfig>"
    )
    done = process("run", day, "--lang", "zh", env=os.environ | {"FONTCONFIG_FILE": str(tmp_path / "fonts.conf")})
    assert done.returncode == 1 and "fonts-noto-cjk" in done.stderr


@pytest.mark.parametrize("module", ["cli", "clinic.pipeline", "report.pages", "clinic.labelling", "clinic.signing"])
def test_only_analysis_loads_torch(module):
    subprocess.run(
        [sys.executable, "-c", f"import sys, tonguereport.{module}; assert 'torch' not in sys.modules"], check=True
    )


def test_help_waits_for_no_heavy_library():
    log = subprocess.run([sys.executable, "-X", "importtime", *COMMAND[1:], "--help"], capture_output=True, text=True)
    loaded = {line.split("|")[-1].strip() for line in log.stderr.splitlines()}
    assert "click" in loaded and loaded.isdisjoint({"numpy", "PIL", "flask", "sqlite3"})
