import os
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import psutil
import pytest

from report.samples import visit_of
from support import PATIENT
from tonguereport.common.errors import InputError
from tonguereport.common.options import Options
from tonguereport.report.look import Look
from tonguereport.report.panels import Panel
from tonguereport.report.pool import RenderPool

# No guard for __main__, as the Python call promises.
SCRIPT = """
import signal, sys, time
from tonguereport.common.options import Options
from tonguereport.report.look import Look
from tonguereport.report.pool import RenderPool
signal.signal(signal.SIGINT, signal.default_int_handler)  # A job in the background starts with it ignored.
try:
    with RenderPool(Look.of(Options()), ["html"]) as pool:
        ready = pool.warm_up()
        if sys.argv[1] == "warm":
            ready.result()
        print("started", flush=True)
        for _ in range(600):
            time.sleep(0.1)
except KeyboardInterrupt:
    print("stopped")
"""


class Fatal(str):
    """Ends the process that receives it, as a fault in a native library would."""

    def __reduce__(self):
        return os._exit, (1,)


def visit_by(patient_id):
    return visit_of({"patient": replace(PATIENT, id=patient_id)})


def workers_of(parent):
    return [child for child in parent.children(recursive=True) if "--pipe" in " ".join(child.cmdline())]


@pytest.fixture
def pool():
    before = workers_of(psutil.Process())
    with RenderPool(Look.of(Options()), ["html"]) as pool:
        pool.started = lambda: [worker for worker in workers_of(psutil.Process()) if worker not in before]
        yield pool
    assert pool.started() == []


def test_a_visit_that_crashes_its_worker_costs_only_its_own_report(pool):
    done = list(pool.render((visit_by(name), None) for name in ("A", Fatal("B"), "C", "D")))
    assert [report.failure and report.failure.name for _, report in done] == [None, "crash", None, None]
    assert all(f"<title>{visit.label} ".encode() in report.files["html"] for visit, report in done if report.files)


def test_a_crash_spares_the_visits_that_waited_on_the_same_worker(monkeypatch):
    monkeypatch.setattr("tonguereport.report.pool.usable_cores", lambda: 1)
    with RenderPool(Look.of(Options()), ["html"]) as pool:
        done = list(pool.render((visit_by(name), None) for name in (Fatal("A"), "B", Fatal("C"), "D", "E")))
    assert [bool(report.files) for _, report in done] == [False, True, False, True, True]


def test_pictures_drawn_while_the_worker_is_busy_give_the_same_report(monkeypatch):
    monkeypatch.setattr("tonguereport.report.pool.usable_cores", lambda: 1)
    drawn, draw = [], Panel.draw
    monkeypatch.setattr(Panel, "draw", lambda panel, columns: drawn.append(draw(panel, columns)))
    with RenderPool(Look.of(Options()), ["pdf", "html"]) as pool:
        alone = pool.make(visit_of())
        assert not drawn
        queued = [report.files["html"] for _, report in pool.render([(visit_of(), None)] * 5)]
    assert drawn and queued == [alone.files["html"]] * 5


def test_a_server_keeps_one_warm_worker_and_survives_its_death(pool):
    assert pool.started() == []
    first = pool.make(visit_of())
    (worker,) = pool.started()
    assert pool.make(visit_of()) == first and pool.started() == [worker]
    assert not any("torch" in mapped.path for mapped in worker.memory_maps())
    worker.kill()
    assert pool.make(visit_of()) == first


def test_threads_each_get_their_own_report(pool):
    with ThreadPoolExecutor(6) as threads:
        reports = list(threads.map(pool.make, (visit_by(f"P{number}") for number in range(12))))
    assert all(f"<title>P{number} ".encode() in report.files["html"] for number, report in enumerate(reports))


def test_beside_the_analysis_one_core_is_left_to_it(monkeypatch):
    monkeypatch.setattr("tonguereport.report.pool.usable_cores", lambda: 2)
    before = len(workers_of(psutil.Process()))
    with RenderPool(Look.of(Options()), ["html"]) as pool:
        for _ in range(2):
            pool.warm_up(100).result()
        assert all(report.files for _, report in pool.render([(visit_of(), None)] * 6))
        assert len(workers_of(psutil.Process())) == before + 1


def test_a_fault_that_every_report_would_meet_reaches_the_caller(tmp_path):
    (tmp_path / "header.html").write_text("{% if %}")
    with RenderPool(Look.of(Options(templates=tmp_path)), ["html"]) as pool, pytest.raises(InputError) as raised:
        pool.warm_up().result()
    assert raised.value.cause.values["file"] == "header.html"


@pytest.mark.skipif(sys.platform == "win32", reason="Signals a process group")
@pytest.mark.parametrize(("when", "how"), [("cold", "ctrl-c"), ("warm", "ctrl-c"), ("warm", "kill")])
def test_workers_end_with_their_caller(when, how):
    Path("script.py").write_text(SCRIPT)
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with psutil.Popen([sys.executable, "script.py", when], start_new_session=True, **pipes) as caller:
        assert caller.stdout.readline() == "started\n"
        while not workers_of(caller):
            time.sleep(0.01)
        if how == "kill":
            caller.kill()
        else:
            os.killpg(caller.pid, signal.SIGINT)
        # The workers hold these pipes too, so they close only when all have ended.
        said = caller.communicate(timeout=30)
    assert how == "kill" or said == ("stopped\n", "")
