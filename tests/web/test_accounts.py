"""Accounts, in the browser and by `tonguereport users`."""

import pytest

from support import cli
from tonguereport.clinic import accounts, upkeep
from tonguereport.clinic.clinic import Clinic
from tonguereport.clinic.watching import Watch
from tonguereport.common.options import Options
from tonguereport.web.address import Address
from tonguereport.web.app import create_app
from tonguereport.web.context import Station
from web.desk import PASSWORD, WANG, User, page_of

NEW = {"password": "another secret", "again": "another secret"}


def test_the_first_administrator_comes_from_a_link_that_works_once(tmp_path):
    with Clinic(Options(archive="new")) as clinic:
        user = User(create_app(Station(Watch(clinic, tmp_path), Address.of("localhost", 80))))
        replaced, link = (f"/setup/{accounts.setup_token(clinic)}" for _ in range(2))
        assert user.open(replaced).status == 404
        assert "two new passwords differ" in user.post(link, login="boss", name="Boss", password="a" * 9, again="").text
        assert user.post(link, login="boss", name="Boss", **NEW).path == "/admin"
        assert user.post(link, login="second", name="Second", **NEW).status == 404
        assert [account.login for account in accounts.everyone(clinic)] == ["boss"]
        assert accounts.setup_token(clinic) is None


def test_neither_passwords_nor_tokens_are_stored(clinic):
    accounts.add(clinic, "test", "new", "New", "assistant", NEW["password"])
    token, stored = (
        accounts.sign_in(clinic, "new", NEW["password"]),
        (clinic.store.folder / "archive.sqlite").read_bytes(),
    )
    assert b"$argon2id$v=19$m=65536" in stored
    assert NEW["password"].encode() not in stored and token.encode() not in stored


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"login": "LI"}, "already is an account li"),
        ({"login": "two words"}, "no spaces"),
        ({"name": "dr  chen"}, "Another account has the name"),
        ({"name": " "}, "A name has 1 to"),
        ({"role": "king"}, "role must be one of"),
        ({"password": "short", "again": "short"}, "at least 8"),
    ],
)
def test_a_bad_account_is_refused_with_the_cause(root, clinic, fields, message):
    page = root.post("/admin/accounts", **{"login": "wu", "name": "吴医生", "role": "physician", **NEW} | fields)
    assert message in page.text and len(accounts.everyone(clinic)) == 4


def test_disabling_ends_the_session_for_good(app, root, li):
    root.post("/admin/account?login=li", name="李医生", role="physician")
    assert User(app, "li").landed.status == 401
    root.post("/admin/account?login=li", name="李医生", role="physician", enabled="on")
    assert li.open("/").path == "/sign-in"
    assert User(app, "li").landed.path == "/"


def test_the_last_administrator_stays(root):
    for fields in ({"role": "administrator"}, {"role": "physician", "enabled": "on"}):
        assert "only administrator" in root.post("/admin/account?login=root", name="Admin", **fields).text


def test_a_new_password_ends_the_other_sessions(app, li):
    elsewhere = User(app, "li")
    assert "current password is wrong" in li.post("/account/password", old="guess", **NEW).text
    assert "password is changed" in li.post("/account/password", old=PASSWORD, **NEW).text
    assert elsewhere.open("/").path == "/sign-in"
    assert User(app, "li", NEW["password"]).landed.path == "/"


def test_language_and_phrases_follow_the_account(app, li):
    li.post("/language", language="zh")
    li.post("/account/phrases", phrases="脾虚湿盛\r\n\r\n两周后复诊\r\n")
    page = User(app, "li").open(page_of(WANG))
    assert "AI 分析结果" in page.text and "脾虚湿盛" in page.text
    assert "脾虚湿盛" not in User(app, "chen").open(page_of(WANG)).text


def test_the_command_manages_accounts_beside_a_station(app, li):
    where = ("--archive", "archive")
    cli("users", "add", "Wu", "--name", "吴医生", "--role", "physician", *where, input="first secret\r\n")
    assert User(app, "wu", "first secret").landed.path == "/"
    cli("users", "password", "li", *where, input="forgotten no more\n")
    assert li.open("/").path == "/sign-in" and User(app, "li", "forgotten no more").landed.path == "/"
    cli("users", "change", "amy", "--role", "administrator", *where)
    cli("users", "disable", "root", *where)
    lines = [" ".join(line.split()) for line in cli("users", "list", *where).splitlines()]
    assert {"amy Administrator Amy", "root Administrator Admin (disabled)", "wu Physician 吴医生"} <= set(lines)
    assert "There is no account nobody" in cli("users", "enable", "nobody", *where, expect=1)


def test_a_backup_is_started_and_dated(root, watch):
    assert "never been backed up" in root.open("/admin").text
    root.post("/admin/backup")
    watch.backup.stop()
    assert "The last backup was made on" in root.open("/admin").text
    cli("archive", "verify", "--archive", *watch.backups.iterdir())


def test_the_log_says_who_did_what_until_an_erasure(root, li, clinic):
    li.sign(WANG)
    events = {(event.by, event.action) for event in upkeep.audit_log(clinic, WANG.id)}
    assert {("李医生", "viewed"), ("李医生", "signed")} <= events
    assert WANG.id in root.open("/admin/log").text
    li.send(li.open(f"{page_of(WANG)}?amend=1"), "draft", note="a private remark")
    upkeep.erase(clinic, "Admin", WANG.id)
    assert WANG.id not in root.open("/admin/log").text
    assert b"a private remark" not in (clinic.store.folder / "archive.sqlite").read_bytes()
