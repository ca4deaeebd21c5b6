"""Pictures and their tooth marks in the COCO form that labelling and training tools read."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import msgspec

from tonguereport.records import Box

_CATEGORY = {"id": 1, "name": "tooth_mark", "supercategory": "tongue"}


@dataclass(frozen=True)
class LabelledPicture:
    """`labels` says what is known of the whole picture, and becomes further keys of its entry."""

    file: str
    size: tuple[int, int]
    marks: tuple[Box, ...]
    labels: Mapping[str, object]


def to_coco(pictures: Sequence[LabelledPicture]) -> bytes:
    numbered = list(enumerate(pictures, 1))
    images = [
        {"id": number, "file_name": picture.file, "width": picture.size[0], "height": picture.size[1], **picture.labels}
        for number, picture in numbered
    ]
    marks = ((number, mark) for number, picture in numbered for mark in picture.marks)
    annotations = [
        {"id": number, "image_id": image, "category_id": 1, "bbox": box, "area": box[2] * box[3], "iscrowd": 0}
        for number, (image, box) in enumerate(marks, 1)
    ]
    head = {"info": {"description": "Tooth marks as reviewed in tonguereport"}, "licenses": []}
    return msgspec.json.encode(head | {"categories": [_CATEGORY], "images": images, "annotations": annotations})
