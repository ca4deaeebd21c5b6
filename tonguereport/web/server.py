"""The production server around the app, with TLS wherever other computers can connect."""

import logging
import signal
import socket
import ssl
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from threading import Thread
from typing import Any, cast

from cheroot import wsgi
from cheroot.server import HTTPConnection
from cheroot.ssl.builtin import BuiltinSSLAdapter
from cryptography import x509

from tonguereport.clinic import accounts
from tonguereport.clinic.clinic import Clinic
from tonguereport.clinic.watching import Watch
from tonguereport.common.errors import SetupError, UsageError
from tonguereport.common.messages import Translator
from tonguereport.common.options import Options
from tonguereport.records import Note
from tonguereport.web import certificates
from tonguereport.web.address import Address
from tonguereport.web.app import create_app
from tonguereport.web.context import Station
from tonguereport.web.guards import MOST_UPLOAD_BYTES

_THREADS = 32


class _Connection(HTTPConnection):
    def communicate(self) -> bool:
        """Shake hands here, on a worker. On the accepting thread, one phone out of range would stall everyone."""
        if isinstance(self.socket, ssl.SSLSocket) and not self.socket.version():
            try:
                self.socket.do_handshake()
            except OSError as error:
                if getattr(error, "reason", None) == "HTTP_REQUEST":
                    self._redirect()
                return False
        return bool(super().communicate())

    def _redirect(self) -> None:
        """Someone typed the address without https://. The answer has to go past TLS."""
        answer = f"HTTP/1.1 302 Found\r\nLocation: {cast(_Server, self.server).url}\r\nContent-Length: 0\r\n\r\n"
        with suppress(OSError):
            socket.socket.recv(self.socket, 65536)  # Closing with the request unread would reset the connection.
            socket.socket.sendall(self.socket, answer.encode())


class _Server(wsgi.Server):
    url = ""
    ConnectionClass = _Connection
    max_request_header_size = 64 * 1024
    max_request_body_size = 4 * MOST_UPLOAD_BYTES  # Below this the app refuses, and can say why.
    keep_alive_conn_limit = 200

    def error_log(self, msg: str = "", level: int = logging.INFO, traceback: bool = False) -> None:
        """Dropped connections and distrusted certificates are routine, and would bury the lines that matter."""
        logging.getLogger(__name__).log(level if level >= logging.ERROR else logging.DEBUG, msg, exc_info=traceback)


class _Tls(BuiltinSSLAdapter):
    def wrap(self, sock: socket.socket) -> tuple[ssl.SSLSocket, dict[str, str]]:
        wrapped = self.context.wrap_socket(sock, server_side=True, do_handshake_on_connect=False)
        return wrapped, {"wsgi.url_scheme": "https", "HTTPS": "on"}


def serve(photos: Path, options: Options, tell: Callable[[str], None]) -> None:
    """Run a station until Ctrl+C, or until the system asks it to end."""
    say = Translator(options.lang)
    if "pdf" not in options.formats:  # The station prints, and what it signs is a PDF.
        options = replace(options, format="both" if options.formats else "pdf")
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(KeyboardInterrupt), Clinic(options) as clinic:
        _ = clinic.look, clinic.model  # A wrong logo, template or model file stops the start, as it stops a run.
        with running(Watch(clinic, photos)) as (station, thread):
            tell(say("serve.listening", url=station.address.url(), folder=photos))
            if token := accounts.setup_token(clinic):
                tell(say("serve.setup", url=f"{station.address.url()}/setup/{token}"))
            if station.authority:
                tell(say("serve.fingerprint", fingerprint=certificates.fingerprint(station.authority)))
            tell(say("serve.stop"))
            told = None
            while thread.is_alive():
                thread.join(0.5)  # Windows delivers Ctrl+C only between waits.
                if (cause := station.watch.trouble) and cause != told:
                    tell(say("station.not_watching", cause=say(cause) if isinstance(cause, Note) else cause))
                told = cause


@contextmanager
def running(watch: Watch) -> Iterator[tuple[Station, Thread]]:
    options = watch.clinic.options
    names = (options.names or "").replace(",", " ").split()
    address = Address.of(options.host, options.port, names, bool(options.certificate))
    server = _Server((address.host, address.port), _not_ready, _THREADS, request_queue_size=128, shutdown_timeout=2)
    server.ssl_adapter, authority = _tls(options, address)
    try:
        server.prepare()
    except OSError as error:
        raise SetupError(
            Note("error.cannot_listen", {"url": address.url(address.host), "cause": str(error)})
        ) from error
    try:
        station = Station(watch, replace(address, port=int(server.bind_addr[1])), authority)
        server.wsgi_app, server.url = create_app(station), station.address.url()
        thread = Thread(target=server.serve, daemon=True)
        thread.start()
        with watch.started():
            yield station, thread
    finally:
        server.stop()


def _not_ready(*request: Any) -> Any:
    raise AssertionError("The app is set before the first connection is accepted.")


def _tls(options: Options, address: Address) -> tuple[_Tls | None, x509.Certificate | None]:
    if options.private_key and not options.certificate:
        raise UsageError(Note("error.key_without_certificate"))
    if not address.tls:
        return None, None
    certificate, authority = options.certificate, None
    if not certificate:
        certificate, authority = certificates.issue(Path(str(options.archive), "tls"), address.names)
    try:
        # With a password, though empty, OpenSSL fails on an encrypted key and does not wait at the terminal.
        return _Tls(str(certificate), str(options.private_key or certificate), private_key_password=""), authority
    except OSError as error:
        raise SetupError(Note("error.certificate", {"file": str(certificate), "cause": str(error)})) from error
