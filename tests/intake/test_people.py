import pytest

from tonguereport.common.people import differ
from tonguereport.records import Patient


@pytest.mark.parametrize(
    ("first", "second", "expected"),
    [
        ("王芳", "王 芳", False),
        ("王小东", "WANG XIAO DONG", False),
        ("王小东", "Xiaodong Wang", False),
        ("García, José", "Jose Garcia", False),
        ("曾丽", "ZENG LI", False),
        ("王芳", None, False),
        ("王芳", "王方", True),
        ("王芳", "芳王", True),
        ("王芳", "LI MING", True),
        ("Ann Lee", "Anna Lee", True),
    ],
)
def test_whether_two_names_are_two_people(first, second, expected):
    assert (
        differ(Patient("1", first), Patient("1", second))
        == differ(Patient("1", second), Patient("1", first))
        == expected
    )


def test_a_code_for_a_sex_contradicts_only_another_code():
    pairs = ("male", "female"), ("1", "2"), ("2", "female")
    assert [differ(Patient("1", sex=first), Patient("1", sex=other)) for first, other in pairs] == [True, True, False]
