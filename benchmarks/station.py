"""The station on a large archive: how long people wait, what `kill -9` loses, and whether memory grows.

usage: station.py speed|kills|memory PHOTOS [COUNT]

COUNT is the number of archived photos for `speed` (100,000), of kills (10), or of photos for `memory` (3,000).
The server is a process of its own on loopback. Runs on Linux and macOS.
"""

import datetime
import html
import http.client
import random
import re
import shutil
import subprocess
import sys
import tempfile
import time
import urllib.parse
import urllib.request
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil

from archive import COMMAND, fill
from tonguereport.clinic import accounts, browsing
from tonguereport.clinic.clinic import Clinic
from tonguereport.common.options import Options
from tonguereport.records import split_visit_key, visit_key

PEOPLE, DAY_PHOTOS, SAMPLES, LOAD_SECONDS, SECONDS_BETWEEN_PHOTOS = 10, 100, 20, 60, 5
PASSWORD, TODAY = "a benchmark's password", datetime.date.today()


class Person:
    """Asks for what a browser would, and times each answer."""

    def __init__(self, url, number):
        self.url, self.seconds = url, defaultdict(list)
        self._opener = urllib.request.build_opener(
            urllib.request.ProxyHandler({}), urllib.request.HTTPCookieProcessor()
        )
        self.ask(
            "sign-in",
            "/sign-in",
            self.form(self.ask("sign-in", "/sign-in")) | {"login": f"dr{number}", "password": PASSWORD},
        )

    def ask(self, kind, path, fields=None):
        start = time.perf_counter()
        with self._opener.open(self.url + path, fields and urllib.parse.urlencode(fields).encode(), 60) as answer:
            content = answer.read().decode("latin-1")
        self.seconds[kind].append(time.perf_counter() - start)
        return content

    @staticmethod
    def form(page):
        hidden = re.findall(r"""<input type="hidden" name="([^"]+)" value=(["'])(.*?)\2""", page)
        chosen = re.findall(r'<input type="radio" name="(conclusion[^"]+)" value="(\w+)"[^>]* checked', page)
        return {name: html.unescape(value) for name, _, value in hidden} | dict(chosen)

    def look_at(self, key):
        page = self.ask("visit", f"/visits/{key}?amend=1")
        for path in re.findall(r'data-href="([^"]+picture.jpg)"', page) + re.findall(r'"([^"]+mouth.jpg)"', page)[-1:]:
            self.ask("picture", path)
        return self.form(page)

    def sign(self, key, fields, note):
        """Signing answers with the next page."""
        assert "Signed: " in self.ask(
            "sign", f"/visits/{key}/sign", fields | {"note": note, "insist": "", "reason": "-"}
        )


class Site:
    def __init__(self, work, sources):
        self.work, self.sources, self.dropped = work, sources, 0
        (work / "photos").mkdir()

    def add_accounts(self):
        with Clinic(Options(archive=self.work / "archive")) as clinic:
            for number in range(PEOPLE):
                accounts.add(clinic, "benchmark", f"dr{number}", f"Dr {number}", "physician", PASSWORD)

    def drop_photo(self, day=TODAY):
        """Copy the next photo into the watched folder, and return its visit's key."""
        number, self.dropped = self.dropped, self.dropped + 1
        (folder := self.work / "photos" / str(day)).mkdir(exist_ok=True)
        shutil.copyfile(self.sources[number], folder / f"F{number}.jpg")
        return visit_key(day, f"F{number}")

    def has_report(self, key):
        day, patient_id = split_visit_key(key)
        return any((self.work / "out" / f"reports-{day}").glob(f"{patient_id}_*.pdf"))

    def arrival(self, person):
        """A new photo's key, and the seconds until it is on the worklist with its report."""
        time.sleep(random.uniform(1, 1.5))
        start, key = time.perf_counter(), self.drop_photo()
        wait_until(lambda: self.has_report(key))
        assert key in person.ask("worklist", "/")
        return key, time.perf_counter() - start

    def take_in(self, count, day=TODAY):
        keys = [self.drop_photo(day) for _ in range(count)]
        for key in keys:
            wait_until(lambda key=key: self.has_report(key), 120 + count)
        return keys

    @contextmanager
    def serving(self):
        (self.work / "tonguereport.toml").write_text("patient_from = 'name'")
        command = [*COMMAND, "serve", "photos", "--archive", "archive", "--out", "out", "--port", "0"]
        with subprocess.Popen(command, cwd=self.work, stdout=subprocess.PIPE, text=True) as server:
            try:
                self.url, self.process = (
                    re.search(r"http://\S+", server.stdout.readline())[0],
                    psutil.Process(server.pid),
                )
                yield
            finally:
                server.terminate()


def wait_until(check, seconds=60):
    deadline = time.monotonic() + seconds
    while not check():
        assert time.monotonic() < deadline, "the station did not get there in time"
        time.sleep(0.02)


def summary(seconds):
    ordered = sorted(seconds)
    median, high, most = (1000 * ordered[int(share * (len(ordered) - 1) + 0.5)] for share in (0.5, 0.95, 1))
    return f"median {median:.0f} ms, 95% within {high:.0f} ms, longest {most:.0f} ms (n = {len(ordered)})"


