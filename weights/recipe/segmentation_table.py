"""Write the table that the segmenter is trained and measured on.

usage: segmentation_table.py DATA OUT.csv
DATA holds tonguexpert/, biohit/ and booth/, laid out as weights/README.md describes.
"""

import csv
import sys
from pathlib import Path

# Runs of consecutive numbers, since neighbouring photos show the same person.
BIOHIT_SET_ASIDE = range(241, 301)
BOOTH_SET_ASIDE = range(620, 770)


def split(photo, set_aside):
    return "val" if int(photo.stem) in set_aside else "train"


def read(table):
    return csv.DictReader(table.read_text(encoding="utf-8").splitlines())


def rows(data):
    tonguexpert, biohit, booth = data / "tonguexpert", data / "biohit", data / "booth"
    for row in read(tonguexpert / "labels.csv"):
        yield {"image": tonguexpert / row["image"], "mask": tonguexpert / row["mask"], "split": row["split"]}
    for photo in sorted((biohit / "images").glob("*.jpg")):
        yield {"image": photo, "mask": biohit / "masks" / f"{photo.stem}.png", "split": split(photo, BIOHIT_SET_ASIDE)}
    for row in read(booth / "boxes.csv"):
        photo = booth / row["image"]
        yield row | {"image": photo, "split": split(photo, BOOTH_SET_ASIDE)}
    for photo in sorted((booth / "no_tongue").glob("*.jpg")):
        yield {"image": photo, "tongue": "no", "split": split(photo, BOOTH_SET_ASIDE)}


if __name__ == "__main__":
    with open(sys.argv[2], "w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, ["image", "split", "mask", "x", "y", "w", "h", "tongue"])
        writer.writeheader()
        writer.writerows(rows(Path(sys.argv[1]).resolve()))
