"""Time and peak memory of `tonguereport run` against a plain script, as whole processes in turn. Linux only.

usage: speed.py BASELINE.py DATA [COUNT]
BASELINE.py takes PHOTOS OUT [--no-pdf] [--zh]. DATA is laid out as weights/README.md describes.
"""

import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from itertools import cycle
from pathlib import Path

import psutil
import torch

from tonguereport.analysis.device import has_bfloat16
from tonguereport.training.dataset import read_examples


def measure(command, out, reports, kinds):
    start, peak = time.perf_counter(), 0
    process = psutil.Popen([sys.executable, *map(str, command)], stdout=subprocess.DEVNULL)
    while process.poll() is None:
        with suppress(psutil.Error, subprocess.TimeoutExpired):
            peak = max(peak, sum(one.memory_full_info().pss for one in (process, *process.children(recursive=True))))
            process.wait(0.5)
    seconds = time.perf_counter() - start
    for kind in kinds:
        made = [path for path in out.rglob(f"*.{kind}") if path.name != "index.html"]
        assert len(made) == reports, f"{command} made {len(made)} {kind} reports of {reports}"
    shutil.rmtree(out)
    return seconds, peak / 1e9


def main(baseline, data, count=300):
    data, count = Path(data), int(count)
    device = [example.path for example in read_examples(data / "tonguexpert", split="val")]
    large = cycle(sorted((data / "handheld").glob("phone*.jpg")))
    jobs = {
        f"{count} device photos": (device[:count], [], []),
        f"{count} device photos, Chinese": (device[:count], ["--zh"], ["--lang", "zh"]),
        f"{count} device photos, HTML only": (device[:count], ["--no-pdf"], ["--format", "html"]),
        f"{count // 3} phone photos": ([next(large) for _ in range(count // 3)], [], []),
        "one photo": (device[:1], [], []),
    }
    processor = next(line for line in Path("/proc/cpuinfo").read_text().splitlines() if "model name" in line)
    print(f"{processor.split(': ')[1]}, {psutil.cpu_count()} cores, bfloat16: {has_bfloat16(torch.device('cpu'))}")
    for name, (paths, theirs, ours) in jobs.items():
        with tempfile.TemporaryDirectory() as folder:
            photos, out = Path(folder, "photos"), Path(folder, "out")
            photos.mkdir()
            for number, path in enumerate(paths):
                # Bytes after the picture's end make each copy distinct.
                (photos / f"{number}.jpg").write_bytes(path.read_bytes() + str(number).encode())
            expected = out, len(paths), ["html"] if "--no-pdf" in theirs else ["html", "pdf"]
            plain = measure([baseline, photos, out, *theirs], *expected)
            own = measure(["-m", "tonguereport", "run", photos, "--out", out, *ours], *expected)
        print(
            f"{name}: {own[0]:.1f} s against {plain[0]:.1f} s, {plain[0] / own[0]:.2f} times as fast; "
            f"{own[1]:.2f} GB against {plain[1]:.2f} GB",
            flush=True,
        )


if __name__ == "__main__":
    main(*sys.argv[1:])