def work_for_a_minute(person, keys, seed):
    """Far busier than a physician: a page every two seconds, and the pulse of an open page twice a second."""
    chance, end, keys = random.Random(seed), time.monotonic() + LOAD_SECONDS, list(keys)

    def pause(refreshed=None):
        revision = None
        for _ in range(chance.randint(2, 6)):
            time.sleep(0.5)
            before, revision = revision, person.ask("pulse", "/pulse")
            if refreshed and before not in (None, revision):
                person.ask("worklist", refreshed)
                time.sleep(0.5)

    while time.monotonic() < end and keys:
        pause()
        for path in re.findall(r'src="([^"]+thumbnail.jpg)"', person.ask("worklist", "/"))[:12]:
            person.ask("picture", path)
        pause("/")
        person.ask("search", f"/search?q=F{chance.randrange(20_000)}")
        pause()
        person.ask("patient", f"/patient?id=F{chance.randrange(DAY_PHOTOS)}")
        pause()
        fields = person.look_at(key := keys.pop())
        person.ask("draft", f"/visits/{key}/draft", fields | {"note": "A draft"})
        pause()
        person.sign(key, fields | {"revision": 1}, "Signed")


def speed(site, records=100_000):
    (site.work / "one").mkdir()
    shutil.copy(site.sources[-1], site.work / "one")
    seeding = [*COMMAND, "run", "one", "--archive", "sample", "--out", "sample-out", "--format", "none"]
    subprocess.run(seeding, cwd=site.work, check=True, capture_output=True)
    fill(site.work / "sample", site.work / "archive", records)
    site.add_accounts()
    with site.serving():
        keys, people = site.take_in(DAY_PHOTOS), [Person(site.url, number) for number in range(PEOPLE)]
        print(f"{records:,} archived photos, and {DAY_PHOTOS} visits on the day's worklist")
        arrivals, signings = [], []
        for _ in range(SAMPLES):
            key, seconds = site.arrival(people[0])
            arrivals.append(seconds)
            time.sleep(1)
            fields, start = people[0].look_at(key), time.perf_counter()
            people[0].sign(key, fields, "Signed")
            assert people[0].ask("pdf", f"/visits/{key}/report.pdf").startswith("%PDF")
            signings.append(time.perf_counter() - start)
        print(f"new photo to worklist and report: {summary(arrivals)}")
        print(f"signing to next page and PDF: {summary(signings)}")

        for person in people:
            person.seconds.clear()
        with ThreadPoolExecutor(PEOPLE) as threads:
            working = [
                threads.submit(work_for_a_minute, person, keys[at::PEOPLE], at) for at, person in enumerate(people)
            ]
            for _ in range(LOAD_SECONDS // SECONDS_BETWEEN_PHOTOS):
                time.sleep(SECONDS_BETWEEN_PHOTOS)
                site.drop_photo()
            for future in working:
                future.result()
    pages = ("worklist", "visit", "search", "patient")
    print(f"{PEOPLE} people at work, and a new photo every {SECONDS_BETWEEN_PHOTOS} s")
    for kinds in (pages, *([kind] for kind in (*pages, "picture", "draft", "pulse", "sign"))):
        seconds = [taken for person in people for kind in kinds for taken in person.seconds[kind]]
        print(f"  {'all pages' if kinds is pages else kinds[0]}: {summary(seconds)}")


def kills(site, count=10):
    site.add_accounts()
    signed, drafted = {}, {}

    def work(person, keys):
        with suppress(OSError, http.client.HTTPException):
            for at, key in enumerate(keys):
                fields, note = person.look_at(key), f"note {random.random()}"
                if at % 2:
                    person.sign(key, fields, note)
                    signed[key] = note
                else:
                    person.ask("draft", f"/visits/{key}/draft", fields | {"note": note})
                    drafted[key] = note

    for _ in range(count):
        with site.serving(), ThreadPoolExecutor(1) as thread:
            keys, person = site.take_in(30), Person(site.url, 0)
            for _ in range(5):
                site.drop_photo()
            working = thread.submit(work, person, keys)
            time.sleep(random.uniform(0.3, 1.5))
            assert not working.done(), "the work ended before the kill"
            for process in (site.process, *site.process.children(recursive=True)):
                process.kill()
        subprocess.run(
            [*COMMAND, "archive", "verify", "--archive", site.work / "archive"], check=True, capture_output=True
        )
    with site.serving(), Clinic(Options(archive=site.work / "archive"), "read") as clinic:
        person = Person(site.url, 0)
        for number in range(site.dropped):
            wait_until(lambda number=number: site.has_report(visit_key(TODAY, f"F{number}")))
        assert all(note in person.ask("visit", f"/visits/{key}") for key, note in drafted.items())
        assert all(browsing.row(clinic, key, "benchmark").signature.note == note for key, note in signed.items())
        assert all(browsing.versions(clinic, key, "benchmark") for key in signed)
    print(f"after {count} kills the archive verified each time, and all {len(signed)} acknowledged signatures,")
    print(f"{len(drafted)} drafts and {site.dropped} photos are there, with their reports")


def memory(site, count=3000):
    site.add_accounts()
    with site.serving():
        person = Person(site.url, 0)
        for days_ago in range(count // DAY_PHOTOS, 0, -1):
            for key in site.take_in(DAY_PHOTOS, TODAY - datetime.timedelta(days_ago))[::10]:
                person.sign(key, person.look_at(key), "Signed")
            own, *workers = (process.memory_info().rss / 1e6 for process in (site.process, *site.process.children()))
            print(f"{site.dropped:5} photos: server {own:.0f} MB, workers {sum(workers):.0f} MB", flush=True)
        print(f"a new photo in that folder: {summary([site.arrival(person)[1] for _ in range(SAMPLES // 2)])}")


def main(test, photos, *count):
    with tempfile.TemporaryDirectory() as folder:
        site = Site(Path(folder), sorted(Path(photos).glob("*.jpg")))
        {"speed": speed, "kills": kills, "memory": memory}[test](site, *map(int, count))


if __name__ == "__main__":
    main(*sys.argv[1:])
