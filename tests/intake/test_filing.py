"""No photo under the wrong patient."""

import datetime
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from support import DATE
from tonguereport.common.errors import UsageError
from tonguereport.intake.filing import Naming, file_photos
from tonguereport.intake.roster import Roster, read_roster
from tonguereport.records import PhotoFile

FILE_TIME = datetime.date(2026, 6, 6)


def filed(files, roster="", **naming):
    Path("roster.csv").write_text(roster, encoding="utf-8")
    photos = [one if isinstance(one, PhotoFile) else PhotoFile(one, one, FILE_TIME) for one in files]
    rows = read_roster(Path("roster.csv")) if roster else Roster()
    pairs, notices = file_photos(photos, Path("photos"), rows, Naming(**naming))
    return [filing for _, filing in pairs], [note.name for note in notices]


def outcomes(*arguments, **naming):
    """For each photo its patient's id, the name of its conflict, or None."""
    return [
        one.patient.id if one.patient else one.conflict and one.conflict.name for one in filed(*arguments, **naming)[0]
    ]


def test_without_roster_or_option_nobody_is_identified():
    assert outcomes(["IMG_0001.jpg", "DCIM/100CANON/IMG_0002.jpg", "2027-01-02/a.jpg", "P001/a.jpg"]) == [None] * 4


@pytest.mark.parametrize(
    ("ids", "file", "expected"),
    [
        ("P1", "P1.jpg", "P1"),
        ("P1", "x/P1/a.jpg", "P1"),
        ("P1", "tongue_P1 (2).jpg", "P1"),
        ("P1", "P1王芳.jpg", "P1"),
        ("Ｐ１", "p1.jpg", "P1"),
        ("P1 p1", "p1.jpg", "p1"),
        ("P1", "P10.jpg", None),
        ("P1", "XP1.jpg", None),
        ("王芳", "王芳芳.jpg", None),
        ("MZ-27-001", "MZ-27-001_a.jpg", "MZ-27-001"),
        ("0007", "0007.jpg", "0007"),
        ("0007", "0007/a.jpg", "0007"),
        ("0007", "IMG_0007.jpg", None),
        ("2", "舌象 (2).jpg", None),
        ("02 01", "2027/01/02/a.jpg", None),
        ("12", "01/12/IMG_1.jpg", None),
        ("12", "0012.jpg", None),
        ("P1 P2", "P1/P2.jpg", "several_patients"),
        ("P1 P1-2", "P1-2.jpg", "several_patients"),
    ],
)
def test_an_id_matches_only_as_a_whole_token(ids, file, expected):
    assert outcomes([file], "\n".join(["patient_id", *ids.split()])) == [expected]


@given(
    st.sets(st.from_regex(r"[A-C]{1,2}[0-2]{1,3}", fullmatch=True), min_size=2, max_size=8),
    st.sampled_from(["{}.jpg", "{}_2.jpg", "{}/IMG_1.jpg"]),
)
def test_similar_ids_never_claim_each_others_photos(ids, form):
    absent, *listed = sorted(ids)
    assert outcomes([form.format(one) for one in (absent, *listed)], "\n".join(["patient_id", *listed])) == [
        None,
        *listed,
    ]


def test_near_misses_and_leftovers_are_named():
    _, notices = filed(["0012.jpg", "other.jpg"], "patient_id\n12\n")
    assert notices == ["lookalike_id", "photo_without_row", "row_without_photo"]


@pytest.mark.parametrize(
    ("cell", "expected"),
    [
        ("b/IMG_1.jpg", [None, "P1", None]),
        ("b\\img_1", [None, "P1", None]),
        ("D:\\clinic\\photos\\a\\IMG_1.jpg", ["P1", None, None]),
        ("a/IMG_1.jpg; IMG_2.jpg", ["P1", None, "P1"]),
        ("IMG_1.jpg", ["several_files", "several_files", None]),
        ("yesterday/IMG_2.jpg", [None, None, None]),
    ],
)
def test_the_image_column(cell, expected):
    assert outcomes(["a/IMG_1.jpg", "b/IMG_1.jpg", "IMG_2.jpg"], f"patient_id,image\nP1,{cell}\n") == expected


