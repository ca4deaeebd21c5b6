"""No photo under the wrong patient."""

import datetime
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from support import DATE
from tonguereport.common.errors import UsageError
from tonguereport.intake.filing import Naming, file_photos
from tonguereport.intake.roster import Roster, read_roster
from tonguereport.records import PhotoFile

FILE_TIME = datetime.date(2026, 6, 6)


def filed(files, roster="", **naming):
    Path("roster.csv").write_text(roster, encoding="utf-8")
    photos = [file if isinstance(file, PhotoFile) else PhotoFile(file, file, FILE_TIME) for file in files]
    rows = read_roster(Path("roster.csv")) if roster else Roster()
    pairs, notices = file_photos(photos, Path("photos"), rows, Naming(**naming))
    return [filing for _, filing in pairs], [note.name for note in notices]


def outcomes(*arguments, **naming):
    """For each photo its patient's id, the name of its conflict, or None."""
    return [
        filing.patient.id if filing.patient else filing.conflict and filing.conflict.name
        for filing in filed(*arguments, **naming)[0]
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
    assert outcomes(
        [form.format(patient_id) for patient_id in (absent, *listed)], "\n".join(["patient_id", *listed])
    ) == [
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
    assert [(filing.date.day, filing.patient.name, filing.patient.physician) for filing in filings] == [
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


PEOPLE = (
    "patient_id,name,birth_date,physician\nP001,王芳,2015-03-04,张伟\nP002,李明,,\n0000482913,陈静,,\nP003,Ann Lee,,\n"
)


@pytest.mark.parametrize("naming", [{}, {"patient_from": "name"}])
@pytest.mark.parametrize("folders", [("王芳", "李明"), ("赵六", "walk-in")])
def test_a_shots_number_is_no_id(folders, naming):
    files = [f"{folder}/{shot}.jpg" for folder in folders for shot in (1, 2)]
    filings, _ = filed(files, "patient_id,name\n1,王芳\n2,李明\n", **naming)
    assert [filing.patient for filing in filings] == [None] * 4
    assert [filing.suggestions for filing in filings] == (
        [("1",)] * 2 + [("2",)] * 2 if "王芳" in folders else [()] * 4
    )


def test_short_numbers_are_ids_where_nothing_counts_shots():
    files = [
        "2.jpg",
        "2027-01-02/上午/2.jpg",
        "1/2.jpg",
        "2/1/1.jpg",
        "1_王芳.jpg",
        "王芳_1.jpg",
        "P7/2.jpg",
        "1/李明.jpg",
    ]
    assert outcomes(files, "patient_id,name\n1,王芳\n2,李明\nP7,\n") == [
        "2",
        "2",
        "1",
        "2",
        "1",
        None,
        "P7",
        "other_name",
    ]


@pytest.mark.parametrize(
    ("file", "expected", "suggestions"),
    [
        ("P001李明.jpg", "other_name", "P002 P001"),
        ("李明/P001.jpg", "other_name", "P002 P001"),
        ("P001_李明舌面复诊.jpg", "other_name", "P002 P001"),
        ("P001_li_ming.jpg", "other_name", "P002 P001"),
        ("P001 lee ann.jpg", "other_name", "P003 P001"),
        ("P001赵六.jpg", "other_name", "P001"),
        ("P001王芳芳.jpg", "other_name", "P001"),
        ("P009/P001.jpg", "several_patients", "P001"),
        ("P001_19800304.jpg", "other_birth_date", "P001"),
        ("P001王芳舌面.jpg", "P001", ""),
        ("P001_WangFang.jpg", "P001", ""),
        ("刘洋/P001_白苔_高清_何医生.jpg", "P001", ""),
        ("P001_陈 静.jpg", "other_name", "0000482913 P001"),
        ("P003赵六.jpg", "other_name", "P003"),
        ("P001_李先生.jpg", "other_name", "P001"),
        ("P001王女士 白腻 高血糖.jpg", "P001", ""),
        ("P001_张伟.jpg", "P001", ""),
        ("P001_张口_连拍_黄厚.jpg", "P001", ""),
        ("P001_欧阳娜娜第二次.jpg", "other_name", "P001"),
        ("P001_ZhaoLiu.jpg", "other_name", "P001"),
        ("P003_Mary Jones.jpg", "other_name", "P003"),
        ("P003_Mary Lee.jpg", "other_name", "P003"),
        ("P001_Lee.jpg", "other_name", "P001"),
        ("P003_Lee.jpg", "P003", ""),
        ("P003_Left Side_Follow Up_Dr Jones.jpg", "P003", ""),
        ("0000482913_陈静_20270102091500.jpg", "0000482913", ""),
        ("0000482913_2.jpg", "0000482913", ""),
        ("0000482913_王芳.jpg", "other_name", "P001 0000482913"),
        ("482913_陈静.jpg", None, "0000482913"),
        ("王芳 舌面.jpg", None, "P001"),
        ("IMG_0042.jpg", None, ""),
    ],
)
def test_all_the_evidence_must_agree(file, expected, suggestions):
    assert outcomes([file], PEOPLE) == [expected]
    assert filed([file], PEOPLE)[0][0].suggestions == tuple(suggestions.split())


def test_a_number_in_a_strangers_folder_or_a_rooms():
    files = ["赵六/101.jpg", "诊室2/1月2日/7.jpg", "2027-01/7.jpg"]
    assert outcomes(files, "patient_id,name\n101,王芳\n7,李明") == ["other_name", "7", "7"]
    assert filed(files, "patient_id\n7")[0][2].date == FILE_TIME


@pytest.mark.parametrize(
    ("folder", "expected"),
    [
        *((name, "2") for name in ("export", "New folder", "batch 3", "Monday", "May 2027", "中医内科", "第一批")),
        *((name, None) for name in ("new patient", "May", "A", "WF", "case 7")),
    ],
)
def test_a_small_id_counts_in_a_folder_that_is_plainly_nobodys(folder, expected):
    assert outcomes([f"{folder}/2.jpg"], "patient_id\n1\n2") == [expected]


@pytest.mark.parametrize("naming", [Naming(), Naming("name")])
def test_an_upload_may_come_from_someones_folder(naming):
    Path("roster.csv").write_text("patient_id\n2\n1002")
    photos = [PhotoFile(name, name, FILE_TIME) for name in ("2.jpg", "1002.jpg")]
    pairs, _ = file_photos(photos, None, read_roster(Path("roster.csv")), naming)
    assert [filing.patient and filing.patient.id for _, filing in pairs] == [None, "1002"]


def test_a_word_that_stands_with_many_ids_is_no_name():
    files = [f"{patient_id}_苏州.jpg" for patient_id in ("P001", "P002", "P003")]
    assert outcomes(files[:2], PEOPLE) == ["other_name"] * 2
    assert outcomes(files, PEOPLE) == ["P001", "P002", "P003"]
    shots = [f"赵六/{number}.jpg" for number in (101, 102, 103)]
    assert outcomes(shots, "patient_id,name\n101,王芳\n102,李明\n103,陈静") == ["other_name"] * 3


def test_without_a_roster_one_id_is_still_one_person():
    files = ["P1_王芳.jpg", "P1_李明.jpg", "P2_王芳.jpg", "P2_王女士.jpg", "P2_b.jpg"]
    assert outcomes(files, pattern=r"(?P<id>P\d+)_") == ["several_patients"] * 2 + ["P2"] * 3
    assert outcomes(["王芳/front.jpg", "李明/front.jpg"], patient_from="name") == ["several_patients"] * 2


def test_a_folder_of_the_year_or_month_is_no_patients():
    files = ["2026/IMG_1.jpg", "2026/1001.jpg", "202606/IMG_1.jpg", "2026/王芳.jpg", "2026.jpg"]
    assert outcomes(files, "patient_id,name\n2026,王芳\n1001,\n202606,") == [None, "1001", None, "2026", "2026"]


def test_old_dates_are_visits_if_a_row_or_a_series_shows_it():
    series, _ = filed(["P1_2015-03-04.jpg", "P1_2016-05-06.jpg"], "patient_id\nP1")
    assert [str(filing.date) for filing in series] == ["2015-03-04", "2016-05-06"]
    listed, _ = filed(["P1_2015-03-04.jpg"], "patient_id,date\nP1,2015-03-04\nP1,2027-01-02")
    assert str(listed[0].date) == "2015-03-04"


def test_a_row_of_the_day_that_a_person_entered_fits():
    Path("roster.csv").write_text("patient_id,date\nP1,2027-01-03")
    photos, day = [PhotoFile("P1.jpg", "a", FILE_TIME, DATE)], datetime.date(2027, 1, 3)
    ((_, filing),), notices = file_photos(photos, Path(), read_roster(Path("roster.csv")), Naming(), {"a": day})
    assert (filing.patient.id, filing.date, notices) == ("P1", day, [])


def test_a_time_or_a_cameras_count_is_no_long_id():
    files = ["a_20270102_091500.jpg", "270102_091500.jpg", "IMG_100234.jpg"]
    assert outcomes(files, "patient_id\n091500\n100234\n20270102") == [None] * 3


def test_namesakes_are_ranked_by_day_and_birth_date():
    roster = "id,name,dob,date\nA,王芳,,2027-01-01\nB,王芳,1990-01-01,2027-01-02\nC,王芳,1980-03-04,2027-01-02\n"
    (filing,), notices = filed(["2027-01-02/王芳_19800304.jpg"], roster)
    assert filing.suggestions == ("C", "B", "A") and notices[0] == "name_alone"


@pytest.mark.parametrize("reset", [datetime.date(2000, 1, 1), datetime.date(2015, 1, 9), datetime.date(2024, 6, 1)])
def test_a_camera_whose_clock_was_reset(reset):
    photos = [PhotoFile(f"{day}/P001.jpg", day, FILE_TIME, reset) for day in ("2026-12-01", "2027-01-02")]
    filings, notices = filed(photos, "patient_id\nP001")
    assert [str(filing.date) for filing in filings] == ["2026-12-01", "2027-01-02"] and notices == ["clock_reset"] * 2


@pytest.mark.parametrize(
    ("file", "date"),
    [
        ("P001_20150304.jpg", FILE_TIME),
        ("P002_2010-05-06.jpg", FILE_TIME),
        ("P002_李明_20100506/a.jpg", FILE_TIME),
        ("P002_出生2025-05-06.jpg", FILE_TIME),
        ("2027-01-02/P002_20240506.jpg", DATE),
        ("P001_20270102_20150304.jpg", DATE),
        ("P002_2025-05-06.jpg", datetime.date(2025, 5, 6)),
        ("2010-05-06/P002.jpg", datetime.date(2010, 5, 6)),
    ],
)
def test_a_birth_date_is_not_the_visits(file, date):
    (filing,), _ = filed([file], PEOPLE)
    assert filing.patient and filing.date == date


def test_a_merged_date_saved_as_csv_still_guards_the_image_column():
    roster = "patient_id,image,visit_date\nP1,IMG_1.jpg,2027-01-01\nP2,IMG_2.jpg,\n"
    assert outcomes(["2027-01-02/IMG_2.jpg"], roster) == ["other_day"]


def test_only_a_declared_roster_gives_hospital_ids():
    def known(**naming):
        return [
            filing.hospital_id for filing in filed(["P001.jpg", "W1.jpg"], PEOPLE, patient_from="name", **naming)[0]
        ]

    assert (known(), known(hospital_ids=True)) == ([False, False], [True, False])


@settings(max_examples=400)
@given(st.data())
def test_no_photo_is_filed_under_a_patient_whom_some_evidence_contradicts(data):
    def pick(*choices):
        return data.draw(st.sampled_from(choices))

    series = pick("{}", "P00{}", "000048291{}", "100{}", "MZ-27-0{}")
    names = data.draw(st.permutations(["王芳", "李明", "王芳芳", "欧阳静", "Ann Lee"]))[:4]
    people = [(series.format(number), name, f"2027-01-0{pick(1, 2)}") for number, name in enumerate(names, 1)]
    owner, bearer = pick(*people), pick(*people)
    shown = {"id": owner[0], "name": bearer[1], "day": f"2027-01-0{pick(1, 2)}", "shot": pick(1, 2, 3)}
    layout = pick("", "{day}/", "DCIM/", "上午/") + pick(
        *("{id}", "{id}/{shot}", "{id}_{name}", "{id} {name} 舌面 ({shot})", "{name}/{id}_{shot}", "{id}/{name}"),
        *("{name}", "{name}/{shot}", "{name}_{shot}", "{name}/{day}/{shot}", "{id}_{name}_{day}", "IMG_000{shot}"),
    )
    file, claimant = layout.format(**shown) + ".jpg", pick(None, *people)
    rows = [",".join([*person, file if person is claimant else ""]) for person in people]
    (filing,), _ = filed([file], "\n".join(["patient_id,name,visit_date,image", *rows]))
    if filing.patient:
        (person,) = [row for row in people if row[0] == filing.patient.id]
        assert "{id}" in layout or person is claimant
        assert "{name}" not in layout or person is bearer
        assert "{day}" not in layout or person[2] == shown["day"]
        # A short number inside a longer name may count anything.
        assert (
            "{id}" not in layout or person is owner or (len(owner[0]) < 6 and owner[0].isdigit() and person is claimant)
        )
    elif "{id}" in layout and series.startswith(("P", "0")) and owner is bearer and claimant in (None, owner):
        assert filing.conflict.name == "other_day"
