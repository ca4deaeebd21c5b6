"""What a report says."""

import re
import string
import time
from dataclasses import replace

import pytest

from report.samples import (
    AMENDED,
    CLEAN,
    FULL_ROW,
    IMPORTED,
    LIGHT,
    MARKUP,
    SEVERE,
    SIGNED,
    UNASSESSABLE,
    earlier_visit,
    maker,
    pages,
    text,
    underside,
    visit_of,
)
from support import MODEL, PATIENT
from tonguereport.common.messages import catalogue
from tonguereport.records import Agreement, Patient


def check(words, present, absent=()):
    assert [phrase for phrase in present if phrase not in words] == []
    assert [phrase for phrase in absent if phrase in words] == []


def test_a_usual_visit_reads_from_the_patient_to_the_small_print():
    (page,) = pages(visit_of({"patient": FULL_ROW}), clinic_name="Green Hill", footer="Tel. 123")
    places = [
        page.index(phrase)
        for phrase in ("Green Hill", "王芳", "Not yet reviewed", "Tooth-marked, light", "Signature", "Tel. 123", "88%")
    ]
    assert places == sorted(places)
    check(
        page,
        [
            *("Female · 30 years", "MZ-2027-00482-A", "2027-01-02 09:30", "20270102-0031", "Internal medicine"),
            *("Dr Li", "Tired for two months.", "Second visit.", "Preliminary", "3 marks: 2 left, 1 right.", "95%"),
            *("does not mean normal", "mirrored", "from the camera", "aaaaaaaaaaaa", "000000000001", "page 1 of 1"),
        ],
        absent=["score", "0.80"],
    )


@pytest.mark.parametrize(
    ("photos", "present", "absent"),
    [
        ([{"probability": 0.001}], ["Not tooth-marked", "<1%"], ["Borderline", " 0%", "Close-ups"]),
        ([{"probability": 0.45}], ["Borderline", "often wrong"], []),
        ([{"regions": 0}], ["Borderline", "Not localised"], []),
        ([{"probability": None}], ["Could not assess", "blurred", "wipe the lens"], ["ot tooth-marked", "%"]),
        ([{"probability": None}, {}], ["Tooth-marked, light", "Not used: photo1.jpg"], ["Could not assess"]),
        ([{"probability": 0.1}, {}], ["Photos disagree", "1 of 2 photos"], []),
        ([{"patient": None}], ["Unidentified photo", "photo1.jpg"], ["王芳"]),
        ([{"review": SEVERE}, {}], ["Preliminary", "Not yet signed", "Tooth-marked, severe"], ["Final"]),
        ([{"probability": None, "review": replace(UNASSESSABLE, note="Moved.")}, {}], ["Dr Chen: Moved."], []),
    ],
)
def test_each_preliminary_outcome_is_stated_in_words(photos, present, absent):
    check(text(visit_of(*photos)), present, absent)


@pytest.mark.parametrize(
    ("photos", "signature", "present", "absent"),
    [
        (
            [{"review": replace(SEVERE, note="Seen.")}],
            SIGNED,
            ["Final", "Signed by: Dr Chen", "pale", "enlarged, fissured", "thin, greasy", "two weeks", "Seen."],
            ["Preliminary", "Not yet", "not verified", "Replaces"],
        ),
        ([{"review": replace(SEVERE, struck=(1, 3))}], SIGNED, ["1 mark: 1 right.", "physician placed"], ["3 marks"]),
        ([{"review": replace(SEVERE, marks=((340, 590, 50, 50),))}], SIGNED, ["1 mark: 1 at the tip."], []),
        ([{"probability": 0.1, "review": SEVERE}], SIGNED, ["were not recorded", "finding: Not tooth-marked"], []),
        ([{"review": CLEAN}], SIGNED, ["conclusion Not tooth-marked"], ["3 marks", "Close-ups"]),
        ([{"review": UNASSESSABLE}], SIGNED, ["Could not assess", "not a finding of"], ["3 marks"]),
        (
            [{"probability": None, "review": replace(LIGHT, marks=((180, 280, 40, 40),))}],
            SIGNED,
            ["conclusion Tooth-marked, light", "1 mark: 1 left."],
            ["Retake"],
        ),
        ([{"review": SEVERE}], AMENDED, ["Amended by Dr Wu: A shadow was", "Replaces report 3fa2b1c4d5e6"], ["Final"]),
        ([{"review": SEVERE}], IMPORTED, ["Final", "imported, name not verified", "Dr Chen"], ["Signed by"]),
        ([{"review": SEVERE}, {"review": LIGHT}], SIGNED, ["conclusion Tooth-marked, light to severe"], []),
    ],
)
def test_a_signed_report_is_the_physicians(photos, signature, present, absent):
    check(text(visit_of(*photos, signature=signature)), present, absent)


def test_an_underside_beside_a_good_photo_is_no_fault():
    page = maker(("html",)).make(visit_of(underside(), {})).files["html"].decode()
    check(page, ["Also taken: photo1.jpg", "Tooth-marked, light"], ["Not used", "Retake", "Could not assess"])


