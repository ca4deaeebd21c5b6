"""Write the tables that the default model is trained and measured on, from the model-labelled ones beside this script.

usage: training_tables.py DATA OUT
DATA is laid out as weights/README.md describes.
"""

import csv
import sys
from pathlib import Path

HERE = Path(__file__).parent
# The last third of each camera, since photos with neighbouring numbers can show one person.
SET_ASIDE_FROM = {"biohit": 200, "booth": 516, "zhiying": 115}
NEIGHBOURS = 10
# For the unclear photos, by the sum of their two ratings from 0 to 4.
CHANCES = {"3": 0.3, "4": 0.55, "5": 0.8}


def read(name):
    return list(csv.DictReader((HERE / name).read_text(encoding="utf-8").splitlines()))


def write(path, rows):
    path.parent.mkdir(parents=True, exist_ok=True)
    with open(path, "w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, list(rows[0]))
        writer.writeheader()
        writer.writerows(rows)


def findings(data, camera):
    for row in (row for row in read("other_cameras.csv") if row["camera"] == camera):
        number = int(Path(row["image"]).stem)
        yield (
            number >= SET_ASIDE_FROM[camera],
            {
                "image": data / row["image"],
                "label": row["label"],
                "chance": CHANCES.get(row["score"]),
                "grade_source": "model",
                "patient_id": f"{camera}{number // NEIGHBOURS}",
            },
        )


def views(data):
    """Every second underside is set aside."""
    for photo in sorted((data / "underside").glob("*.jpg")):
        yield int(photo.stem) % 2 == 1, {"image": photo, "tongue": "underside"}
    for photo in sorted((data / "booth/no_tongue").glob("*.jpg"))[::2]:
        if int(photo.stem) < SET_ASIDE_FROM["booth"]:
            yield False, {"image": photo, "tongue": "no"}


def marks(data):
    for row in (*read("marks_train.csv"), *read("marks_val.csv")):
        place = {column: row.get(column) for column in ("x", "y", "length")}
        yield {"image": data / row["image"], **place, "certain": int(row.get("ratings") != "1")}


if __name__ == "__main__":
    data, out = Path(sys.argv[1]).resolve(), Path(sys.argv[2])
    sources = {camera: list(findings(data, camera)) for camera in SET_ASIDE_FROM} | {"views": list(views(data))}
    for name, rows in sources.items():
        write(out / "train" / f"{name}.csv", [row for set_aside, row in rows if not set_aside])
        write(out / "set-aside" / f"{name}.csv", [row for set_aside, row in rows if set_aside])
    write(out / "marks.csv", list(marks(data)))
