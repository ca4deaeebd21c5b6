"""Time and peak memory of `tonguereport run` against a plain script, as whole processes in turn. Linux only.

BASELINE takes PHOTOS OUT [--no-pdf] [--zh]. DATA is laid out as weights/README.md describes. Both programs take CUDA
where it is present. The part `analysis` is meant for that, and so is `cores`.
"""

import io
import os
import shutil
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import contextmanager, suppress
from itertools import cycle, islice
from pathlib import Path

import click
import psutil
import torch
from PIL import Image, ImageOps

from tonguereport.analysis.device import has_bfloat16
from tonguereport.training.data.dataset import read_examples

DAY, LARGE_PHOTOS, MANY = 300, 100, 3000
PROCESSOR_PARTS, GPU_PARTS = ("english", "chinese", "html", "large", "one", "many"), ("analysis", "cores")


def measure(command, out, reports, kinds, cores=None):
    """Seconds, and the peak gigabytes of all its processes together."""
    peak, finished = 0, threading.Event()

    def watch():
        nonlocal peak
        while not finished.wait(0.4):
            with suppress(psutil.Error):
                family = (process, *process.children(recursive=True))
                peak = max(peak, sum(one.memory_full_info().pss for one in family))

    pinned = ["taskset", "--cpu-list", ",".join(map(str, cores))] if cores else []
    start = time.perf_counter()
    process = psutil.Popen([*pinned, sys.executable, *map(str, command)], stdout=subprocess.DEVNULL)
    threading.Thread(target=watch, daemon=True).start()
    code = process.communicate() and process.returncode
    seconds = time.perf_counter() - start
    finished.set()
    assert code == 0, f"{command} ended with {code}"
    for kind in kinds:
        made = [path for path in out.rglob(f"*.{kind}") if path.name != "index.html"]
        assert len(made) == reports, f"{command} made {len(made)} {kind} reports of {reports}"
    shutil.rmtree(out)
    return seconds, peak / 1e9


def twelve_megapixels(path):
    with Image.open(path) as photo:
        upright, content = ImageOps.exif_transpose(photo), io.BytesIO()
    scale = (12e6 / upright.width / upright.height) ** 0.5
    upright.resize((round(scale * upright.width), round(scale * upright.height))).save(content, "JPEG", quality=92)
    return content.getvalue()


@contextmanager
def folders(contents):
    """A flat folder of these photos, and a place for output."""
    with tempfile.TemporaryDirectory() as folder:
        photos = Path(folder, "photos")
        photos.mkdir()
        for number, content in enumerate(contents):
            # Bytes after the picture's end make each copy distinct.
            (photos / f"{number}.jpg").write_bytes(content + str(number).encode())
        yield photos, Path(folder, "out")


def own_run(contents, *options, kinds=("html", "pdf"), cores=None):
    with folders(contents) as (photos, out):
        command = ["-m", "tonguereport", "run", photos, "--out", out, *options]
        return measure(command, out, len(contents), kinds, cores)


def plain_run(baseline, contents, *options, kinds=("html", "pdf")):
    with folders(contents) as (photos, out):
        return measure([baseline, photos, out, *options], out, len(contents), kinds)


def compare(name, own, plain):
    speed = f"{own[0]:.1f} s against {plain[0]:.1f} s, {plain[0] / own[0]:.2f} times as fast"
    print(f"{name}: {speed}; {own[1]:.2f} GB against {plain[1]:.2f} GB", flush=True)


def rate(run, contents):
    """Photos a second, less start-up, which on a GPU would be most of the time."""
    return (len(contents) - 16) / (run(contents)[0] - run(contents[:16])[0])


@click.command(help=__doc__)
@click.argument("baseline", type=click.Path(exists=True))
@click.argument("data", type=click.Path(exists=True, path_type=Path))
@click.option("--part", "parts", type=click.Choice(PROCESSOR_PARTS + GPU_PARTS), multiple=True)
def main(baseline, data, parts):
    card = torch.cuda.get_device_name() if torch.cuda.is_available() else None
    parts, cores = parts or PROCESSOR_PARTS + (GPU_PARTS if card else ()), sorted(os.sched_getaffinity(0))
    processor = next(line for line in Path("/proc/cpuinfo").read_text().splitlines() if "model name" in line)
    print(f"{processor.split(': ')[1]}, {len(cores)} cores, bfloat16: {has_bfloat16(torch.device('cpu'))}, GPU: {card}")
    day = [example.path.read_bytes() for example in read_examples(data / "tonguexpert", split="val")[:DAY]]
    many = list(islice(cycle(day), MANY))
    if "english" in parts:
        compare(f"{DAY} device photos", own_run(day), plain_run(baseline, day))
    if "chinese" in parts:
        compare("in Chinese", own_run(day, "--lang", "zh"), plain_run(baseline, day, "--zh"))
    if "html" in parts:
        own = own_run(day, "--format", "html", kinds=["html"])
        compare("HTML only", own, plain_run(baseline, day, "--no-pdf", kinds=["html"]))
    if "large" in parts:
        large = list(islice(cycle(map(twelve_megapixels, sorted((data / "handheld").glob("*.jpg")))), LARGE_PHOTOS))
        compare(f"{LARGE_PHOTOS} photos of 12 MP", own_run(large), plain_run(baseline, large))
    if "one" in parts:
        compare("one photo", own_run(day[:1]), plain_run(baseline, day[:1]))
    if "many" in parts:
        for contents in (day, many):
            seconds, memory = own_run(contents)
            print(
                f"{len(contents)} photos: {1000 * seconds / len(contents):.0f} ms a photo, {memory:.2f} GB", flush=True
            )
    if "analysis" in parts:
        own = rate(lambda some: own_run(some, "--format", "html", kinds=["html"]), many[: MANY // 3])
        plain = rate(lambda some: plain_run(baseline, some, "--no-pdf", kinds=["html"]), many[: MANY // 3])
        print(f"analysis, with HTML: {own:.0f} photos a second against {plain:.0f}, {own / plain:.1f} times as fast")
    if "cores" in parts:
        for count in sorted({1, 2, len(cores) // 2 or 1, len(cores)}):
            print(f"{DAY} photos on {count} cores: {own_run(day, cores=cores[:count])[0]:.1f} s", flush=True)


if __name__ == "__main__":
    main()