def test_reviews_that_disagree_are_credited_photo_by_photo():
    reviews = ({"review": LIGHT}, {"review": replace(CLEAN, reviewer="Dr Wu")})
    words = text(visit_of(*reviews, signature=replace(IMPORTED, physician="Dr Wu")))
    check(words, ["Photos disagree", "photo1.jpg · Dr Chen", "photo2.jpg · Dr Wu"], ["Physician's conclusion"])
    assert words.count("Dr Wu") == words.count("Dr Chen") == 1


@pytest.mark.skipif(not hasattr(time, "tzset"), reason="Windows cannot change a process's time zone")
@pytest.mark.parametrize(
    ("zone", "shown"), [("CST-8", "2027-01-02 02:41 UTC+08:00"), ("EST5", "01-01 13:41 UTC-05:00")]
)
def test_times_are_local_and_name_their_zone(zone, shown):
    try:
        with pytest.MonkeyPatch.context() as patch:
            patch.setenv("TZ", zone)
            time.tzset()
            words = text(visit_of({"review": LIGHT}, {"review": LIGHT}, signature=SIGNED))
    finally:
        time.tzset()
    assert words.count(shown) == 3 and "18:41" not in words


@pytest.mark.parametrize(
    ("last", "today", "statement"),
    [
        ({"probability": 0.75}, {}, "is the same as"),
        ({"probability": 0.05}, {}, "differs from the last"),
        ({"probability": 0.45}, {}, "no change can be stated"),
        ({"probability": 0.05, "model": replace(MODEL, sha256="b" * 64)}, {}, "another model, so no change"),
        ({"review": SEVERE}, {}, "differs from the last"),
        ({"review": SEVERE}, {"review": LIGHT}, "Tooth-marked, severe → Tooth-marked, light"),
    ],
)
def test_history_claims_only_the_changes_that_it_can(last, today, statement):
    (page,) = pages(visit_of(today, earlier=(earlier_visit(7, **last), earlier_visit(30, review=SEVERE))))
    check(page, [statement, "Last visit 2026-12-26", "2026-12-03 physician: Tooth-marked, severe"])
    assert ("the same" in page) == ("same" in statement)
    assert ("model changed" in page) == ("model" in last)


def test_a_long_history_lists_the_latest_visits_and_counts_the_rest():
    (page,) = pages(visit_of(earlier=tuple(earlier_visit(days) for days in range(1, 31))))
    check(page, ["2026-12-28 model", "and 25 more, since 2026-12-03"], ["2026-12-27"])


@pytest.mark.parametrize(
    ("measured", "present", "absent"),
    [
        (Agreement(4, None, 1.0, 1.0, 1.0, 0.5), "on 4 of only 4 unseen photos", ">99%"),
        (Agreement(200, "Example", 0.875, 0.81, 0.92, 0.0), "88% of 200 unseen photos (sensitivity 81%", "another"),
        (Agreement(0, None, None, None, None, None), "has not been measured", "agreed"),
    ],
)
def test_agreement_claims_no_more_than_was_measured(measured, present, absent):
    check(text(visit_of({"model": replace(MODEL, agreement=measured)})), [present], [absent])


@pytest.mark.parametrize(("age", "shown"), [("30", "女·30岁"), ("30岁", "女·30岁病"), ("8个月", "女·8个月病")])
def test_the_chinese_report_reads_as_a_hospitals(age, shown):
    photo = {"probability": 0.6, "patient": Patient("001", "王芳", "female", age=age)}
    words = text(visit_of(photo, earlier=(earlier_visit(7, probability=0.1),)), lang="zh")
    check(words.replace(" ", ""), [shown, "可疑齿痕舌（轻度）", "AI分析结果", "图左2处，图右1处", "未见明显齿痕"])
    assert set(re.findall(r"\b[A-Za-z]{3,}\b", words)) == {"Grad", "CAM", "Example", "tonguereport", "test", "a" * 12}


def test_the_catalogues_have_the_same_keys_and_values():
    def fields(language):
        return {
            (section, key): {name for _, name, _, _ in string.Formatter().parse("".join(message)) if name}
            for section, messages in catalogue(language).items()
            for key, message in messages.items()
        }

    assert fields("zh") == fields("en")


def test_users_text_prints_as_typed():
    patient = Patient('"; content: "x', MARKUP, notes=MARKUP, department=MARKUP)
    signature = replace(AMENDED, note=MARKUP, reason=MARKUP, physician=MARKUP)
    words = text(visit_of({"patient": patient, "review": SEVERE}, signature=signature), footer=MARKUP)
    assert words.replace(" ", "").count(MARKUP.replace(" ", "")) == 8


def test_no_control_character_costs_a_pdf():
    controls = "".join(map(chr, (*range(0x20), *range(0x7F, 0xA0), 0x200B, 0x2028, 0x202E, 0xFEFF, 0xFFFF)))
    patient = replace(PATIENT, id=f"P{controls}7", name="Ann\x0bLee", notes=f"Before{controls}after")
    signature = replace(SIGNED, physician="Dr\x00 Wu", note=controls)
    words = text(visit_of({"patient": patient, "review": SEVERE}, signature=signature), footer=f"a{controls}")
    check(words, ["Ann Lee", "Before", "after", "Signed by: Dr Wu"])
