"""Drafting, signing and amending, with two physicians at work."""

from dataclasses import replace

import hypothesis
import pytest
from hypothesis import strategies as st

from support import pdf_pages
from tonguereport.archive import changes
from tonguereport.clinic import accounts, browsing, drafts, filing
from tonguereport.records import Observations
from web.desk import DAY, JOSE, LIU, OTHER_WANG, WANG, ZHAO, User, archive_photo, key_of, page_of, photo_of


@pytest.fixture
def chen(app):
    return User(app, "chen")


def row_of(clinic, patient):
    return browsing.row(clinic, key_of(patient), "test")


def test_what_is_entered_is_signed_under_the_accounts_name_and_printed(li, clinic):
    entered = {
        "conclusion": "severe",
        "marks": "[[200,300,40,50]]",
        "note": "Review in two weeks",
        "physician": "Forged",
    }
    li.sign(WANG, **entered, colour="pale", shape=["enlarged", "fissured"], coating="greasy")
    row = row_of(clinic, WANG)
    assert (row.state, row.signature.physician, row.verdict.grade) == ("final", "李医生", "severe")
    assert row.signature.observations == Observations("pale", ("enlarged", "fissured"), None, ("greasy",))
    assert row.visit.captures[0].marks == ((200, 300, 40, 50),)
    printed = " ".join(pdf_pages(li.client.get(f"{page_of(WANG)}/report.pdf").data))
    assert all(words in printed for words in ("李医生", "Review in two weeks", "fissured", "greasy"))
    assert "Your draft" not in li.open("/").text


def test_signing_leads_through_ones_own_patients_and_back_to_the_list(li):
    li.open(f"/?date={DAY}&physician=李医生")
    page = li.sign(JOSE)
    assert page.path == page_of(WANG) and f"Signed: {JOSE.name}" in page.text
    assert li.send(page).path == "/"


def test_a_note_alone_is_a_private_draft_and_no_conclusion(app, li, chen, clinic):
    li.send(li.open(page_of(WANG)), "draft", note="half a thought")
    assert "half a thought" in User(app, "li").open(page_of(WANG)).text
    assert "half a thought" not in chen.open(page_of(WANG)).text
    assert row_of(clinic, WANG).verdict.conclusion is None


def test_a_stale_signature_shows_both_versions_and_changes_nothing(li, chen, clinic):
    opened = li.open(page_of(WANG))
    chen.sign(WANG, conclusion="severe", note="Chen's view")
    page = li.send(opened, note="Li's view")
    assert all(words in page.text for words in ("Nothing was signed", "Signed by Dr Chen", "Chen's view", "Li's view"))
    assert row_of(clinic, WANG).signature.note == "Chen's view"

    assert li.send(page).path == page_of(WANG) and row_of(clinic, WANG).state == "final"  # No reason was given.
    li.sign(WANG, reason="Seen in person")
    row = row_of(clinic, WANG)
    assert (row.state, row.signature.note, row.signature.reason) == ("amended", "Li's view", "Seen in person")
    assert len(browsing.versions(clinic, row.key, "test")) == 2


def test_a_draft_outlives_a_colleagues_signature(li, chen):
    li.send(li.open(page_of(WANG)), "draft", note="Li's view")
    chen.sign(WANG)
    assert "Your draft" in li.open("/").text
    assert {"versions"} <= set((page := li.open(page_of(WANG))).ids) and "Li's view" in page.text
    assert "Li's view" not in li.post(f"{page_of(WANG)}/discard").text


@pytest.mark.parametrize("action", ["draft", "sign"])
def test_two_windows_of_one_physician_do_not_overwrite_each_other(li, clinic, action):
    first, second = li.open(page_of(WANG)), li.open(page_of(WANG))
    li.send(first, "draft", note="from the desk")
    li.send(second, action, note="from the tablet")
    text = li.open(page_of(WANG)).text
    assert "from the desk" in text and "from the tablet" in text
    assert row_of(clinic, WANG).state == "preliminary"


def test_a_photo_that_came_meanwhile_is_not_signed_unseen(li, clinic):
    opened = li.open(page_of(WANG))
    archive_photo(clinic, 20, WANG)
    page = li.send(opened, conclusion="severe")
    assert row_of(clinic, WANG).state == "preliminary"
    fields = page.fields("/sign")
    assert [fields[f"conclusion-{photo}"] for photo in fields.getlist("photo")] == ["severe", "light"]


