"""The clinic's own data: exported labels, blind reading and agreement."""

import csv
import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

import clinics
from clinics import DAY, EARLIER, RUN, archive, contents, decide, hash_of, holds, opened, shot, sign
from support import cli
from tonguereport.clinic import agreement, blind, browsing, exports, signing
from tonguereport.common.errors import HiddenError, StaleError
from tonguereport.records import visit_key


def test_labels_have_the_marks_as_signed_and_tell_who_gave_them(clinic):
    model_marks = [tuple(region["box"]) for region in clinics.entry_of("other.jpg")["regions"]]
    sign(clinic, "P2", marks=(model_marks[0], (400, 500, 30, 20)))
    archive("review", decide("old.jpg", struck=[1, 2]))
    archive("review", decide("new.jpg", finding="not_tooth_marked", grade=None))
    cli(*RUN, "--model", "paper")
    archive("labels", "--out", "set")
    coco = json.loads(Path("set/annotations.json").read_bytes())
    rows = {row["image"]: row for row in csv.DictReader(Path("set/labels.csv").read_text("utf-8-sig").splitlines())}
    found = {
        tuple(rows[image["file_name"]][name] for name in ("label", "grade", "grade_source", "marks")): [
            tuple(mark["bbox"]) for mark in coco["annotations"] if mark["image_id"] == image["id"]
        ]
        for image in coco["images"]
    }
    assert found == {
        ("1", "severe", "manual", "2"): [model_marks[0], (400, 500, 30, 20)],
        ("1", "severe", "imported", "1"): [model_marks[2]],
        ("0", "none", "imported", "0"): [],
    }
    assert coco["categories"][0]["name"] == "tooth_mark" and len({row["patient_id"] for row in rows.values()}) == 2
    assert not holds("set", "Wangfang", "Dr A", "Exif", "2027")


def test_the_exported_mouth_is_at_full_resolution_with_its_marks_in_place(quick, monkeypatch):
    pixels = np.full((3200, 4400, 3), 25, np.uint8)
    pixels[1300:1340, 1200:1260] = 255
    Path("in").mkdir()
    turned = Image.Exif()
    turned[0x0112] = 6
    Image.fromarray(np.rot90(pixels)).save("in/a.jpg", exif=turned, quality=95)
    made_up = clinics._assessment("marked")
    mouth = replace(made_up.exhibit, window=(1000, 1100, 900, 1000))
    large = replace(made_up, exhibit=mouth, tongue=replace(made_up.tongue, box=(1100, 1200, 700, 800)))
    monkeypatch.setattr(clinics, "_assessment", lambda kind: large)
    cli(*RUN, "--format", "none")
    archive("review", decide("a.jpg", marks=[[1200, 1300, 60, 40], [1790, 1300, 200, 40]]))
    archive("labels", "--out", "set")
    coco = json.loads(Path("set/annotations.json").read_bytes())
    picture = Image.open(Path("set", coco["images"][0]["file_name"]))
    assert picture.size == (900, 1000) == (coco["images"][0]["width"], coco["images"][0]["height"])
    assert picture.convert("L").point(lambda shade: shade > 128).getbbox() == (200, 200, 260, 240)
    assert [mark["bbox"] for mark in coco["annotations"]] == [[200, 200, 60, 40], [790, 200, 110, 40]]


def test_a_reader_sees_no_result_until_the_photo_is_read(clinic):
    blind.draw_sample(clinic, "Admin", ["Dr B"], 5, seed=1, last=EARLIER)
    (photo,), before = blind.to_read(clinic, "Dr B"), contents("reports")
    old, later = visit_key(EARLIER, "P1"), visit_key(DAY, "P1")
    refused = [
        *(lambda key=key: browsing.visit(clinic, key, "Dr B") for key in (old, later)),
        *(lambda key=key: browsing.report(clinic, key, "html", "Dr B") for key in (old, later)),
        lambda: browsing.capture(clinic, photo, "Dr B"),
        lambda: browsing.versions(clinic, old, "Dr B"),
        lambda: blind.agreement(clinic, "Dr B"),
        lambda: exports.export_reports(clinic, Path("export"), "Dr B", "P1"),
    ]
    for look in (*refused, lambda: signing.sign(clinic, old, "", "Dr B", {})):
        with pytest.raises(HiddenError):
            look()
    rows = [
        *browsing.timeline(clinic, "P1", "Dr B"),
        *browsing.search(clinic, "P1", "Dr B"),
        *browsing.worklist(clinic, EARLIER, "Dr B"),
    ]
    assert {(row.hidden, row.visit, row.needs, row.token) for row in rows} == {(True, None, (), "")}
    assert browsing.visit(clinic, old, "Dr A").visit and browsing.visit(clinic, visit_key(DAY, "P2"), "Dr B").visit

    blind.record_reading(clinic, "Dr B", photo, "not_tooth_marked")
    for look in refused:
        look()
    with pytest.raises(StaleError):
        blind.record_reading(clinic, "Dr B", photo, "tooth_marked")
    assert blind.samples(clinic)[0].read == {"Dr B": 1} and contents("reports") == before
    assert clinics.listed("--reviewed") == []


