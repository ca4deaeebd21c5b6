"""Builders that many tests share."""

import datetime
import io
import json
import subprocess
import sys
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
import pypdf
from click.testing import CliRunner
from PIL import Image

from phantoms import LIGHT_MARKS, SEVERE_MARKS, draw_phantom
from tonguereport.cli import main
from tonguereport.common.pictures import to_jpeg, to_png
from tonguereport.intake.photos import Photo
from tonguereport.records import (
    Agreement,
    Assessment,
    Capture,
    Exhibit,
    Filing,
    ModelInfo,
    Note,
    Patient,
    PhotoFile,
    Region,
    Tongue,
)

ROOT = Path(__file__).parent.parent
EXAMPLE_DAY = ROOT / "examples" / "day"
COMMAND = [sys.executable, "-m", "tonguereport"]
DATE = datetime.date(2027, 1, 2)
MODEL = ModelInfo("test", "a" * 64, 0.5, (0.3, 0.7), Agreement(200, "Example", 0.875, 0.81, 0.92, 0.5))
PATIENT = Patient("P001", "王芳", "female", physician="Dr Li")


@cache
def phantom(kind):
    marks = {"severe": (SEVERE_MARKS, 1.3), "light": (LIGHT_MARKS, 1), "clean": ((), 0), "closed": ((), 0)}[kind]
    return draw_phantom(11, *marks, tongue=kind != "closed")


@cache
def analyser(model="default"):
    import torch

    from tonguereport.analysis.analyser import Analyser
    from tonguereport.analysis.modelfile import load_model

    return Analyser(load_model(model), torch.device("cpu"))


def assess(*pictures, model="default"):
    return analyser(model).assess([Photo(np.ascontiguousarray(pixels), pixels.shape[1::-1]) for pixels in pictures])


def put_photo(path, kind="clean", variant=0, taken=None, moved=0):
    """Save a phantom. Each variant has other bytes, and one that is moved sideways is another picture."""
    exif = Image.Exif()
    if taken:
        exif.get_ifd(0x8769)[0x9003] = f"{taken.replace('-', ':')} 09:30:00"
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    pixels = np.roll(phantom(kind).pixels, moved, 1)
    Image.fromarray(pixels).save(path, "JPEG", quality=90, exif=exif, comment=str(variant))
    return Path(path)


def cli(*arguments, expect=0, **keywords):
    result = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False, **keywords)
    assert result.exit_code == expect, result.output
    return result.output


def process(*arguments, **keywords):
    return subprocess.run([*COMMAND, *map(str, arguments)], capture_output=True, text=True, **keywords)


def results(out="reports"):
    return {entry["file"]: entry for entry in json.loads(Path(out, "results.json").read_bytes())["captures"]}


def pdf_pages(content):
    return [" ".join(page.extract_text().split()) for page in pypdf.PdfReader(io.BytesIO(content)).pages]


def made_up_capture(probability=0.95, regions=3, number=1, patient=PATIENT, date=DATE, pixels=None, **changes):
    """A capture with a chosen result, for testing what is done with results. No probability makes it a retake."""
    pixels = phantom("severe").pixels if pixels is None else pixels
    window, tongue = (0, 0, 720, 800), Tongue((170, 200, 380, 450), ((170, 200), (550, 200), (360, 650)))
    exhibit = Exhibit(to_jpeg(pixels, 100), window, to_png(np.eye(56, dtype=np.uint8) * 255), window)
    if probability is None:
        assessment = Assessment("retake", Note("retake.blurred"), tongue=tongue, exhibit=exhibit)
    else:
        marked = probability >= 0.5
        corners = [(180 + 320 * (index % 2), 280 + 60 * (index // 2)) for index in range(regions * marked)]
        assessment = Assessment(
            "assessed",
            finding="tooth_marked" if marked else "not_tooth_marked",
            borderline=0.3 < probability < 0.7 or (marked and not regions),
            probability=probability,
            grade="light" if marked else "none",
            tongue=tongue,
            regions=tuple(
                Region((x, y, 31, 41), ((x, y), (x + 30, y + 20), (x, y + 40)), 0.8, "left" if x < 360 else "right")
                for x, y in corners
            ),
            exhibit=exhibit,
        )
    filing = Filing(date, "exif", patient, patient and "roster_id")
    return replace(
        Capture(PhotoFile(f"photo{number}.jpg", f"{number:012}" + "f" * 52, date), filing, assessment, MODEL), **changes
    )
