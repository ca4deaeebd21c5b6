"""Time and peak memory of `tonguereport run` against a plain script, as whole processes in turn. Linux only.

BASELINE takes PHOTOS OUT [--no-pdf] [--zh]. DATA is laid out as weights/README.md describes. Both programs take CUDA
where it is present. The part `analysis` is meant for that, and so is `cores`.
"""

import csv
import io
import os
import shutil
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import contextmanager, suppress
from functools import partial
from itertools import cycle, islice
from pathlib import Path

import click
import numpy as np
import psutil
from PIL import Image, ImageOps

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
                peak = max(peak, sum(member.memory_full_info().pss for member in family))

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


def compare(work, own, plain, runs):
    """A row of the table. The two programs take turns, and each ratio is the median of those within a turn."""
    turns = [(own(), plain()) for _ in range(runs)]
    (seconds, memory), (plain_seconds, plain_memory) = np.median(turns, 0)
    speed = [theirs[0] / ours[0] for ours, theirs in turns]
    share = np.median([ours[1] / theirs[1] for ours, theirs in turns])
    spread = f" ({min(speed):.2f} to {max(speed):.2f})" if runs > 1 else ""
    print(
        f"| {work} | {seconds:.1f} | {plain_seconds:.1f} | {np.median(speed):.2f}{spread} "
        f"| {memory:.2f} | {plain_memory:.2f} | {share:.2f} |",
        flush=True,
    )


def rate(run, contents):
    """Photos a second, less start-up, which on a GPU would be most of the time."""
    return (len(contents) - 16) / (run(contents)[0] - run(contents[:16])[0])


def graphics_card():
    """Asked in another process: torch's pages in this one would be counted as shared, and flatter both programs."""
    question = "import torch; print(torch.cuda.get_device_name() if torch.cuda.is_available() else '')"
    return subprocess.check_output([sys.executable, "-c", question], text=True).strip() or None


def device_photos(data):
    with open(data / "tonguexpert" / "labels.csv", encoding="utf-8", newline="") as table:
        names = [row["image"] for row in csv.DictReader(table) if row["split"] == "val"]
    return [(data / "tonguexpert" / name).read_bytes() for name in names[:DAY]]


def large_photos(data):
    return list(islice(cycle(map(twelve_megapixels, sorted((data / "handheld").glob("*.jpg")))), LARGE_PHOTOS))


@click.command(help=__doc__)
@click.argument("baseline", type=click.Path(exists=True))
@click.argument("data", type=click.Path(exists=True, path_type=Path))
@click.option("--part", "parts", type=click.Choice(PROCESSOR_PARTS + GPU_PARTS), multiple=True)
@click.option("--runs", type=click.IntRange(1), default=1, help="Give the table's figures as the median of so many.")
def main(baseline, data, parts, runs):
    card, cores = graphics_card(), sorted(os.sched_getaffinity(0))
    parts = parts or PROCESSOR_PARTS + (GPU_PARTS if card else ())
    processor = next(line for line in Path("/proc/cpuinfo").read_text().splitlines() if "model name" in line)
    print(f"{processor.split(': ')[1]}, {len(cores)} cores, GPU: {card}\n")
    day = device_photos(data)
    many = list(islice(cycle(day), MANY))
    both = ("html", "pdf")
    # Each row's work, photos, options for either program, and kinds of report.
    table = {
        "english": (f"{DAY} device photos to PDF and HTML", day, [], [], both),
        "chinese": ("The same in Chinese", day, ["--lang", "zh"], ["--zh"], both),
        "html": ("The same to HTML only", day, ["--format", "html"], ["--no-pdf"], ["html"]),
        "large": (f"{LARGE_PHOTOS} photos of 12 MP", "large" in parts and large_photos(data), [], [], both),
        "one": ("One photo, from a cold start", day[:1], [], [], both),
    }
    if rows := [row for part, row in table.items() if part in parts]:
        print("| Work | Seconds | Baseline | Times as fast | Memory, GB | Baseline | Share |\n" + "|---" * 7 + "|")
    for work, contents, own_options, plain_options, kinds in rows:
        own = partial(own_run, contents, *own_options, kinds=kinds)
        compare(work, own, partial(plain_run, baseline, contents, *plain_options, kinds=kinds), runs)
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