def test_agreement_keeps_blind_readings_apart_and_says_when_there_are_too_few(quick):
    for number in range(24):
        shot(f"in/P{number}.jpg", "marked" if number < 12 else "clean")
    cli(*RUN, "--format", "none", "--patient-from", "name")
    numbers = {entry["sha256"]: int(entry["patient_id"][1:]) for entry in clinics.listed()}
    archive("review", decide("P20.jpg"))
    Path("copy").mkdir()
    archive("backup", "--out", "copy")
    with opened() as clinic, opened(archive="copy") as copy:
        for each in (clinic, copy):
            blind.draw_sample(each, "Admin", ["Dr A", "Dr B"], 100, seed=7)
        assert blind.to_read(clinic, "Dr A") == blind.to_read(copy, "Dr B") != sorted(numbers)
        for reader, marked in (("Dr A", range(1, 14)), ("Dr B", range(12))):
            for photo, number in numbers.items():
                blind.record_reading(clinic, reader, photo, "tooth_marked" if number in marked else "not_tooth_marked")
        study = blind.agreement(clinic, "Admin")
        assert blind.agreement(clinic, "Admin", last=EARLIER).blind.with_model == []
    first, second = study.blind.with_model
    assert [(estimate.hits, estimate.total) for estimate in (first.sensitivity, first.specificity)] == [
        (11, 13),
        (10, 11),
    ]
    assert first.kappa.value == study.blind.between_readers[0].kappa.value == pytest.approx(0.75)
    assert second.kappa.low < second.kappa.value == 1 and study.blind.pooled.photos == 21
    assert sorted(numbers[case.photo] for case in study.blind.disagreements) == [0, 12, 13]
    output = archive("agreement")
    assert "85% (58% to 96%)" in output and "0 of 1: too few" in output.partition("Ordinary reviews")[2]
    page = Path("agreement.html").read_text("utf-8")
    assert all(f'{mark}photo-{hash_of("P13.jpg")[:12]}"' in page for mark in ('href="#', 'id="'))
    assert json.loads(archive("agreement", "--json"))["reviews"]["pooled"]["photos"] == 1


@given(st.tuples(*[st.integers(0, 60)] * 4))
def test_kappa_is_cohens_and_lies_in_its_interval(table):
    from sklearn.metrics import cohen_kappa_score

    estimate = agreement.kappa(*table)
    if estimate.value is None:
        assert sum(table) < 20 or 0 in (
            table[0] + table[1],
            table[0] + table[2],
            table[3] + table[1],
            table[3] + table[2],
        )
    else:
        expected = cohen_kappa_score([1, 1, 0, 0], [1, 0, 1, 0], sample_weight=table)
        assert (
            estimate.value == pytest.approx(expected)
            and -1 <= estimate.low <= estimate.value <= estimate.high + 1e-9 <= 1 + 1e-8
        )


@pytest.mark.parametrize("chances", [(0.4, 0.05, 0.05, 0.5), (0.15, 0.05, 0.1, 0.7), (0.25,) * 4])
def test_kappas_interval_covers_the_truth_95_times_in_100(chances):
    truth = agreement.kappa(*(round(10_000 * chance) for chance in chances)).value
    estimates = [agreement.kappa(*table) for table in np.random.default_rng(0).multinomial(50, chances, 2000).tolist()]
    assert (
        np.mean([estimate.low <= truth <= estimate.high for estimate in estimates if estimate.value is not None]) > 0.93
    )
