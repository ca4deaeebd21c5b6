"""A real PACS and a scripted one, both on this computer's loopback."""

import inspect
import json
import os
import shutil
import socket
import subprocess
import sys
import time
import urllib.request
from contextlib import contextmanager, suppress
from functools import wraps
from pathlib import Path

import pytest
from pynetdicom import AE, AllStoragePresentationContexts, VerificationPresentationContexts, evt

from tonguereport.common.pacs import Pacs

ORTHANC = shutil.which("Orthanc") or shutil.which("Orthanc", path="/usr/sbin")


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


@contextmanager
def scripted_pacs(answer=lambda event: 0, contexts=AllStoragePresentationContexts, tls=None):
    """Gives its settings, and the list of objects that it was offered."""
    entity, offered = AE("PACS"), []
    entity.supported_contexts, entity.require_called_aet = [*contexts, *VerificationPresentationContexts], True

    def store(event):
        offered.append(event.dataset)
        return answer(event)

    handlers = [(evt.EVT_C_STORE, store)]
    server = entity.start_server(("127.0.0.1", 0), block=False, evt_handlers=handlers, ssl_context=tls)
    try:
        yield Pacs("127.0.0.1", server.server_address[1], "PACS"), offered
    finally:
        entity.shutdown()


class Orthanc:
    """Debian's Orthanc, with its store in the current folder."""

    def __init__(self):
        self.pacs, self._web, self._process = Pacs("127.0.0.1", free_port(), "ORTHANC"), free_port(), None
        settings = {"DicomPort": self.pacs.port, "HttpPort": self._web, "DicomCheckCalledAet": True}
        Path("orthanc.json").write_text(json.dumps(settings))

    def start(self):
        self._process = subprocess.Popen([ORTHANC, "orthanc.json"], stderr=subprocess.DEVNULL)
        for _ in range(400):
            with suppress(OSError):
                return self.get("system")
            time.sleep(0.05)
        raise TimeoutError("Orthanc did not start")

    def kill(self):
        if self._process:
            self._process.kill()
            self._process.wait()

    def get(self, path, query=None):
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with opener.open(f"http://127.0.0.1:{self._web}/{path}", query and json.dumps(query).encode()) as reply:
            return json.load(reply) if "json" in reply.headers["Content-Type"] else reply.read()


def on_loopback_alone(test):
    """Orthanc listens on every interface that there is. So run the test in a network that has only the loopback."""

    @wraps(test)
    def isolated(**fixtures):
        if "TONGUEREPORT_ISOLATED" in os.environ:
            return test(**fixtures)
        if not (ORTHANC and shutil.which("unshare")) or subprocess.run(["unshare", "-rn", "true"]).returncode:
            pytest.skip("Orthanc is not installed, or cannot be given a network of its own")
        script = 'ip link set lo up && exec "$@"'
        command = [sys.executable, "-m", "pytest", "-q", f"{inspect.getfile(test)}::{test.__name__}"]
        environment = {name: value for name, value in os.environ.items() if not name.startswith("PYTEST")}
        inner = subprocess.run(
            ["unshare", "-rn", "sh", "-c", script, "sh", *command, "--basetemp", Path("inner").absolute()],
            env={**environment, "TONGUEREPORT_ISOLATED": "1"},
            capture_output=True,
            text=True,
        )
        assert inner.returncode == 0, inner.stdout + inner.stderr

    return isolated
