"""The station in a real browser: keys, mouse, touch, and pages that keep themselves current."""

import datetime
import json

import cv2
import numpy as np
import pytest
from playwright.sync_api import expect

from tonguereport.clinic import browsing
from web.desk import DAY, LIU, PASSWORD, WANG, ZHAO, archive_photo, jpeg, key_of, page_of

expect.set_options(timeout=20_000)


@pytest.fixture
def open_as(browser, url):
    """Pages must end with no script error, no breach of the content policy, and no request to any other place."""
    contexts, faults = [], []

    def open_as(login, path, **device):
        contexts.append(browser.new_context(base_url=url, **{"viewport": {"width": 1300, "height": 850}} | device))
        page = contexts[-1].new_page()
        page.on("pageerror", faults.append)
        page.on("console", lambda message: "Content Security" in message.text and faults.append(message.text))
        page.on("request", lambda request: request.url.startswith((url, "data:")) or faults.append(request.url))
        page.goto(path)
        page.fill("[name=login]", login)
        page.fill("[name=password]", PASSWORD)
        page.press("[name=password]", "Enter")
        page.wait_for_url(f"**{path}")
        return page

    yield open_as
    for context in contexts:
        context.close()
    assert faults == []


def row_of(clinic, patient=WANG):
    return browsing.row(clinic, key_of(patient), "test")


def marks_on(page):
    return json.loads(page.locator("[name^=marks]").first.input_value())


def centre(locator):
    box = locator.bounding_box()
    return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2


def drag(page, start, right, down):
    page.mouse.move(*start)
    page.mouse.down()
    page.mouse.move(start[0] + right, start[1] + down, steps=3)
    page.mouse.up()


def test_one_key_signs_one_visit_however_long_it_is_held(open_as, clinic):
    page = open_as("li", page_of(WANG))
    expect(page.locator("#sign")).to_be_enabled()
    page.keyboard.down("Enter")
    expect(page.locator(".toast")).to_contain_text("Signed: 王芳")
    expect(page.locator("#sign")).to_be_enabled()
    for _ in range(3):
        page.keyboard.down("Enter")
    page.keyboard.up("Enter")
    page.keyboard.type("00770\n")  # As a barcode reader does.
    assert page.locator("#reading").get_attribute("aria-busy") is None
    assert [row.key for row in browsing.worklist(clinic, DAY, "test") if row.signature] == [key_of(WANG)]


def test_nothing_is_signed_until_every_picture_has_loaded(open_as, clinic):
    page, held = open_as("li", "/account"), []
    page.route("**/picture.jpg", lambda route: route.continue_() if held else held.append(route))
    page.goto(page_of(ZHAO), wait_until="domcontentloaded")
    page.wait_for_timeout(900)
    page.keyboard.press("Enter")
    expect(page.locator("#sign")).to_be_disabled()
    held[0].continue_()
    expect(page.locator("#sign")).to_be_enabled()
    assert row_of(clinic, ZHAO).state == "preliminary"


def test_keys_do_not_fire_while_someone_types(open_as, clinic):
    page = open_as("li", page_of(WANG))
    expect(page.locator("#sign")).to_be_enabled()
    before, keyboard = marks_on(page), page.context.new_cdp_session(page)
    # An input method reports its keys so, even where no field has the focus.
    for key in ("1", "Enter"):
        keyboard.send("Input.dispatchKeyEvent", {"type": "rawKeyDown", "key": key, "windowsVirtualKeyCode": 229})
        keyboard.send("Input.dispatchKeyEvent", {"type": "keyUp", "key": key})
    page.keyboard.press("n")
    page.keyboard.type("a1 zh\n", delay=60)
    keyboard.send("Input.imeSetComposition", {"text": "chi hen", "selectionStart": 7, "selectionEnd": 7})
    keyboard.send("Input.insertText", {"text": "齿痕"})
    expect(page.locator("#saved")).to_have_text("Draft saved")
    page.reload()
    expect(page.locator("textarea")).to_have_value("a1 zh\n齿痕")
    assert marks_on(page) == before and row_of(clinic).state == "preliminary"


def test_marks_are_edited_by_mouse_and_keyboard_in_the_photos_pixels(open_as, clinic):
    page = open_as("li", page_of(WANG))
    picture = page.locator("[data-photo] .picture")
    scale, (first, second, _) = 720 / picture.bounding_box()["width"], marks_on(page)
    page.get_by_label("Strike mark 3").click()
    page.mouse.click(*centre(picture))
    x, y, width, height = marks_on(page)[2]
    assert (x + width / 2, y + height / 2) == pytest.approx((360, 400), abs=3)

    drag(page, centre(page.locator("[data-photo] [data-index='0'] .box")), 30, 0)
    drag(page, centre(page.locator(".selected [data-corner='3'] .dot")), 20, 20)
    grown = [first[0] + 30 * scale, first[1], first[2] + 20 * scale, first[3] + 20 * scale]
    assert marks_on(page)[0] == pytest.approx(grown, abs=3)
    for key in ("s", "ArrowDown", "Shift+ArrowRight", "Delete", "z", "3"):
        page.keyboard.press(key, delay=60)
    edited = marks_on(page)
    assert edited[1][1] > second[1] and edited[1][2] > second[2]

    page.keyboard.press("1", delay=60)
    assert marks_on(page) == []
    page.keyboard.press("3", delay=200)
    page.get_by_role("button", name="Heat map").click()
    expect(page.locator("#sign")).to_be_enabled()
    page.keyboard.press("Enter")
    expect(page.locator(".toast")).to_contain_text("Signed")
    assert [list(box) for box in row_of(clinic).visit.captures[0].marks] == edited
    assert row_of(clinic).verdict.grade == "severe"


