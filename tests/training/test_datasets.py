from dataclasses import replace
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from support import put_photo
from tonguereport.common.errors import InputError
from tonguereport.training.data.dataset import read_examples
from tonguereport.training.data.example import Example
from tonguereport.training.data.splits import cross_validation, divide


def from_table(text, encoding="utf-8"):
    put_photo("a.jpg"), put_photo("b.jpg", "severe")
    Path("labels.csv").write_text(text, encoding=encoding)
    return read_examples(Path("labels.csv"))


@pytest.mark.parametrize(
    ("rows", "fault"),
    [
        ("a.jpg,", "row 2: the label is empty"),
        *(
            (f"a.jpg,{label}", "is unknown. Write 1 or 0")
            for label in ("maybe", "-1", "no?", "0?", "齿痕(-)", "-", "NA")
        ),
        ("gone.jpg,有", "gone.jpg: The file cannot be opened"),
        ("cut.jpg,有", "cut.jpg: .*damaged"),
        ("a.jpg,yes\ncopy.jpg,无", "same photo, but differ in label"),
        ("a.jpg,yes\nsent.jpg,no", "same photo, but differ in label"),
    ],
)
def test_faulty_labels_are_named(rows, fault):
    Path("cut.jpg").write_bytes(put_photo("copy.jpg").read_bytes()[:20_000])
    Image.open("copy.jpg").reduce(2).save("sent.jpg", quality=60)
    with pytest.raises(InputError, match=fault):
        from_table(f"image,label\n{rows}\n")


@pytest.mark.parametrize(
    ("no", "yes"), [("0.0", "1.0"), ("No.", "YES"), ("无", "有"), ("０", "１"), ("non-tooth-marked", "Tooth marked")]
)
def test_labels_as_people_write_them(no, yes):
    assert [one.label for one in from_table(f"image,label\na.jpg,{no}\nb.jpg,{yes}\n")] == [False, True]


@pytest.mark.parametrize("encoding", ["gbk", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize(("no", "yes"), ["无有", "否是", ("阴性", "阳性")])
def test_a_long_column_of_two_chinese_words(no, yes, encoding):
    examples = from_table("image,label\n" + f"a.jpg,{no}\nb.jpg,{yes}\n" * 6, encoding)
    assert [one.label for one in examples] == [False, True]


def test_unclear_photos_and_undersides_have_no_label():
    examples = from_table("image,label,chance,tongue\na.jpg,,0.3,\nb.jpg,,,舌底\n")
    assert [(one.label, one.chance, one.view) for one in examples] == [(None, 0.3, "top"), (None, None, "underside")]
    with pytest.raises(InputError, match="not between 0 and 1"):
        from_table("image,label,chance\na.jpg,,30\n")


def test_placeholders_are_empty_cells():
    examples = from_table("image,label,grade,marks,patient_id,split\na.jpg,0,无,NaN,-,NA\nb.jpg,1,NA,NA,N/A,-\n")
    assert [(one.grade, one.marks, one.patient_id, one.split) for one in examples] == [
        ("none", None, None, None),
        (None, None, None, None),
    ]


@pytest.mark.parametrize(
    ("folders", "label", "split"),
    [
        ("1/unmarked", False, None),
        ("marked/0", True, None),
        ("0", False, None),
        ("01_齿痕舌", True, None),
        ("测试集/无齿痕", False, "test"),
        ("Validation/1", True, "val"),
    ],
)
def test_class_folders(folders, label, split):
    put_photo(f"set/{folders}/a.jpg")
    assert [(one.label, one.split) for one in read_examples(Path("set"))] == [(label, split)]


@pytest.mark.parametrize(
    ("folders", "fault"),
    [("marked/no", "contradict"), ("1/0", "contradict"), ("-1", "not in a"), ("齿痕-", "not in a")],
)
def test_unclear_class_folders_are_named(folders, fault):
    put_photo(f"set/{folders}/a.jpg")
    with pytest.raises(InputError, match=fault):
        read_examples(Path("set"))


def test_a_resized_copy_counts_once_but_a_second_shot_counts():
    Image.open(put_photo("set/marked/a.jpg")).resize((450, 500)).save("set/marked/b.png")
    put_photo("set/marked/c.jpg", moved=4)
    assert [one.path.name for one in read_examples(Path("set"))] == ["a.jpg", "c.jpg"]


def made_up(count, patients, path="{shot}.jpg", ids=()):
    """Photo n is of patient n % patients, and its hash is n."""
    return [
        Example(
            Path("marked" if n % 2 else "unmarked", path.format(patient=n % patients, shot=n, day=1 + n // patients)),
            f"{n:012}",
            label=bool(n % 2),
            patient_id=ids[n // patients].format(n % patients) if ids else None,
        )
        for n in range(count)
    ]


def patients_in(parts, patients):
    return [{int(one.sha256) % patients for one in part} for part in vars(parts).values()]


@pytest.mark.parametrize(
    "naming",
    [
        {"ids": ("P{}", "p{}", "P{:03}")},
        {"path": "P{patient}/{day}.jpg"},
        {"path": "{patient}_{day}.jpg"},
        {"path": "2026-12-0{day}/IMG_{patient:03}_front.jpg"},
        {"path": "2026120{day}_P{patient}.jpg"},
    ],
)
@given(seed=st.integers(0, 9))
def test_no_patient_stands_on_both_sides(naming, seed):
    examples = made_up(75, 25, **naming)
    for parts in (divide(examples, seed), *cross_validation(examples, 2, seed)):
        assert all(patients := patients_in(parts, 25)) and sum(map(len, patients)) == 25


@given(st.integers(0, 9))
def test_an_unclear_photo_is_only_learnt_from_and_only_with_its_patient(seed):
    examples = made_up(120, 60, ids=("P{}", "P{}"))
    parts = divide([*examples[:60], *(replace(one, label=None, chance=0.5) for one in examples[60:])], seed)
    assert sum(map(len, patients_in(parts, 60))) == 60
    assert all(one.chance is None for one in parts.calibration + parts.test)
    assert sum(one.label is None for one in parts.fitting) == len(parts.fitting) / 2


def test_a_given_split_may_not_share_a_patient():
    examples = made_up(60, 30, ids=("P{}", "P{}"))
    with pytest.raises(InputError, match="both in the train split and outside it: P7"):
        divide([*examples, replace(examples[0], patient_id="p007", split="val")], 0)


def test_a_single_class_is_named():
    with pytest.raises(InputError, match="unmarked photos of at least 10 patients, and has 0"):
        divide([one for one in made_up(40, 40) if one.label], 0)


@given(st.integers(0, 9))
def test_a_parents_patients_are_neither_measured_nor_calibrated_on(seed):
    examples = made_up(200, 100, ids=("P{}", "P{}"))
    seen = [one.sha256 for one in examples[:50]]
    fitting, calibration, test = patients_in(divide(examples, seed, seen), 100)
    assert min(calibration | test) >= 50 and min(map(len, (calibration, test))) >= 10 and max(fitting) >= 50
    assert all(min(patients_in(parts, 100)[2]) >= 50 for parts in cross_validation(examples, 2, seed, seen))
    assert divide(examples, seed, [one.sha256 for one in examples]).test == []
