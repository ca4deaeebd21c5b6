"""Sending on signing, and what the worklist says of it."""

from dataclasses import replace

import pytest

from pacs_support import scripted_pacs
from tonguereport.clinic import browsing, filing
from web.desk import DAY, OTHER_WANG, WANG, eventually, key_of, page_of, photo_of

LIST = f"/?date={DAY}&state=final"


@pytest.fixture
def answers():
    return [0]


@pytest.fixture
def pacs(answers):
    with scripted_pacs(lambda event: answers[0]) as running:
        yield running


@pytest.fixture
def settings(pacs):
    return {"pacs": pacs[0], "hospital_ids": True}


@pytest.fixture(autouse=True)
def _sending(watch):
    watch.sending.start(3600)  # So only what the pages do can set it off.
    yield
    watch.sending.stop()


def test_signing_sends_and_a_withdrawal_says_that_the_pacs_still_holds_it(li, root, clinic, pacs):
    clinic.appointments = [(DAY, replace(WANG, time="09:00"))]
    filing.assign(clinic, photo_of(1), WANG.id, "test")  # The id now comes from the hospital's roster.
    li.sign(WANG)
    eventually(lambda: "Sent to the PACS" in li.open(LIST).text)
    uids = [sent.SOPInstanceUID for sent in pacs[1]]
    warned = li.post(f"{page_of(WANG)}/filing", photo=photo_of(1), patient=OTHER_WANG.id)
    assert len(uids) == 2 and all(uid in page.text for uid in uids for page in (warned, root.open("/admin")))


def test_a_local_id_goes_on_request_and_a_refusal_shows_its_cause(li, clinic, pacs, answers):
    li.sign(WANG)
    assert "sent only on request" in li.open(LIST).text and pacs[1] == []
    request = {"report": browsing.row(clinic, key_of(WANG), "test").report_id}
    answers[0] = 0xA900
    li.post(f"{page_of(WANG)}/pacs", **request)
    eventually(lambda: "Refused by the PACS" in li.open(LIST).text)
    assert "A900" in li.open(LIST).text
    answers[0] = 0
    li.post(f"{page_of(WANG)}/pacs", **request)
    eventually(lambda: "Sent to the PACS" in li.open(LIST).text)