def test_a_photo_that_left_meanwhile_is_not_signed_and_the_note_is_shown(li, clinic):
    opened = li.open(page_of(WANG))
    filing.assign(clinic, photo_of(1), OTHER_WANG.id, "test")
    page = li.send(opened, note="my words")
    assert "moved to another patient" in page.text and "my words" in page.text
    assert row_of(clinic, OTHER_WANG).verdict.conclusion is None


def test_what_was_written_of_one_person_is_not_offered_for_another_with_that_id(li, clinic):
    opened = li.open(page_of(ZHAO))
    with clinic.store.transaction():
        for capture in row_of(clinic, ZHAO).visit.captures:
            changes.refile(clinic.store, capture, replace(capture.filing, patient=replace(ZHAO, name="孙七")))
    page = li.send(opened, conclusion="severe", marks="[[200,300,40,50]]", note="about Zhao", colour="pale")
    assert all(words in page.text for words in ("patient has changed", ZHAO.name, "孙七", "about Zhao"))
    li.send(page)
    signature = row_of(clinic, ZHAO).signature
    assert (signature.note, signature.observations) == ("", Observations())


def test_one_patients_form_does_not_sign_another(li, clinic):
    page = li.open(page_of(WANG))
    page.path = page_of(OTHER_WANG)
    li.send(page)
    assert {row_of(clinic, patient).state for patient in (WANG, OTHER_WANG)} == {"preliminary"}


@pytest.mark.parametrize(
    ("entered", "query"), [({"marks": "[]"}, "no mark is drawn"), ({"conclusion": "none"}, "leave them out")]
)
def test_a_conclusion_that_contradicts_its_marks_is_queried(li, clinic, entered, query):
    page = li.sign(WANG, **entered)
    assert query in page.text and row_of(clinic, WANG).state == "preliminary"
    li.send(page, insist="")
    assert row_of(clinic, WANG).state == "final" and row_of(clinic, WANG).visit.captures[0].marks == ()


@pytest.mark.parametrize(
    "entered",
    [
        {"marks": "[[1,2,3]]"},
        {"marks": "[[1e9,0,5,5]]"},
        {"marks": "[" * 5000},
        {"conclusion": "x"},
        {"colour": "green"},
    ],
)
def test_a_form_that_no_page_sends_is_refused(li, clinic, entered):
    assert li.sign(WANG, **entered).status == 400
    assert li.open(page_of(WANG)).status == 200 and row_of(clinic, WANG).state == "preliminary"


def test_each_photo_keeps_its_own_conclusion_and_opposite_ones_are_queried(li, clinic):
    assert "would say that they disagree" in li.sign(ZHAO).text
    li.sign(ZHAO, **{f"conclusion-{photo_of(7)}": "unassessable"})
    assert [capture.review.finding for capture in row_of(clinic, ZHAO).visit.captures] == [
        "tooth_marked",
        "unassessable",
    ]


def test_a_photo_without_a_finding_is_never_offered_as_unmarked(li):
    assert li.open(page_of(LIU)).fields("/sign")[f"conclusion-{photo_of(4)}"] == "unassessable"


def test_a_retake_that_is_asked_for_reaches_the_assistant(li, amy):
    li.post(f"{page_of(WANG)}/retake", note="Tongue is curled")
    page = amy.open(f"/?date={DAY}")
    assert key_of(WANG) in page.visits[:2] and "Tongue is curled" in page.text


@hypothesis.given(st.lists(st.tuples(st.integers(0, 2), st.booleans()), min_size=1, max_size=8))
@hypothesis.settings(max_examples=25)
def test_no_windows_last_save_is_lost_unless_someone_had_it_before_them(clinic, steps):
    account, key = accounts.find(clinic, "li"), key_of(WANG)
    drafts.discard(clinic, account, key)
    revisions, showing, owed = [0, 0, 0], [None, None, None], set()
    for number, (window, reloads) in enumerate(steps):
        if reloads and (kept := drafts.find(clinic, account, key)):
            revisions[window], showing[window] = kept.revision, kept.note
        saved = drafts.save(clinic, account, key, drafts.Draft("token", note=str(number), revision=revisions[window]))
        owed = owed - {showing[window]} | {saved.note}
        revisions[window], showing[window] = saved.revision, saved.note
        assert owed <= {saved.note, *(other.note for other in saved.displaced)}
