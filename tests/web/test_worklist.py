"""The worklist, the search, a patient's page, and the assistant's filing."""

import datetime

import pytest

from support import pdf_pages
from tonguereport.clinic import browsing
from tonguereport.records import visit_key
from web.desk import DAY, EARLIER, JOSE, LIU, OTHER_WANG, WANG, ZHAO, archive_photo, key_of, page_of, photo_of

LIST = f"/?date={DAY}"
UNKNOWN = visit_key(DAY, None, photo_of(5))


def photos_of(clinic, patient, date=DAY):
    return [capture.photo.sha256 for capture in browsing.row(clinic, key_of(patient, date), "test").visit.captures]


def test_what_needs_someone_comes_first(amy):
    assert amy.open(LIST).visits[:2] == [key_of(LIU), UNKNOWN]
    assert key_of(WANG) not in amy.open(f"{LIST}&state=attention").visits


def test_the_list_filters_by_state_and_physician(li):
    li.sign(WANG)
    assert li.open(f"{LIST}&state=final").visits == [key_of(WANG)]
    assert set(li.open(f"{LIST}&physician=Dr Chen").visits) == {UNKNOWN, key_of(OTHER_WANG), key_of(ZHAO)}


def test_namesakes_are_told_apart_and_names_stay_text(amy):
    page = amy.open(LIST)
    assert page.text.count("Same name") == 2 and "P002Femaleborn 1991-08-09physician Dr Chen" in page.text
    assert JOSE.name in page.text and "<b>Ñ" not in page.html


@pytest.mark.parametrize(
    ("text", "found"),
    [("JOSE", [key_of(JOSE)]), ("a/7", [key_of(JOSE)]), ("p001", [key_of(WANG), key_of(WANG, EARLIER)]), ("%", [])],
)
def test_search_covers_all_days_and_ignores_case_and_accents(amy, text, found):
    assert amy.client.get("/search", query_string={"q": text}).status_code == 200
    assert amy.open(f"/search?q={text.replace('%', '%25')}").visits == found


@pytest.mark.parametrize(
    "path",
    ["/?date=yesterday", "/visits/nonsense", "/visits/2027-01-02-pzz", "/photos/0/heat.jpg", "/patient?id=nobody"],
)
def test_a_wrong_address_gets_a_message(amy, path):
    assert amy.open(path).status in (400, 404)


def test_a_patients_page_compares_any_two_visits(amy, clinic):
    between = datetime.date(2026, 12, 15)
    archive_photo(clinic, 21, WANG, date=between)

    def compared(query):
        html = amy.open(f"/patient?id={WANG.id}{query}").html
        return {variant for variant in (0, 21, 1) if f"{photo_of(variant)}/mouth.jpg" in html}

    assert compared("") == {21, 1}
    assert compared(f"&left={key_of(WANG, EARLIER)}&right={key_of(WANG, between)}") == {0, 21}
    assert amy.open("/patient?id=A/7").visits == [key_of(JOSE)]


def test_a_suggestion_is_confirmed_once(amy, li, clinic):
    amy.post(f"/visits/{UNKNOWN}/filing", photo=photo_of(5), patient=OTHER_WANG.id)
    assert li.post(f"/visits/{UNKNOWN}/filing", photo=photo_of(5), patient=WANG.id).status == 409
    assert photos_of(clinic, OTHER_WANG) == [photo_of(2), photo_of(5)]


def test_unassigning_a_signed_photo_warns_and_withdraws(amy, li, clinic):
    li.sign(WANG)
    assert "withdraws the report" in amy.open(f"{page_of(WANG)}/filing").text
    visits = amy.post(f"{page_of(WANG)}/filing", photo=photo_of(1)).visits
    assert key_of(WANG) not in visits and visit_key(DAY, None, photo_of(1)) in visits
    assert amy.client.get(f"{page_of(WANG)}/report.pdf").status_code == 404


def test_a_photo_moves_to_another_day(amy, clinic):
    amy.post(f"{page_of(WANG)}/filing", photo=photo_of(1), keep="", date=EARLIER)
    assert photos_of(clinic, WANG, EARLIER) == [photo_of(0), photo_of(1)]


def test_a_walk_in_gets_a_row_then_a_photo_then_the_real_id(amy, clinic):
    amy.post(f"/walk-in?date={DAY}", name="孙丽", sex="female", born="1988-02-03", physician="")
    (key,) = amy.open(f"{LIST}&state=no_photo").visits
    amy.post(f"/visits/{UNKNOWN}/filing", photo=photo_of(5), patient=browsing.row(clinic, key, "test").patient.id)
    assert "刘洋" in amy.open(f"/visits/{key}/merge?q=P004").text
    assert key not in amy.post(f"/visits/{key}/merge", patient=LIU.id).visits
    assert photos_of(clinic, LIU) == [photo_of(4), photo_of(5)]


def test_the_day_prints_as_one_pdf(amy):
    printed = " ".join(pdf_pages(amy.client.get(f"/reports.pdf?date={DAY}&physician=Dr Chen").data))
    assert OTHER_WANG.id in printed and ZHAO.id in printed and WANG.id not in printed


def test_a_row_that_one_user_has_seen_is_still_made_for_the_next(li, amy, clinic):
    li.send(li.open(page_of(WANG)), "draft", note="mine")
    assert all(words in li.open(LIST).text for words in ("Your draft", "Review"))
    page = amy.open(LIST)
    assert "Your draft" not in page.text and "Review" not in page.text
    assert amy.client.post(f"/visits/{UNKNOWN}/filing", data=page.fields("/filing")).status_code == 303
    amy.post("/language", language="zh")
    assert "To sign" not in amy.open(LIST).text
    archive_photo(clinic, 22, WANG, 0.05)
    assert li.open(LIST).text.count("Photos disagree") == 2
