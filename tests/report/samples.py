"""Visits of every kind, and their reports."""

import datetime
from dataclasses import replace
from functools import cache

from support import DATE, MODEL, PATIENT, ROOT, made_up_capture, pdf_pages
from tonguereport.common.options import Options
from tonguereport.records import Note, Observations, Review, Signature, Visit
from tonguereport.report.look import Look
from tonguereport.report.pages import ReportMaker

RELEASED_TEMPLATES = ROOT / "tests" / "fixtures" / "templates-0.1.0"
MARKUP = "<img src=photo.jpg> {{7*7}} </style><script>x()</script>"
AT = datetime.datetime(2027, 1, 1, 18, 41, tzinfo=datetime.UTC)
SEVERE = Review("r", "Dr Chen", AT, "tooth_marked", "severe", MODEL.sha256)
LIGHT = replace(SEVERE, grade="light")
CLEAN = replace(SEVERE, finding="not_tooth_marked", grade="none")
UNASSESSABLE = replace(SEVERE, finding="unassessable", grade=None)
OBSERVED = Observations("pale", ("enlarged", "fissured"), "white", ("thin", "greasy"))
SIGNED = Signature("Dr Chen", AT, observations=OBSERVED, note="Again in two weeks.")
AMENDED = replace(SIGNED, physician="Dr Wu", amends="3fa2b1c4d5e6", reason="A shadow was taken for a mark.")
IMPORTED = Signature("Dr Chen", AT, imported=True)
FULL_ROW = replace(
    PATIENT,
    id="MZ-2027-00482-A",
    birth_date=datetime.date(1996, 3, 2),
    encounter="20270102-0031",
    department="Internal medicine",
    time="09:30",
    complaint="Tired for two months.",
    notes="Second visit.",
)


@cache
def maker(formats=("pdf",), **options):
    return ReportMaker(Look.of(Options(**options)), formats)


def pages(visit, **options):
    report = maker(**options).make(visit)
    assert report.failure is None
    return pdf_pages(report.files["pdf"])


def text(visit, **options):
    return " ".join(pages(visit, **options))


def visit_of(*photos, earlier=(), signature=None):
    """Each photo is given as the arguments of `made_up_capture`."""
    captures = (made_up_capture(number=number, **photo) for number, photo in enumerate(photos or [{}], 1))
    return Visit(tuple(captures), earlier, signature)


def earlier_visit(days, **photo):
    return Visit((made_up_capture(number=100 + days, date=DATE - datetime.timedelta(days), **photo),))


def underside():
    return {"assessment": replace(made_up_capture(None).assessment, reason=Note("retake.underside"))}


def fullest_visit():
    """One photo, with all that a report can say of it."""
    patient = replace(
        FULL_ROW, name="Wolfeschlegelsteinhausenbergerdorff Maria-Theresia 欧阳娜娜", notes="Notes. " * 40
    )
    history = tuple(earlier_visit(7 * weeks, review=LIGHT) for weeks in range(1, 40))
    return visit_of({"patient": patient, "regions": 12, "review": SEVERE}, earlier=history, signature=AMENDED)


@cache
def every_kind():
    history = (earlier_visit(7, review=SEVERE), earlier_visit(30, probability=0.45))
    added = replace(SEVERE, marks=(made_up_capture().assessment.regions[1].box, (340, 590, 50, 50)))
    return {
        "positive": visit_of({"patient": FULL_ROW, "regions": 6}),
        "negative": visit_of({"probability": 0.01}, earlier=history),
        "retake": visit_of({"probability": None, "patient": None}),
        "final": visit_of({"review": added}, {"probability": None}, earlier=history, signature=SIGNED),
        "disagreeing": visit_of({"review": LIGHT}, {"probability": None, "review": CLEAN}, signature=IMPORTED),
    }
