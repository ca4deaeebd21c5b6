"""Two physicians at once in Firefox, outside UTC. Playwright cannot drive Debian's Firefox, so Marionette does."""

import datetime
import shutil

import pytest
from marionette_driver import Wait
from marionette_driver.errors import MarionetteException
from marionette_driver.keys import Keys
from marionette_driver.marionette import Marionette

from tonguereport.clinic import browsing
from web.desk import PASSWORD, WANG, key_of, page_of


@pytest.fixture
def firefox(in_shanghai, tmp_path):
    if not (program := shutil.which("firefox-esr") or shutil.which("firefox")):
        pytest.skip("Firefox is not installed")
    offline = {"network.dns.disabled": True, "network.proxy.type": 0, "gfx.webrender.all": False}
    browser = Marionette(port=0, app="fxdesktop", bin=program, headless=True, prefs=offline, workspace=str(tmp_path))
    try:
        browser.start_session()
        browser.timeout.implicit = 20
        yield browser
        browser.quit()
    finally:
        browser.cleanup()


def test_two_physicians_at_once(firefox, url, clinic):
    def find(selector):
        return firefox.find_element("css selector", selector)

    def wait_for(selector, words=""):
        Wait(firefox, 30, ignored_exceptions=MarionetteException).until(lambda _: words in find(selector).text)

    def press(*keys):
        sequence = firefox.actions.sequence("key", "keyboard")
        for key in keys:
            sequence.key_down(key).key_up(key).pause(200)
        sequence.perform()

    # Each of the station's two names has its own cookies.
    windows = {"li": firefox.current_window_handle, "chen": firefox.open("window")["handle"]}
    for login, address in (("li", url), ("chen", url.replace("127.0.0.1", "localhost"))):
        firefox.switch_to_window(windows[login])
        firefox.navigate(address + page_of(WANG))
        find("[name=login]").send_keys(login)
        find("[name=password]").send_keys(PASSWORD + Keys.ENTER)
        wait_for("#sign:enabled")
        press("n")
        find("textarea").send_keys(f"1 a from {login}")
        wait_for("#saved", "Draft saved")

    mouse = firefox.actions.sequence("pointer", "mouse", {"pointerType": "mouse"})
    mouse.pointer_move(0, 0, origin=find("[data-photo] svg")).pointer_down().pointer_move(40, 30, origin="pointer")
    mouse.pointer_up().perform()
    press(Keys.ESCAPE, "3", Keys.ENTER)
    wait_for(".toast", "Signed")
    row = browsing.row(clinic, key_of(WANG), "test")
    assert (row.signature.note, row.verdict.grade, len(row.visit.captures[0].marks)) == ("1 a from chen", "severe", 4)

    firefox.switch_to_window(windows["li"])
    wait_for("#changed p", "has changed")
    find("#sign").click()
    local = row.signature.at.astimezone(datetime.timezone(datetime.timedelta(hours=8)))
    for words in (f"Dr Chen, {local:%Y-%m-%d %H:%M} UTC+08:00", "from chen", "from li"):
        wait_for("#versions", words)
