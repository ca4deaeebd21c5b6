"""Who gets in, and what every answer carries."""

import io
import time

import pytest
from flask import url_for

from tonguereport.clinic import accounts
from tonguereport.web import guards
from web.desk import DAY, PASSWORD, STAFF, WANG, User, key_of, page_of, photo_of

OPEN = {"static", "access.sign_in", "access.setup", "access.choose_language", "phone.camera", "phone.certificate"}
PHYSICIANS = {"review.save_draft", "review.discard", "review.sign", "review.ask_retake", "access.phrases"}
PHYSICIANS |= {"study.read", "study.record"}
ADMINISTRATORS = {"admin.overview", "admin.add_account", "admin.account", "admin.back_up", "admin.log", "study.samples"}
CLOSED_TO = {
    "assistant": PHYSICIANS | ADMINISTRATORS | {"study.agreement"},
    "physician": ADMINISTRATORS,
    "administrator": PHYSICIANS,
}


def every_request(app):
    """Each route and method, with arguments that name a real patient. Signing out comes last."""
    values = {"key": key_of(WANG), "photo": photo_of(1), "token": "made-up", "filename": "station.css"}
    query = {"id": WANG.id, "date": DAY, "login": "li", "q": WANG.id}
    with app.test_request_context():
        return [
            (rule.endpoint, method, url_for(rule.endpoint, **query, **{name: values[name] for name in rule.arguments}))
            for rule in sorted(app.url_map.iter_rules(), key=lambda rule: rule.endpoint == "access.sign_out")
            for method in sorted(rule.methods & {"GET", "POST"})
        ]


@pytest.mark.parametrize("login", [None, "amy", "li", "root"])
def test_every_route_in_each_role(app, watch, login):
    user = User(app, login)
    token, refused = user.csrf_token, set()
    for endpoint, method, path in every_request(app):
        answer = user.client.open(path, method=method, data={"csrf_token": token} if method == "POST" else None)
        assert answer.status_code < 500, path
        assert "default-src 'none'" in answer.headers["Content-Security-Policy"]
        assert endpoint == "static" or answer.headers["Cache-Control"] == "no-store"
        if answer.status_code == 403:
            refused.add(endpoint)
        if not login:
            assert WANG.name.encode() not in answer.data and not answer.data.startswith((b"%PDF", b"\xff\xd8"))
            assert endpoint in OPEN or answer.location.startswith("/sign-in"), path
    watch.backup.stop()
    assert refused == (CLOSED_TO[STAFF[login][1]] if login else set())


def test_no_form_works_without_its_token(app):
    users = [User(app, login) for login in ("li", "root")]
    for endpoint, method, path in every_request(app):
        if method == "POST" and endpoint != "phone.camera":
            answers = [user.client.post(path) for user in users]
            assert any("This page had expired" in answer.text for answer in answers), path


def test_a_route_that_names_no_roles_is_closed(app):
    app.add_url_rule("/forgotten", "forgotten", lambda: "secret")
    assert User(app, "root").open("/forgotten").status == 403


@pytest.mark.parametrize(
    ("host", "status"), [("localhost:8750", 200), ("[::1]:8750", 200), ("127.0.0.1", 200), ("clinic.invalid", 400)]
)
def test_only_the_stations_own_names_are_answered(app, host, status):
    assert app.test_client().get("/sign-in", headers={"Host": host}).status_code == status


def test_guessing_is_stopped_even_when_it_then_hits(app):
    guesser = User(app)
    assert [guesser.sign_in(login, "wrong").status for login in ("li", "LI", " li", "ｌｉ", "li")] == [401] * 5
    assert guesser.sign_in("li").status == 429
    assert User(app, "chen").landed.path == "/"


def test_trying_many_names_is_stopped(app, monkeypatch):
    monkeypatch.setattr(accounts, "sign_in", lambda *given: None)
    guesser = User(app)
    assert [guesser.sign_in(f"name{number}").status for number in range(21)] == [401] * 20 + [429]


def test_right_passwords_are_not_counted(app):
    assert {User(app, "li").landed.status for _ in range(7)} == {200}


@pytest.mark.parametrize("target", ["//clinic.invalid", "/\\clinic.invalid", "https://clinic.invalid", "/\t/x"])
def test_signing_in_leads_only_to_the_stations_pages(app, target):
    user = User(app)
    fields = {"csrf_token": user.csrf_token, "login": "li", "password": PASSWORD}
    assert user.client.post("/sign-in", query_string={"next": target}, data=fields).location == "/"


def test_signing_in_returns_to_the_page_that_was_wanted(app):
    user = User(app)
    assert user.sign_in("li", path=user.client.get(page_of(WANG)).location).path == page_of(WANG)


def test_a_session_ends_when_idle_though_its_page_keeps_polling(li, monkeypatch):
    start, statuses = time.time(), []
    for minutes in (30, 59, 62):
        monkeypatch.setattr(time, "time", lambda minutes=minutes: start + 60 * minutes)
        statuses.append(li.client.get("/pulse", headers={"X-Background": "1"}).status_code)
    assert statuses == [200, 200, 401]


def test_a_busy_session_ends_after_twelve_hours(li, monkeypatch):
    start, paths = time.time(), []
    for step in range(1, 16):
        monkeypatch.setattr(time, "time", lambda step=step: start + 50 * 60 * step)
        paths.append(li.open("/account").path)
    assert paths == ["/account"] * 14 + ["/sign-in"]


def test_a_copied_cookie_is_dead_after_signing_out(app, li):
    other = User(app)
    other.client.set_cookie("tonguereport", li.client.get_cookie("tonguereport").value)
    assert other.open("/").path == "/"
    li.post("/sign-out")
    assert other.open("/").path == "/sign-in"


def test_requests_have_size_limits(amy, monkeypatch):
    assert amy.post("/walk-in", name="x" * 300_000).status == 413
    assert amy.post("/upload", photos=[(io.BytesIO(b"x"), f"{number}.jpg") for number in range(60)]).status == 413
    monkeypatch.setattr(guards, "MOST_UPLOAD_BYTES", 1000)
    assert amy.post("/upload", photos=(io.BytesIO(bytes(2000)), "large.jpg")).status == 413


@pytest.mark.parametrize("text", ["", "\0", "9" * 30, "0001-01-01", "9999-12-31", "'\"<%_\\ 舌"])
def test_odd_values_in_any_field_get_an_answer(app, watch, text):
    names = "id q date first last state physician left photo token before patient login version key seen name born"
    odd = dict.fromkeys([*names.split(), "note", "size", "seed", "report", "phrases", "language", "role"], text)
    for user in (User(app, "li"), User(app, "root")):
        fields = odd | {"csrf_token": user.csrf_token}
        for endpoint, method, path in every_request(app):
            if endpoint not in ("access.sign_in", "admin.back_up"):
                answer = user.client.open(path.partition("?")[0], method=method, query_string=odd, data=fields)
                assert answer.status_code < 500, path
