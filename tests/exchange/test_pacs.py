"""Signed reports on their way out, from the archive through the commands."""

import hashlib
import io
import json
import time
from dataclasses import replace
from pathlib import Path

import pydicom
import pytest

from pacs_support import Orthanc, free_port, on_loopback_alone, scripted_pacs
from support import DATE, cli, made_up_capture
from tonguereport.archive import patients, reports
from tonguereport.clinic import browsing, filing, pacs, signing
from tonguereport.clinic.assessing import keep
from tonguereport.clinic.clinic import Clinic
from tonguereport.clinic.issuing import Issuer
from tonguereport.common.options import Options
from tonguereport.common.pacs import Pacs
from tonguereport.exchange.dicom_network import Connection
from tonguereport.records import Note, Patient, Report
from tonguereport.report import kept_worklists
from tonguereport.report.day import Day
from tonguereport.report.pool import RenderPool


@pytest.fixture(autouse=True)
def _quick_pdfs(monkeypatch):
    """What a PDF shows is tested elsewhere. These have odd and even lengths."""

    def make(_, visit):
        name = f"{visit.label}-{visit.state}"
        return Report(name, {"pdf": f"%PDF-1.7 {name}\n%%EOF".encode()})

    monkeypatch.setattr(RenderPool, "make", make)
    monkeypatch.setattr(
        RenderPool, "render", lambda pool, jobs: ((visit, made or make(pool, visit)) for visit, made in jobs)
    )


@pytest.fixture
def clinic():
    with Clinic(Options(archive="archive", format="pdf")) as clinic:
        yield clinic


def use(clinic, settings):
    clinic.options = replace(clinic.options, pacs=settings)
    table = f"host = '{settings.host}'\nport = {settings.port}\ncalled_ae = '{settings.called_ae}'"
    Path("tonguereport.toml").write_text(f"archive = 'archive'\n[pacs]\n{table}")


def arrive(clinic, patient_id, hospital_id=True):
    capture, content = made_up_capture(patient=patient_id and Patient(patient_id, "王芳")), repr(patient_id).encode()
    photo = replace(capture.photo, sha256=hashlib.sha256(content).hexdigest())
    capture = replace(capture, photo=photo, filing=replace(capture.filing, hospital_id=hospital_id))
    keep(clinic.store, capture, content)
    return capture


def sign(clinic, capture, reason=None):
    token = browsing.row(clinic, capture.visit_key, "何医生").token
    decisions = {capture.photo.sha256: signing.Decision("tooth_marked", "light")}
    return signing.sign(clinic, capture.visit_key, token, "何医生", decisions, reason=reason).report_id


def state(clinic, report_id):
    delivery = pacs.deliveries(clinic, [report_id])[report_id]
    return delivery.state, delivery.cause and delivery.cause.name


def test_only_signed_reports_that_stand_are_exported(clinic):
    amended, moved = arrive(clinic, "H1"), arrive(clinic, "H2")
    arrive(clinic, "H3"), arrive(clinic, None)
    cli("archive", "export", "--dicom", "--out", "none", "--archive", "archive", expect=1)
    sign(clinic, amended), sign(clinic, amended, "a mark was missed"), sign(clinic, moved)
    filing.unassign(clinic, moved.photo.sha256, "assistant")
    for folder in ("first", "second"):
        assert "4 DICOM files" in cli("archive", "export", "--dicom", "--out", folder, "--archive", "archive")
    first, second = ([path.read_bytes() for path in sorted(Path(name).iterdir())] for name in ("first", "second"))
    new, _, old, _ = objects = [pydicom.dcmread(io.BytesIO(content)) for content in first]
    assert first == second and {dataset.PatientID for dataset in objects} == {"H1"}
    assert old.SOPInstanceUID in str(new.PredecessorDocumentsSequence[0])


def test_a_local_id_is_sent_only_on_request(clinic):
    own, local = sign(clinic, arrive(clinic, "H1")), sign(clinic, arrive(clinic, "7", hospital_id=False))
    assert "No PACS is set" in cli("archive", "send", "--archive", "archive", expect=2)
    with scripted_pacs() as (settings, offered):
        use(clinic, settings)
        assert [state(clinic, own), state(clinic, local)] == [("waiting", None), ("held", "local_id")]
        assert "only on request: 1" in cli("archive", "send")
        cli("archive", "send")
        assert [dataset.PatientID for dataset in offered] == ["H1", "H1"]
        cli("archive", "send", "--patient", "7")
    assert state(clinic, own) == state(clinic, local) == ("sent", None)


def test_a_report_without_a_pdf_is_counted_until_it_has_one(clinic, monkeypatch):
    with monkeypatch.context() as patch, Clinic(Options(archive="archive", format="html")) as plain:
        patch.setattr(RenderPool, "make", lambda _, visit: Report(visit.label, {"html": b"<p>"}))
        sign(plain, capture := arrive(plain, "H1"))
    with scripted_pacs() as (settings, offered):
        use(clinic, settings)
        assert "1 signed report has no PDF" in cli("archive", "send")
        Issuer(clinic).issue_now(capture.visit_key)
        assert "no PDF" not in cli("archive", "send")
    assert len(offered) == 2


def test_a_request_sends_only_the_newest_version(clinic):
    capture = arrive(clinic, "7", hospital_id=False)
    sign(clinic, capture), sign(clinic, capture, "a mark was missed")
    with scripted_pacs() as (settings, offered):
        use(clinic, settings)
        assert "only on request: 0" in cli("archive", "send", "--patient", "7")
    assert len(offered) == 2 and b"amended" in offered[0].EncapsulatedDocument


