import datetime
import ipaddress
import ssl
from dataclasses import replace
from pathlib import Path

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from pydicom import Dataset, FileMetaDataset, uid
from pynetdicom import build_context

from pacs_support import free_port, scripted_pacs
from tonguereport.common.errors import InputError
from tonguereport.common.pacs import Pacs
from tonguereport.exchange.dicom_network import PacsAwayError, connect

PDF, PICTURE = uid.EncapsulatedPDFStorage, uid.SecondaryCaptureImageStorage


def deliver(pacs, stored=()):
    objects = [Dataset(), Dataset()]
    for number, (dataset, kind) in enumerate(zip(objects, (PDF, PICTURE), strict=True), 1):
        dataset.SOPClassUID, dataset.SOPInstanceUID, dataset.file_meta = kind, f"1.{number}", FileMetaDataset()
        dataset.file_meta.TransferSyntaxUID = uid.ExplicitVRLittleEndian
    with connect(pacs) as connection:
        return connection.deliver(objects, stored)


def why_away(pacs):
    with pytest.raises(PacsAwayError) as raised:
        deliver(pacs)
    return raised.value.cause.name


@pytest.mark.parametrize(
    ("status", "state", "cause"),
    [
        (0x0000, "sent", None),
        (0xB000, "sent", "warning"),
        (0xB007, "sent", "warning"),
        (0xA701, "waiting", "busy"),
        (0xA900, "refused", "failure"),
        (0xC123, "refused", "failure"),
        (0x0124, "refused", "failure"),
    ],
)
def test_statuses_mean_what_the_standard_says(status, state, cause):
    with scripted_pacs(lambda event: status if event.dataset.SOPClassUID == PDF else 0) as (pacs, _):
        delivery = deliver(pacs)
    assert (delivery.state, delivery.cause and delivery.cause.name) == (state, cause)
    assert delivery.uids == (("1.1", "1.2") if state == "sent" else ("1.2",))


def test_an_old_pacs_that_takes_no_pdf_still_gets_the_picture():
    with scripted_pacs(contexts=[build_context(PICTURE, uid.ImplicitVRLittleEndian)]) as (pacs, offered):
        delivery = deliver(pacs)
        assert (delivery.state, delivery.cause.name, delivery.uids) == ("refused", "class_refused", ("1.2",))
        assert deliver(pacs, delivery.uids) == delivery and len(offered) == 1


def test_each_way_of_being_away_is_named():
    assert why_away(Pacs("127.0.0.1", free_port(), "PACS")) == "unreachable"
    with scripted_pacs(lambda event: event.assoc.abort()) as (pacs, _):
        assert why_away(replace(pacs, called_ae="OTHER")) == "rejected"
        assert why_away(pacs) == "broken_off"


def certificate(file, address):
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.datetime.now(datetime.UTC)
    name = x509.Name.from_rfc4514_string(f"CN={file}")
    builder = x509.CertificateBuilder(name, name, key.public_key(), 1, now, now + datetime.timedelta(1))
    builder = builder.add_extension(x509.SubjectAlternativeName([x509.IPAddress(ipaddress.ip_address(address))]), False)
    pem = serialization.Encoding.PEM
    private = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    Path(file).write_bytes(builder.sign(key, hashes.SHA256()).public_bytes(pem) + private)
    return file


def test_tls_checks_both_sides():
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH, cafile=certificate("ours.pem", "127.0.0.1"))
    context.verify_mode = ssl.CERT_REQUIRED
    context.load_cert_chain(certificate("pacs.pem", "127.0.0.1"))
    with scripted_pacs(tls=context) as (plain, offered):
        pacs = replace(plain, tls=True, ca_file="pacs.pem", certificate="ours.pem")
        assert why_away(replace(pacs, ca_file=None)) == "unreachable_or_untrusted"
        assert why_away(replace(pacs, host="localhost")) == "unreachable_or_untrusted"
        assert why_away(replace(pacs, certificate="missing.pem")) == "tls_files"
        assert why_away(plain) == "broken_off" and not offered
        assert deliver(pacs).state == "sent"


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"port": 70_000}, "port"),
        ({"host": "http://pacs/"}, "host"),
        ({"ssl": True}, "ssl"),
        ({"called_ae": "A" * 17}, "AE title"),
        ({"ca_file": "ca.pem"}, "unencrypted"),
    ],
)
def test_a_faulty_table_of_settings_is_named(change, cause):
    with pytest.raises(InputError, match=cause):
        Pacs.from_settings({"host": "pacs", "port": 104, "called_ae": "PACS", **change}, Path("tonguereport.toml"))
