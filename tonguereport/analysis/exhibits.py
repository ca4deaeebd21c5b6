"""The part of a photo that reports may show: the mouth, or a blur where no mouth was found."""

import cv2
import numpy as np

from tonguereport.common.geometry import Window, shrunk_for_show
from tonguereport.common.photo import Photo
from tonguereport.common.pictures import fitted, to_jpeg
from tonguereport.records import Exhibit

_LONGEST_SIDE, _KILOBYTES = 680, 100
_MARGIN = 0.12
# Too few cells to tell one face from another, and enough to see what the camera was pointed at.
_BLUR_CELLS = 7


def mouth_exhibit(photo: Photo, tongue: Window) -> Exhibit:
    margin = _MARGIN * min(tongue.width, tongue.height)
    window = tongue.padded(margin, margin).within(Window.whole(photo.pixels))
    size = fitted(window.width, window.height, min(_LONGEST_SIDE, max(window.width, window.height)))
    return Exhibit(to_jpeg(shrunk_for_show(window.of(photo.pixels), size), _KILOBYTES), photo.full_size_box(window))


def blurred_exhibit(photo: Photo) -> Exhibit:
    cells = Window.whole(photo.pixels).cut(photo.pixels, fitted(*photo.size, _BLUR_CELLS))
    picture = cv2.GaussianBlur(cv2.resize(cells, fitted(*photo.size, 240), interpolation=cv2.INTER_CUBIC), (0, 0), 8)
    return Exhibit(to_jpeg(np.asarray(picture), _KILOBYTES), (0, 0, *photo.size))
