"""The real server: addresses, certificates, and the command."""

import http.client
import re
import socket
import ssl
import subprocess
from dataclasses import replace
from pathlib import Path
from urllib.parse import urlsplit

import pytest
from cryptography import x509

from support import COMMAND, cli
from tonguereport.web import certificates, server
from tonguereport.web.address import Address


def status_of(url, context=None):
    parts = urlsplit(url)
    if context:
        connection = http.client.HTTPSConnection(parts.netloc, context=context, timeout=5)
    else:
        connection = http.client.HTTPConnection(parts.netloc, timeout=30)
    connection.request("GET", parts.path)
    return connection.getresponse()


@pytest.mark.parametrize(
    ("host", "tls"),
    [("127.0.0.1", False), ("localhost", False), ("::1", False), ("192.168.1.20", True), ("0.0.0.0", True)],
)
def test_any_address_but_loopback_speaks_tls(host, tls):
    address = Address.of(host, 8750)
    assert address.url().startswith("https:") == tls and "0.0.0.0" not in address.names


def test_devices_trust_the_station_once_though_its_address_changes(tmp_path):
    _, first = certificates.issue(tmp_path, ["192.168.1.20", "clinic-pc"])
    _, second = certificates.issue(tmp_path, ["10.0.0.5", "clinic-pc"])
    assert first == second != certificates.issue(tmp_path, ["10.0.0.5", "another-name"])[1]
    permitted = first.extensions.get_extension_for_class(x509.NameConstraints).value.permitted_subtrees
    assert {name.value for name in permitted if isinstance(name, x509.DNSName)} == {"localhost", "clinic-pc"}


def test_its_own_certificate_verifies_and_a_silent_client_stalls_nobody(watch, monkeypatch):
    on_loopback = replace(Address.of("127.0.0.1", 0), tls=True)
    monkeypatch.setattr(Address, "of", lambda *given: on_loopback)
    with server.running(watch) as (station, _), socket.create_connection(("127.0.0.1", station.address.port)):
        context = ssl.create_default_context(cadata=certificates.as_file(station.authority).decode())
        context.verify_flags |= ssl.VERIFY_X509_STRICT
        answer = status_of(f"{station.address.url()}/sign-in", context)
        assert answer.status == 200 and {"Secure", "HttpOnly"} <= set(answer.getheader("Set-Cookie").split("; "))
        mistyped = status_of(f"http://127.0.0.1:{station.address.port}/")
        assert mistyped.getheader("Location") == station.address.url()
    cli("archive", "verify", "--archive", "archive")


def test_the_command_says_what_is_wrong_before_it_starts():
    assert "needs a photo folder and an archive" in cli("serve", ".", expect=2)
    assert "without a port" in cli("serve", ".", "--archive", "a", "--host", "localhost:8750", expect=2)
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "cannot listen" in cli("serve", ".", "--archive", "a", "--port", taken.getsockname()[1], expect=1)
    Path("broken.pem").write_text("nothing")
    Path("tonguereport.toml").write_text("certificate = 'broken.pem'\nphotos = '.'\narchive = 'a'\nport = 0")
    assert "broken.pem" in cli("serve", expect=1)


def test_the_command_needs_no_terminal_and_prints_the_first_link(tmp_path):
    (tmp_path / "photos").mkdir()
    command = [*COMMAND, "serve", "photos", "--archive", "archive", "--port", "0"]
    with subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, text=True) as process:
        try:
            link = next(found[0] for line in process.stdout if (found := re.search(r"http://127\S+/setup/\S+", line)))
            assert "Create the administrator" in status_of(link).read().decode()
        finally:
            process.terminate()