def test_a_report_waits_while_the_roster_gives_its_photo_to_another(clinic):
    capture = arrive(clinic, "H1")
    report = sign(clinic, capture)
    with clinic.store.transaction():
        claim = patients.Claim(Patient("H2"), DATE, True, Note("conflict.several_patients", {"ids": "H1, H2"}))
        patients.set_open_claim(clinic.store, capture.photo.sha256, claim)
    with scripted_pacs() as (settings, offered):
        use(clinic, settings)
        pacs.send_due(clinic)
    assert not offered and state(clinic, report) == ("waiting", "disputed")


def test_the_static_worklist_follows_a_report_to_the_pacs(clinic):
    capture = arrive(clinic, "H1")
    sign(clinic, capture)
    with scripted_pacs() as (settings, _):
        use(clinic, settings)
        issuer = Issuer(clinic)
        issuer.outbox.prepare()
        day = Day([issuer.issue_now(capture.visit_key)], [capture.photo], capture.model, [], {})
        kept_worklists.keep(day, clinic.look, issuer.outbox, combined=False)
        assert "Waiting for the PACS" in Path("reports/index.html").read_text(encoding="utf-8")
        cli("archive", "send")
    assert "Sent to the PACS" in Path("reports/index.html").read_text(encoding="utf-8")


def test_an_imported_review_is_sent_only_on_request(clinic):
    capture = arrive(clinic, "H1")
    review = {"id": "r", "reviewer": "A", "at": "2027-01-02T08:00:00Z", "finding": "tooth_marked", "grade": "light"}
    entry = {"photo": capture.photo.sha256, "patient_id": "H1", "review": {**review, "model": capture.model.sha256}}
    Path("decisions.json").write_text(
        json.dumps({"tonguereport_decisions": 1, "reviews": [{**entry, "replaces": None}]})
    )
    cli("archive", "review", "decisions.json", "--archive", "archive", "--format", "pdf")
    with scripted_pacs() as (settings, offered):
        use(clinic, settings)
        cli("archive", "send")
    assert not offered and state(clinic, "H1-final") == ("held", "imported")


def test_a_busy_pacs_is_tried_again_after_a_delay_and_a_refusal_only_on_request(clinic, monkeypatch):
    report, statuses = sign(clinic, arrive(clinic, "H1")), [0xA700, 0, 0xC000, 0xB000]
    with scripted_pacs(lambda _: statuses.pop(0)) as (settings, offered):
        use(clinic, settings)
        pacs.send_due(clinic), pacs.send_due(clinic)
        assert state(clinic, report) == ("waiting", "busy") and len(offered) == 2
        later = time.time() + 6
        monkeypatch.setattr(time, "time", lambda: later)
        pacs.send_due(clinic)
        assert "C000" in cli("archive", "send", expect=3) and len(offered) == 3
        assert "B000" in cli("archive", "send", "--again")
    assert state(clinic, report) == ("sent", "warning")


def test_a_report_that_is_withdrawn_while_it_waits_never_leaves(clinic):
    capture = arrive(clinic, "H1")
    sign(clinic, capture)
    use(clinic, Pacs("127.0.0.1", free_port(), "PACS"))
    assert "cannot be reached" in cli("archive", "send", expect=3)
    assert "PACS" not in cli("archive", "assign", capture.photo.sha256, "--nobody")
    with scripted_pacs() as (settings, offered):
        use(clinic, settings)
        cli("archive", "send")
    assert not offered


@pytest.mark.parametrize(
    ("answer", "words"), [(lambda _: 0, "still holds"), (lambda event: event.assoc.abort(), "may hold")]
)
def test_withdrawing_and_erasing_name_what_the_pacs_has(answer, words, clinic):
    capture = arrive(clinic, "H1")
    sign(clinic, capture)
    with scripted_pacs(answer) as (settings, offered):
        use(clinic, settings)
        pacs.send_due(clinic)
    for command in (("assign", capture.photo.sha256, "--nobody"), ("send",), ("erase", "H1", "--yes")):
        said = cli("archive", *command)
        assert words in said and all(dataset.SOPInstanceUID in said for dataset in offered)
    assert offered[0].SOPInstanceUID.encode() not in Path("archive/archive.sqlite").read_bytes()


@on_loopback_alone
def test_orthanc_gets_each_report_once_though_it_stops_midway(clinic, monkeypatch):
    orthanc, store = Orthanc(), Connection._store
    signed = {number: sign(clinic, arrive(clinic, number)) for number in ("H1", "H22", "H333")}
    use(clinic, orthanc.pacs)

    def store_until_stopped(connection, dataset):
        if (dataset.PatientID, dataset.Modality) == ("H22", "OT"):
            orthanc.kill()
        return store(connection, dataset)

    try:
        orthanc.start()
        assert pacs.echo(orthanc.pacs).name == "answers"
        with monkeypatch.context() as patch:
            patch.setattr(Connection, "_store", store_until_stopped)
            assert "Sent: 1. Waiting: 2." in cli("archive", "send", expect=3)
        orthanc.start()
        assert "Sent: 2. Waiting: 0." in cli("archive", "send")
        assert len(orthanc.get("instances")) == 6
        for patient_id, report_id in signed.items():
            query = {"PatientID": patient_id, "PatientName": "王芳", "StudyDate": f"{DATE:%Y%m%d}", "Modality": "DOC"}
            (instance,) = orthanc.get("tools/find", {"Level": "Instance", "Query": query})
            fetched = pydicom.dcmread(io.BytesIO(orthanc.get(f"instances/{instance}/file")))
            pdf = clinic.store.get(reports.by_id(clinic.store, report_id).files["pdf"])
            assert fetched.EncapsulatedDocument[: fetched.EncapsulatedDocumentLength] == pdf
    finally:
        orthanc.kill()
