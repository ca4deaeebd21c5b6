"""Dividing labelled photos so that no patient stands on both sides."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from sklearn.model_selection import StratifiedGroupKFold

from tonguereport.errors import InputError
from tonguereport.training.dataset import Example

_FEWEST_PER_CLASS = 10
_AMPLE_FOR_CALIBRATION = 100


@dataclass(frozen=True)
class Parts:
    """Weights are fitted on the first part and limits on the second. The third is only ever measured."""

    fitting: list[Example]
    calibration: list[Example]
    test: list[Example]


def given_split(examples: Sequence[Example]) -> tuple[list[Example], list[Example]]:
    """The photos to learn from, and those that the data set itself keeps for testing."""
    learning = [example for example in examples if example.split in ("train", None)]
    test = [example for example in examples if example.split not in ("train", None)]
    if shared := {one.patient_id for one in learning if one.patient_id} & {one.patient_id for one in test}:
        raise InputError(f"These patients are both in the train split and outside it: {', '.join(sorted(shared))}.")
    return learning, test


def divide(examples: Sequence[Example], seed: int) -> Parts:
    learning, test = _with_enough_patients(examples)
    if not test:
        learning, test = next(_folds(learning, 5, seed))
    return _with_calibration(learning, test, seed)


def cross_validation(examples: Sequence[Example], folds: int, seed: int) -> list[Parts]:
    """Stratified folds of the photos to learn from. A data set's own test photos stay out of all of them."""
    learning, _ = _with_enough_patients(examples)
    return [_with_calibration(kept, held, seed) for kept, held in _folds(learning, folds, seed)]


def _with_enough_patients(examples: Sequence[Example]) -> tuple[list[Example], list[Example]]:
    learning, test = given_split(examples)
    for label, name in ((True, "tooth-marked"), (False, "unmarked")):
        if (count := len({_person(one) for one in learning if one.label == label})) < _FEWEST_PER_CLASS:
            raise InputError(f"Training needs {name} photos of at least {_FEWEST_PER_CLASS} patients, and has {count}.")
    return learning, test


def _with_calibration(learning: list[Example], test: list[Example], seed: int) -> Parts:
    one_in = min(10, max(5, len(learning) // _AMPLE_FOR_CALIBRATION))
    return Parts(*next(_folds(learning, one_in, seed)), test)


def _person(example: Example) -> str:
    return example.patient_id or example.sha256


def _folds(examples: Sequence[Example], count: int, seed: int) -> Iterator[tuple[list[Example], list[Example]]]:
    labels, people = [example.label for example in examples], [_person(example) for example in examples]
    for kept, held in StratifiedGroupKFold(count, shuffle=True, random_state=seed).split(labels, labels, people):
        yield [examples[index] for index in kept], [examples[index] for index in held]