@pytest.mark.parametrize("size", [(820, 1180), (1180, 820)])
def test_a_tablet_works_by_touch_either_way_up(open_as, clinic, size):
    viewport = dict(zip(("width", "height"), size, strict=True))
    page = open_as("li", page_of(WANG), viewport=viewport, has_touch=True, is_mobile=True)
    x, y = centre(page.locator("[data-photo] .picture"))
    page.touchscreen.tap(x, y)
    assert len(marks_on(page)) == 4
    page.touchscreen.tap(*centre(page.locator(".selected .strike .dot")))
    screen = page.context.new_cdp_session(page)
    for kind, apart in (("touchStart", 20), ("touchMove", 50), ("touchMove", 90), ("touchEnd", 0)):
        fingers = [{"x": x + side * apart, "y": y} for side in (-1, 1) if apart]
        screen.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": fingers})
    expect(page.locator("[data-photo] svg")).to_have_class("zoomed")
    assert len(marks_on(page)) == 3
    for term in ("pale", "crimson", "peeled"):
        page.get_by_label(term, exact=True).tap()
    for always in ("h1", "#sign"):
        expect(page.locator(always)).to_be_in_viewport(ratio=1)
    page.tap("#sign")
    expect(page.locator(".toast")).to_contain_text("Signed")
    assert row_of(clinic).signature.observations.colour == "crimson"


def test_two_physicians_at_once_in_shanghai(in_shanghai, open_as, clinic):
    li, chen = (open_as(login, page_of(WANG), timezone_id="Asia/Shanghai") for login in ("li", "chen"))
    li.fill("textarea", "Li's view")
    chen.fill("textarea", "Chen's view")
    chen.click("#sign")
    expect(li.locator("#changed")).to_contain_text("has changed")
    li.click("#sign")
    local = row_of(clinic).signature.at.astimezone(datetime.timezone(datetime.timedelta(hours=8)))
    versions = li.locator("#versions section")
    expect(versions).to_contain_text([f"Signed by Dr Chen, {local:%Y-%m-%d %H:%M} UTC+08:00", "Li's view"])
    li.fill("[name=reason]", "Seen in person")
    li.click("#sign")
    expect(li.locator(".toast")).to_contain_text("Signed")
    assert (row_of(clinic).state, row_of(clinic).signature.note) == ("amended", "Li's view")


def test_an_open_worklist_updates_but_not_under_an_open_menu(open_as, clinic):
    page = open_as("amy", f"/?date={DAY}")
    row = page.locator(f"#visit-{key_of(LIU)}")
    row.locator("summary").click()
    archive_photo(clinic, 40, LIU)
    page.wait_for_timeout(1200)
    expect(row.locator(".menu")).to_have_attribute("open", "")
    page.keyboard.press("Escape")
    expect(row).to_contain_text("2 photos")
    page.locator(".suggestion").first.click()
    expect(page.locator(".toast")).to_contain_text("王芳 P002")


def test_a_phone_takes_photos_until_one_is_good_while_the_desk_watches(open_as, browser, url):
    desk = open_as("amy", f"{page_of(LIU)}/add-photo")
    code = cv2.imdecode(np.frombuffer(desk.locator(".qr").screenshot(), np.uint8), cv2.IMREAD_GRAYSCALE)
    scanned = cv2.QRCodeDetectorAruco().detectAndDecode(code)[0]
    assert scanned == url + desk.get_attribute("#phone-page", "href")
    with browser.new_context(viewport={"width": 360, "height": 640}, is_mobile=True, locale="zh-CN") as device:
        phone = device.new_page()
        phone.goto(scanned)
        for content, verdict in ((b"junk", "文件已损坏"), (jpeg(41, "closed"), "请重新拍摄"), (jpeg(42), "照片合格")):
            phone.set_input_files("[name=photo]", {"name": "image.jpg", "mimeType": "image/jpeg", "buffer": content})
            expect(phone.locator(".verdict")).to_contain_text(verdict)
            expect(phone.locator(".shutter")).to_be_in_viewport(ratio=1)
    expect(desk.locator(".visit")).to_contain_text("3 photos")
