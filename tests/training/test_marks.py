"""The places of marks, as tables and labelling tools give them."""

import json
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from support import put_photo
from tonguereport.common.errors import InputError
from tonguereport.training.data.dataset import read_examples
from tonguereport.training.data.example import Mark
from tonguereport.training.data.marks import Drawing

MARK = Mark(180, 400, 72)


def places(*sources, **options):
    return {one.path.name: (one.label, one.places) for one in read_examples(*map(Path, sources), **options)}


def with_table(marks, labels="a.jpg,1\nb.jpg,0"):
    put_photo("set/a.jpg", "severe"), put_photo("set/b.jpg")
    Path("set/labels.csv").write_text(f"image,label\n{labels}\n")
    Path("set/marks.csv").write_text(marks, encoding="utf-8")
    return places("set")


def put_coco(path, names=("a.jpg", "b.jpg"), classes=("tongue", "tooth_mark"), scale=1, size=(720, 800)):
    """The first image has a mark, and each has a box of the first class."""
    images = [{"id": n, "file_name": name, "width": size[0], "height": size[1]} for n, name in enumerate(names)]
    boxes = [{"image_id": n, "category_id": 0, "bbox": [100, 100, 200, 250]} for n in range(len(names))]
    boxes.append({"image_id": 0, "category_id": 1, "bbox": [scale * one for one in (160, 364, 40, 72)], "iscrowd": 0})
    categories = [{"id": n, "name": name, "supercategory": ""} for n, name in enumerate(classes)]
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text(json.dumps({"info": {}, "images": images, "annotations": boxes, "categories": categories}))


@pytest.mark.parametrize(
    "table",
    [
        "image,x,y,length\na.jpg,180,400,72",
        "image,x,y,length\n./a.jpg,0.25,0.5,0.1",
        "图片;X;Y;长度\na.jpg;0,25;0,5;0,1",
        "image,x,y,length\na.jpg,１８０,４００,７２．０",
        "image,x,y,width,height\na.jpg,160,364,40,72",
        "image,x,y,w,h\na.jpg,0.2,0.475,0.1,0.05",
    ],
)
def test_points_and_boxes_in_pixels_and_shares_give_the_same_mark(table):
    found = with_table(table)
    assert found["b.jpg"] == (False, ()) and found["a.jpg"][1] == (pytest.approx(MARK),)


@pytest.mark.parametrize(
    ("rows", "fault"),
    [
        ("b.jpg,180,400,72", "has marks, but is labelled as having none"),
        ("gone.jpg,180,400,72", "gone.jpg, which does not exist"),
        ("a.jpg,900,400,72", "outside its 720 x 800"),
        ("a.jpg,180,,72", "marks.csv, row 2: a mark needs x and y"),
        ("a.jpg,left,400,72", "not a number"),
        ("a.jpg,1.200,400,72", "thousands separator"),
        ('a.jpg,180,"1,200",72', "thousands separator"),
        ("a.jpg,inf,400,72", "not a number"),
        ("a.jpg,180,400,-1", "below zero"),
        ("a.jpg,180,400,72\na.jpg,0.2,0.5,0.1", "mixes pixels with shares"),
    ],
)
def test_faulty_marks_are_named(rows, fault):
    with pytest.raises(InputError, match=fault):
        with_table(f"image,x,y,length\n{rows}\n")


def test_one_table_of_marks_serves_several_sources():
    put_photo("first/marked/a.jpg", "severe"), put_photo("second/b.jpg", "light"), put_photo("other.jpg")
    Path("second/list.csv").write_text("image,label\nb.jpg,1\n")
    Path("marks.csv").write_text("image,x,y,certain\nfirst/marked/a.jpg,5,6,\nsecond\\b.jpg,7,8,no\nother.jpg,9,9,\n")
    examples = read_examples(Path("first"), Path("second/list.csv"), marks=[Path("marks.csv").resolve()])
    assert [(Path(one.source), one.places) for one in examples] == [
        (Path("first"), (Mark(5, 6, None),)),
        (Path("second/list.csv"), (Mark(7, 8, None, certain=False),)),
    ]
    Path("marks.csv").write_text("image,x,y\nother.jpg,9,9\n")
    with pytest.raises(InputError, match="names none of these photos"):
        places("first", marks=[Path("marks.csv")])


@pytest.mark.parametrize(
    ("file", "photos", "prefix", "split"),
    [
        ("annotations.json", "images", "images/", None),
        ("valid/_annotations.coco.json", "valid", "", "val"),
        ("annotations/instances_default.json", "images/default", "", None),
        ("annotations/instances_train2017.json", "train2017", "", "train"),
        ("test/annotations/test.json", "test/images", "", "test"),
        ("result.json", "images", "C:\\Users\\lab\\upload\\", None),
    ],
)
def test_coco_layouts(file, photos, prefix, split):
    put_photo(f"set/{photos}/a.jpg", "severe"), put_photo(f"set/{photos}/b.jpg")
    put_coco(f"set/{file}", (f"{prefix}a.jpg", f"{prefix}b.jpg"))
    assert places("set") == places(f"set/{file}") == {"a.jpg": (True, (MARK,)), "b.jpg": (False, ())}
    assert {one.split for one in read_examples(Path("set"))} == {split}


def test_namesakes_in_other_subsets_are_not_taken():
    put_photo("set/train2017/a.jpg", "severe"), put_photo("set/val2017/a.jpg")
    put_coco("set/annotations/instances_val2017.json", ["a.jpg"])
    assert [one.path.parent.name for one in read_examples(Path("set"))] == ["val2017"]
    Path("set/annotations/instances_val2017.json").rename("set/annotations/all.json")
    with pytest.raises(InputError, match="fits both"):
        places("set")


def test_the_class_of_marks_is_never_guessed():
    put_photo("a.jpg", "severe"), put_photo("b.jpg")
    put_coco("c.json", classes=("liewen", "TM"))
    with pytest.raises(InputError, match=r"needs --mark-class.*liewen, TM"):
        places("c.json")
    with pytest.raises(InputError, match="has no class 'dents'"):
        places("c.json", mark_class="dents")
    assert places("c.json", mark_class="tm") == {"a.jpg": (True, (MARK,)), "b.jpg": (False, ())}


def test_boxes_follow_a_resized_photo_and_refuse_a_turned_one():
    put_photo("a.jpg", "severe"), put_photo("b.jpg")
    put_coco("c.json", scale=2, size=(1440, 1600))
    assert places("c.json")["a.jpg"] == (True, (MARK,))
    put_coco("c.json", size=(800, 720))
    with pytest.raises(InputError, match="may have shown it turned"):
        places("c.json")


@pytest.mark.parametrize("content", ["", "[]", '{"images": []}', '{"info":' + "[" * 100_000], ids=range(4))
def test_other_json_is_refused(content):
    Path("c.json").write_text(content)
    with pytest.raises(InputError, match="not a COCO file"):
        places("c.json")


@given(st.floats(0, 1), st.floats(0, 1), st.integers(100, 5000), st.integers(100, 5000))
def test_shares_lie_on_a_photo_of_any_size(x, y, width, height):
    (mark,) = Drawing(Path(), [(x, y, 0.1, 0, True)], (1.0, 1.0)).on_photo(width, height)
    assert mark[:3] == pytest.approx((x * width, y * height, width / 10))
