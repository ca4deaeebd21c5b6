"""The mouth alone, at the photo's full resolution."""

import io

from PIL import Image

from tonguereport.archive import photos
from tonguereport.archive.store import Store
from tonguereport.intake.photos import decode_part
from tonguereport.records import Box, Capture


def mouth_of(store: Store, capture: Capture) -> tuple[bytes, Box]:
    """A JPEG of pixels alone, and its window. Where no single tongue was found, it is the report's blur."""
    exhibit = photos.with_picture(store, capture).assessment.exhibit
    assert exhibit
    if capture.assessment.tongue is None:
        return exhibit.picture, exhibit.window
    pixels = decode_part(store.get(str(capture.photo.sha256)), exhibit.window)
    content = io.BytesIO()
    Image.fromarray(pixels).save(content, "JPEG", quality=97, subsampling=0)
    return content.getvalue(), exhibit.window
