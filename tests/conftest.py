import os
import shutil
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from support import EXAMPLE_DAY, cli, put_photo

settings.register_profile(
    "seeded", derandomize=True, deadline=None, max_examples=60, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def _own_folder(tmp_path, monkeypatch):
    """No test may meet the developer's own settings or archive."""
    monkeypatch.chdir(tmp_path)
    for name in ("TONGUEREPORT_ARCHIVE", "TONGUEREPORT_SETTINGS"):
        monkeypatch.delenv(name, raising=False)


@pytest.fixture
def day(tmp_path):
    return Path(shutil.copytree(EXAMPLE_DAY, tmp_path / "day"))


@pytest.fixture(scope="session")
def labelled(tmp_path_factory):
    folder = tmp_path_factory.mktemp("labelled")
    for number in range(12):
        put_photo(folder / f"有齿痕/{number}.jpg", "severe", moved=4 * number)
        put_photo(folder / f"unmarked/{number}.jpg", "clean", moved=4 * number)
    return folder


@pytest.fixture(scope="session")
def real_data():
    if not os.environ.get("TONGUEREPORT_DATA"):
        pytest.skip("TONGUEREPORT_DATA does not point at the real photos")
    return Path(os.environ["TONGUEREPORT_DATA"])


@pytest.fixture(scope="session")
def browser():
    from playwright.sync_api import sync_playwright

    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("Chromium is not installed")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def page(browser):
    """A page that must end with no script error, and with no request that leaves the disk."""
    with browser.new_context(offline=True, viewport={"width": 1300, "height": 900}) as context:
        page, faults = context.new_page(), []
        page.set_default_timeout(20_000)
        page.on("pageerror", faults.append)
        page.on(
            "request", lambda request: request.url.startswith(("file:", "data:", "blob:")) or faults.append(request.url)
        )
        yield page
        assert faults == []


@pytest.fixture
def quick(monkeypatch):
    from clinics import make_quick

    return make_quick(monkeypatch)


@pytest.fixture
def two_visits(quick):
    """An archive in which P1 came on two days, and P2 on the second."""
    from clinics import EARLIER, RUN, roster, shot

    shot("in/old.jpg", "marked", EARLIER)
    shot("in/new.jpg")
    shot("in/other.jpg", "marked")
    roster("P1,Wangfang,old.jpg", "P1,Wangfang,new.jpg", "P2,Liwei,other.jpg")
    cli(*RUN)


@pytest.fixture
def clinic(two_visits):
    from clinics import opened

    with opened() as clinic:
        yield clinic
