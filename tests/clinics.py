"""A clinic for testing what is done with results: the photo's shade says what the model finds, and nothing is slow."""

import datetime
import json
import sqlite3
from concurrent.futures import Future
from contextlib import closing
from dataclasses import replace
from functools import cache
from itertools import count
from pathlib import Path
from types import SimpleNamespace

from PIL import Image

from support import MODEL, cli, made_up_capture, results
from tonguereport.clinic import browsing, signing
from tonguereport.clinic.clinic import Clinic
from tonguereport.common.options import Options
from tonguereport.records import Note, visit_key
from tonguereport.report.pages import ReportMaker
from tonguereport.report.pool import RenderPool

DAY, EARLIER = datetime.date(2027, 1, 2), datetime.date(2026, 12, 1)
RUN = ("run", "in", "--archive", "archive", "--format", "html")
PLAIN_RUN = ("run", "in", "--format", "html")
_PROBABILITIES = {"marked": 0.95, "clean": 0.05, "borderline": 0.6, "blurred": None, "underside": None}
_numbers = count()


@cache
def _assessment(kind):
    assessment = made_up_capture(_PROBABILITIES[kind]).assessment
    return replace(assessment, reason=Note("retake.underside")) if kind == "underside" else assessment


class _InProcess(RenderPool):
    def __init__(self, look, formats):
        super().__init__(look, formats)
        self._maker = cache(lambda: ReportMaker(look, formats))

    def warm_up(self, reports=1):
        (done := Future()).set_result(None)
        return done

    def make(self, visit):
        with self._next_in_line:
            return self._maker().make(visit)


def make_quick(monkeypatch):
    """Returns the stand-in for the model, whose `release` can be changed and whose `analysed` counts photos."""
    model = SimpleNamespace(release="1", analysed=0)

    def assess(photos):
        model.analysed += len(photos)
        return [_assessment(list(_PROBABILITIES)[min(photo.pixels[0, 0, 0] // 50, 4)]) for photo in photos]

    def info(clinic):
        name = str(clinic.options.model)
        return replace(MODEL, name=name, sha256=(name + model.release).encode().hex().ljust(64, "0"))

    monkeypatch.setattr(Clinic, "model", property(info))
    monkeypatch.setattr(Clinic, "analyser", SimpleNamespace(assess=assess, device=None))
    monkeypatch.setattr("tonguereport.clinic.assessing.in_batches", lambda work, items, _: work(list(items)))
    monkeypatch.setattr("tonguereport.clinic.clinic.RenderPool", _InProcess)
    return model


def shot(path, kind="clean", taken=DAY):
    """A photo that no other has the bytes of."""
    exif = Image.Exif()
    if taken:
        exif.get_ifd(0x8769)[0x9003] = f"{taken:%Y:%m:%d} 09:30:00"
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    shade = 50 * list(_PROBABILITIES).index(kind) + 25
    Image.new("RGB", (720, 800), (shade,) * 3).save(path, "JPEG", exif=exif, comment=str(next(_numbers)))
    return Path(path)


def roster(*rows, columns="patient_id,name,image", folder="in"):
    Path(folder).mkdir(exist_ok=True)
    Path(folder, "patients.csv").write_text("\n".join([columns, *rows]), encoding="utf-8")


def archive(*arguments, folder="archive", **keywords):
    return cli("archive", *arguments, "--archive", folder, **keywords)


def listed(*arguments, **keywords):
    return json.loads(archive("list", "--json", *arguments, **keywords))


def entry_of(file):
    (found,) = (entry for entry in listed() if entry["file"] == file)
    return found


def hash_of(file):
    return entry_of(file)["sha256"]


def sql(statement, *values, folder="archive"):
    with closing(sqlite3.connect(f"{folder}/archive.sqlite")) as database, database:
        return database.execute(statement, values).fetchall()


def report_path(file, kind="html", out="reports"):
    return Path(out, results(out)[file]["report"][kind])


def report_of(file):
    return report_path(file).read_text(encoding="utf-8")


def contents(folder):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


def holds(folder, *traces):
    return any(trace.encode() in content for content in contents(folder).values() for trace in traces)


def decide(*files, reviewer="Dr A", replaces=None, **changes):
    """Write a file of decisions, and return its name."""
    entries = []
    for photo in map(entry_of, files):
        at = datetime.datetime(2027, 1, 2, 1, tzinfo=datetime.UTC) + datetime.timedelta(seconds=next(_numbers))
        review = {"id": str(at), "reviewer": reviewer, "at": at.isoformat(), "model": photo["model"]["sha256"]}
        review |= {"finding": "tooth_marked", "grade": "severe", **changes}
        entries.append(
            {"photo": photo["sha256"], "patient_id": photo["patient_id"], "replaces": replaces, "review": review}
        )
    path = Path(f"decisions{next(_numbers)}.json")
    path.write_text(json.dumps({"tonguereport_decisions": 1, "reviews": entries}))
    return path


def opened(**options):
    return Clinic(Options(**{"archive": "archive", "format": "html", **options}))


def sign(clinic, patient_id, date=DAY, by="Dr A", finding="tooth_marked", grade="severe", marks=None, **more):
    """Give every usable photo of the visit this finding."""
    row = browsing.row(clinic, visit_key(date, patient_id), by)
    decisions = {capture.photo.sha256: signing.Decision(finding, grade, marks) for capture in row.verdict.assessed}
    return signing.sign(clinic, row.key, row.token, by, decisions, **more)
