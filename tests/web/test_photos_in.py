"""Photos that come through the folder, an upload or a phone, with the real model."""

import datetime
import io
import threading
import time

import pytest

from support import put_photo
from tonguereport.clinic import accounts, browsing
from tonguereport.clinic.watching import Chore
from tonguereport.records import visit_key
from web.desk import LIU, WANG, Page, User, eventually, jpeg, key_of, page_of


@pytest.fixture
def phone_link(amy):
    return next(link for link in amy.open(f"{page_of(LIU)}/add-photo").links if link.startswith("/phone/"))


def test_the_folder_is_watched_and_its_loss_is_on_every_page(app, amy, watch):
    key = visit_key(datetime.date.today(), "N1")
    (watch.folder / "patients.csv").write_text("id,name\nN1,Newcomer\n")
    with watch.started():
        eventually(lambda: key in amy.open("/?state=no_photo").visits)
        before = amy.client.get("/pulse").json["revision"]
        put_photo(watch.folder / "N1.jpg", "severe", variant=30)
        eventually(lambda: key in amy.open("/?state=preliminary").visits)
        assert amy.client.get("/pulse").json["revision"] != before

        away = watch.folder.rename(watch.folder.with_name("unplugged"))
        eventually(lambda: amy.client.get("/pulse").json["trouble"])
        pages = [amy.open(path) for path in ("/", page_of(WANG), "/account", "/no-such-page")] + [User(app).open("/")]
        assert all("New photos are not being taken in" in page.text for page in pages)
        away.rename(watch.folder)
        watch.intake.wake()
        eventually(lambda: not amy.client.get("/pulse").json["trouble"])


def test_a_folder_that_hangs_is_reported_too(amy, watch, monkeypatch):
    answers = threading.Event()
    monkeypatch.setattr("tonguereport.clinic.arrivals.Inflow.take_in", lambda self: answers.wait(60) and watch.arrivals)
    monkeypatch.setattr("tonguereport.clinic.watching._SLOW_SECONDS", 0.3)
    with watch.started():
        eventually(lambda: "Either it does not answer" in amy.open("/").text)
        answers.set()
        eventually(lambda: not watch.trouble)


def test_no_fault_ends_a_chore():
    attempts = []
    chore = Chore(lambda: attempts.append(1) or 1 / (len(attempts) - 1))
    chore.start(0.01)
    assert "ZeroDivisionError" in eventually(lambda: chore.trouble).values["cause"]
    chore.wake()
    eventually(lambda: not chore.trouble)
    chore.stop()


def test_one_bad_upload_does_not_cost_the_others(amy, clinic):
    files = [(io.BytesIO(b"not a photo"), "notes.jpg"), (io.BytesIO(jpeg(31)), "../../x.jpg")]
    page = amy.post(f"/upload?key={key_of(WANG)}", photos=files)
    assert "notes.jpg" in page.text and "1 photo is in the archive" in page.text
    assert len(browsing.row(clinic, key_of(WANG), "test").visit.captures) == 2


def test_a_phone_is_told_at_once_whether_to_retake_and_sees_no_record(app, clinic, phone_link):
    phone = app.test_client()
    pages = [Page(phone.get(phone_link))]
    for kind, verdict in (("closed", "Please take it again"), ("severe", "The photo is good")):
        pages.append(Page(phone.post(phone_link, data={"photo": (io.BytesIO(jpeg(32, kind)), f"{WANG.id}.jpg")})))
        assert verdict in pages[-1].text
    assert not any(word in page.html for page in pages for word in (LIU.id, LIU.name, key_of(LIU), "ooth mark"))
    assert [len(browsing.row(clinic, key_of(patient), "test").visit.captures) for patient in (LIU, WANG)] == [3, 1]
    assert phone.get("/").status_code == 303

    taken = phone.post(phone_link, data={"photo": (io.BytesIO(jpeg(1)), "again.jpg")})
    assert taken.status_code >= 400 and WANG.id not in taken.text and WANG.name not in taken.text


def test_a_phones_code_lasts_five_minutes(app, phone_link, monkeypatch):
    start, statuses = time.time(), []
    for seconds in (280, 301):
        monkeypatch.setattr(time, "time", lambda seconds=seconds: start + seconds)
        statuses.append(app.test_client().get(phone_link).status_code)
    assert statuses == [200, 404]


def test_a_phones_code_is_no_session_and_ends_with_its_account(app, clinic, phone_link):
    assert accounts.signed_in(clinic, phone_link.removeprefix("/phone/")) is None
    accounts.change(clinic, "test", "amy", enabled=False)
    assert app.test_client().get(phone_link).status_code == 404


@pytest.mark.parametrize(
    ("choice", "name", "state"), [({"keep": ""}, "Ann", "final"), ({"patient": "N1"}, "Bob", "preliminary")]
)
def test_a_person_settles_a_roster_that_changed_under_a_signed_report(li, watch, clinic, choice, name, state):
    key, roster = visit_key(datetime.date.today(), "N1"), watch.folder / "patients.csv"
    roster.write_text("id,name\nN1,Ann\n")
    put_photo(watch.folder / "N1.jpg", "severe", variant=33)
    with watch.started():
        eventually(lambda: key in li.open("/?state=preliminary").visits)
        li.send(li.open(f"/visits/{key}"), insist="")
        roster.write_text("id,name\nN1,Bob\n")
        eventually(lambda: "Patient in doubt" in li.open("/").text)
        photo = li.open(f"/visits/{key}/filing").fields("/filing")["photo"]
        assert "Patient in doubt" not in li.post(f"/visits/{key}/filing", photo=photo, **choice).text
    row = browsing.row(clinic, key, "test")
    assert (row.patient.name, row.state) == (name, state)