@pytest.mark.parametrize("rows", ["P1,a.jpg\nP2,a.jpg", "P1,P2/a.jpg\nP2,"])
def test_a_photo_that_fits_two_patients_is_nobodys(rows):
    assert outcomes(["P2/a.jpg" if "P2/" in rows else "a.jpg"], f"patient_id,image\n{rows}\n") == ["several_patients"]


def test_yesterdays_roster_claims_none_of_todays_photos():
    roster = "patient_id,image,visit_date\nP1,IMG_1.jpg,2027-01-01\nP2,,2027-01-01\n"
    photos = [PhotoFile("IMG_1.jpg", "a", FILE_TIME, DATE), "2027-01-02/P2.jpg"]
    assert outcomes(photos, roster) == ["other_day"] * 2
    assert outcomes(["IMG_1.jpg"], roster, date=DATE) == ["other_day"]


def test_one_id_on_several_dates_is_several_visits():
    roster = "patient_id,name,physician,visit_date\nP1,Wang,A,2027-01-01\nP1,,B,2027-01-02\n"
    filings, _ = filed(["2027-01-01/P1.jpg", "2027-01-02/P1.jpg", "P1.jpg"], roster)
    assert [(one.date.day, one.patient.name, one.patient.physician) for one in filings] == [
        (1, "Wang", "A"),
        (2, "Wang", "B"),
        (FILE_TIME.day, "Wang", None),
    ]


def test_identical_bytes_under_two_patients_are_nobodys():
    photos = [PhotoFile(name, "same", FILE_TIME) for name in ("P1.jpg", "P2.jpg")]
    assert outcomes(photos, patient_from="name") == ["same_photo"] * 2


def test_conflicting_rows_match_nobody():
    assert outcomes(["P1.jpg"], "patient_id,name\nP1,Wang\nP1,Li\n") == ["conflicting_rows"]


def test_options_say_where_the_id_is():
    assert outcomes(["x/P1_a.jpg"], patient_from="name") == ["P1_a"]
    assert outcomes(["x/P1_a.jpg", "b.jpg"], pattern=r"(?P<id>P\d+)_") == ["P1", None]
    files = [
        "P1/a.jpg",
        "2027-01-02/P1/b.jpg",
        "P2/2027-01-02/a.jpg",
        "DCIM/100CANON/a.jpg",
        "a.jpg",
        "x/20240315/a.jpg",
    ]
    assert outcomes(files, patient_from="folder") == ["P1", "P1", "P2", None, None, None]
    assert outcomes(["P1/front/a.jpg", "P2/front/a.jpg"], patient_from="folder") == ["several_folders"] * 2
    assert outcomes(["P1/tongue/a.jpg"], "patient_id\nP1", patient_from="folder") == ["several_patients"]
    assert outcomes(["January/2027-01-02 Wang/a.jpg", "DrLi/20270102-01/a.jpg"], patient_from="folder") == [None] * 2


@pytest.mark.parametrize(
    "naming", [{"pattern": "("}, {"pattern": "P1"}, {"pattern": "(?P<id>x)", "patient_from": "name"}]
)
def test_unusable_options_are_refused(naming):
    with pytest.raises(UsageError):
        Naming(**naming)


def test_the_dates_order_of_trust():
    def source(file, taken=None, roster="", **naming):
        return filed([PhotoFile(file, "a", FILE_TIME, taken)], roster, **naming)[0][0].date_source

    assert source("2027-01-03/a.jpg", DATE, date=DATE) == "option"
    assert source("2027-01-03/a.jpg", DATE) == "exif"
    assert source("2027-01-02/P1.jpg", roster="patient_id,visit_date\nP1,2027-01-02") == "path"
    assert source("P1.jpg", roster="patient_id,visit_date\nP1,2027-01-02") == "roster"
    assert source("20240315.jpg", roster="patient_id\n20240315") == "file_time"
