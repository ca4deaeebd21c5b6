import shutil
import time

import argon2
import pytest

from support import analyser
from tonguereport.clinic import accounts
from tonguereport.clinic.clinic import Clinic
from tonguereport.clinic.watching import Watch
from tonguereport.common.options import Options
from tonguereport.web import server
from tonguereport.web.address import Address
from tonguereport.web.app import create_app
from tonguereport.web.context import Station
from web import desk


@pytest.fixture(scope="session")
def filled_archive(tmp_path_factory):
    folder = tmp_path_factory.mktemp("station")
    with (
        Clinic(Options(archive=folder / "archive", out=folder / "out")) as clinic,
        pytest.MonkeyPatch.context() as patch,
    ):
        patch.setattr(accounts, "_HASHER", argon2.PasswordHasher(1, 8, 1))  # Tests sign in some hundred times.
        for login, (name, role) in desk.STAFF.items():
            accounts.add(clinic, "test", login, name, role, desk.PASSWORD)
        desk.fill(clinic)
    return folder / "archive"


@pytest.fixture
def settings():
    return {}


@pytest.fixture(scope="session")
def renderer():
    with Clinic(Options()) as clinic:
        yield clinic.renderer


@pytest.fixture
def clinic(filled_archive, renderer, tmp_path, settings, monkeypatch):
    monkeypatch.setattr(Clinic, "renderer", renderer)  # Starting a worker takes longer than most tests.
    monkeypatch.setattr(Clinic, "analyser", property(lambda self: analyser()))
    archive = shutil.copytree(filled_archive, tmp_path / "archive")
    with Clinic(Options(archive=archive, out=tmp_path / "reports", port=0, **settings)) as clinic:
        yield clinic


@pytest.fixture
def watch(clinic, tmp_path):
    (tmp_path / "photos").mkdir()
    watch = Watch(clinic, tmp_path / "photos")
    watch._warm = True  # Only a test that brings a photo loads the model.
    return watch


@pytest.fixture
def app(watch):
    app = create_app(Station(watch, Address.of("127.0.0.1", 80)))
    app.testing = True
    return app


@pytest.fixture
def li(app):
    return desk.User(app, "li")


@pytest.fixture
def amy(app):
    return desk.User(app, "amy")


@pytest.fixture
def root(app):
    return desk.User(app, "root")


@pytest.fixture
def url(watch):
    """Of a real server, on a free port of loopback."""
    with server.running(watch) as (station, _):
        yield station.address.url()


@pytest.fixture
def in_shanghai(monkeypatch):
    if not hasattr(time, "tzset"):
        pytest.skip("This system cannot change the time zone of one process")
    monkeypatch.setenv("TZ", "Asia/Shanghai")
    time.tzset()
    yield
    monkeypatch.undo()
    time.tzset()
