"""Prepared training pictures, kept on disk so that memory does not grow with the data set."""

import tempfile
import threading
from typing import SupportsInt

import numpy as np


class PictureStore:
    """An append-only list of equally shaped uint8 arrays in a nameless temporary file."""

    def __init__(self) -> None:
        self._shape: tuple[int, ...] = ()
        self._bytes = 0
        self._file = tempfile.TemporaryFile()  # noqa: SIM115
        self._count = 0
        self._reading = threading.Lock()

    def append(self, picture: np.ndarray) -> None:
        self._shape, self._bytes = picture.shape, picture.nbytes
        self._file.seek(self._count * self._bytes)
        self._file.write(picture.tobytes())
        self._count += 1

    def __getitem__(self, index: SupportsInt) -> np.ndarray:
        with self._reading:
            self._file.seek(int(index) * self._bytes)
            return np.frombuffer(self._file.read(self._bytes), np.uint8).reshape(self._shape)

    def __len__(self) -> int:
        return self._count

    def close(self) -> None:
        self._file.close()
