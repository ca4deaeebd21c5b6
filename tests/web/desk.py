"""A small clinic to test the station on, and a user who works it through its forms."""

import datetime
import hashlib
import io
import time
from dataclasses import replace
from html.parser import HTMLParser

from PIL import Image
from werkzeug.datastructures import MultiDict

from support import made_up_capture, phantom
from tonguereport.archive import changes
from tonguereport.records import Patient, visit_key

DAY, EARLIER = datetime.date(2027, 1, 2), datetime.date(2026, 12, 1)
PASSWORD = "correct horse"
STAFF = {
    "li": ("李医生", "physician"),
    "chen": ("Dr Chen", "physician"),
    "amy": ("Amy", "assistant"),
    "root": ("Admin", "administrator"),
}
WANG = Patient("P001", "王芳", "female", datetime.date(1970, 3, 4), physician="李医生")
OTHER_WANG = Patient("P002", "王芳", "female", datetime.date(1991, 8, 9), physician="Dr Chen")
JOSE = Patient("A/7", "José <b>Ñúñez</b>", "male", physician="李医生")
LIU = Patient("P004", "刘洋", physician="李医生")
ZHAO = Patient("P005", "赵敏", physician="Dr Chen")


def key_of(patient, date=DAY):
    return visit_key(date, patient.id)


def page_of(patient, date=DAY):
    return f"/visits/{key_of(patient, date)}"


def jpeg(variant, kind="severe"):
    file = io.BytesIO()
    Image.fromarray(phantom(kind).pixels).save(file, "JPEG", quality=90, comment=str(variant))
    return file.getvalue()


def photo_of(variant):
    return hashlib.sha256(jpeg(variant)).hexdigest()


def archive_photo(clinic, variant, patient, probability=0.95, date=DAY, suggestions=()):
    """Put a photo with a chosen result in the archive, which spares loading the model."""
    capture = made_up_capture(probability, number=variant, patient=patient, date=date)
    photo, filing = replace(capture.photo, sha256=photo_of(variant)), replace(capture.filing, suggestions=suggestions)
    with clinic.store.transaction():
        changes.add_photo(clinic.store, replace(capture, photo=photo, filing=filing), jpeg(variant))


def fill(clinic):
    archive_photo(clinic, 0, WANG, date=EARLIER)
    archive_photo(clinic, 1, WANG)
    archive_photo(clinic, 2, OTHER_WANG, 0.05)
    archive_photo(clinic, 3, JOSE, 0.6)
    archive_photo(clinic, 4, LIU, None)
    archive_photo(clinic, 5, None, suggestions=(OTHER_WANG.id, WANG.id))
    archive_photo(clinic, 6, ZHAO)
    archive_photo(clinic, 7, ZHAO, 0.05)


def eventually(check):
    deadline = time.monotonic() + 90
    while not (result := check()):
        assert time.monotonic() < deadline
        time.sleep(0.05)
    return result


class Page(HTMLParser):
    """A page's text, its links, and what each of its forms would send as it stands."""

    def __init__(self, response):
        super().__init__()
        self.status, self.path, self.html = response.status_code, response.request.path, response.text
        self.forms, self.links, self.ids, self._words, self._area = [], [], [], [], None
        self.feed(self.html)
        self.text = " ".join("".join(self._words).split())

    def handle_starttag(self, tag, attributes):
        given = dict(attributes)
        self.ids += [given["id"]] if "id" in given else []
        if tag == "form":
            self.forms.append((given.get("action", ""), MultiDict()))
        elif tag == "a":
            self.links.append(given["href"])
        elif tag == "textarea":
            self._area = given["name"]
        elif tag == "input" and "name" in given and ("checked" in given or given["type"] not in ("radio", "checkbox")):
            self.forms[-1][1].add(given["name"], given.get("value", ""))

    def handle_data(self, text):
        if self._area:
            self.forms[-1][1].add(self._area, text)
        self._words.append(text)

    def handle_endtag(self, tag):
        self._area = None

    def fields(self, action):
        return next(fields for target, fields in self.forms if target.partition("?")[0].endswith(action))

    @property
    def visits(self):
        return [name.removeprefix("visit-") for name in self.ids if name.startswith("visit-")]


class User:
    def __init__(self, app, login=None, password=PASSWORD):
        self.client = app.test_client()
        self.landed = self.sign_in(login, password) if login else None

    def sign_in(self, login, password=PASSWORD, path="/sign-in"):
        return self.post(path, login=login, password=password)

    def open(self, path):
        return Page(self.client.get(path, follow_redirects=True))

    @property
    def csrf_token(self):
        return self.open("/account").forms[-1][1]["csrf_token"]

    def post(self, path, /, **fields):
        return Page(self.client.post(path, data={"csrf_token": self.csrf_token, **fields}, follow_redirects=True))

    def send(self, page, action="sign", **changes):
        """Send a visit's form as it was on `page`. `conclusion` and `marks` are for all of its photos."""
        fields = page.fields("/sign").to_dict(flat=False)
        for name in {"conclusion", "marks"} & set(changes):
            fields |= dict.fromkeys((f"{name}-{photo}" for photo in fields["photo"]), changes.pop(name))
        return Page(self.client.post(f"{page.path}/{action}", data=fields | changes, follow_redirects=True))

    def sign(self, patient, date=DAY, **changes):
        return self.send(self.open(f"{page_of(patient, date)}?amend=1"), **changes)
