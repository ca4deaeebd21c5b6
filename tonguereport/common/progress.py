"""How long jobs tell their caller where they are, without printing anything themselves."""

from collections.abc import Iterable
from typing import Protocol


class Progress(Protocol):
    """Wraps the items of one stage and yields each of them, as `tqdm` does."""

    def __call__[T](self, items: Iterable[T], stage: str, total: int) -> Iterable[T]: ...


def silent[T](items: Iterable[T], stage: str, total: int) -> Iterable[T]:
    return items
