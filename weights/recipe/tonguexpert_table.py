"""Turn the public TonguExpert download into reduced photos, masks and labels.csv.

usage: tonguexpert_table.py DOWNLOAD OUT
DOWNLOAD holds TongueImage/ and Phenotypes/. The ids of each split are listed beside this script.
"""

import csv
import sys
from pathlib import Path

from PIL import Image

LONGEST_SIDE = 512
GRADES = ("light", "severe")


def column(download, table, heading):
    with open(download / "Phenotypes" / table, encoding="utf-8") as file:
        return {row["SID"]: row[heading] for row in csv.DictReader(file, delimiter="\t")}


def splits():
    for split in ("train", "val"):
        numbers = (Path(__file__).parent / f"tonguexpert_{split}.txt").read_text(encoding="utf-8").split()
        yield from ((f"TE{int(number):07}", split) for number in numbers)


def rows(download):
    manual = column(download, "L1_Labels_Manual.txt", "labels_tooth_mk")
    predicted = column(download, "L2_Labels_Predict.txt", "tooth_mk_label")
    counts = column(download, "P52_Toothmark_Shape.txt", "tooth_mk_num")
    for sid, split in sorted(splits()):
        # NA means "not graded" in the manual table, and "no marks" in the other two.
        marks = int(counts[sid]) if counts[sid].isdigit() else 0
        by_people = manual.get(sid) in GRADES
        grade = manual[sid] if by_people else predicted[sid]
        yield {
            "image": f"images/{sid}.jpg",
            "mask": f"masks/{sid}.png",
            "split": split,
            "label": int(marks > 0),
            "grade": grade if marks else "none",
            "grade_source": "manual" if by_people else "model",
            "marks": marks,
        }


def reduce_pictures(download, out, row):
    name = Path(row["image"]).name
    photo = Image.open(download / "TongueImage/Raw" / name).convert("RGB")
    photo.thumbnail((LONGEST_SIDE, LONGEST_SIDE), Image.Resampling.LANCZOS)
    photo.save(out / row["image"], quality=90)
    mask = Image.open(download / "TongueImage/Mask" / name).convert("L").resize(photo.size)
    mask.point(lambda level: 255 * (level > 127), "1").save(out / row["mask"])


if __name__ == "__main__":
    download, out = map(Path, sys.argv[1:])
    for folder in ("images", "masks"):
        (out / folder).mkdir(parents=True, exist_ok=True)
    table = list(rows(download))
    for row in table:
        reduce_pictures(download, out, row)
    with open(out / "labels.csv", "w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, list(table[0]))
        writer.writeheader()
        writer.writerows(table)
