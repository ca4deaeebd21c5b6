"""Dividing labelled photos so that no patient stands on both sides."""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate

from sklearn.model_selection import StratifiedGroupKFold

from tonguereport.analysis.modelfile import SHORT_HASH
from tonguereport.common.errors import InputError
from tonguereport.intake.clues import likeness, tokens
from tonguereport.training.data.example import Example

_FEWEST_PER_CLASS = 10
_TEST_ONE_IN = 5
_AMPLE_FOR_CALIBRATION = 100

Division = tuple[list[Example], list[Example]]


@dataclass(frozen=True)
class Parts:
    """Weights are fitted on the first part and limits on the second. The third is only ever measured."""

    fitting: list[Example]
    calibration: list[Example]
    test: list[Example]


def given_split(examples: Sequence[Example]) -> Division:
    """The photos to learn from, and those that the data set itself keeps for testing."""
    learning = [example for example in examples if example.split in ("train", None)]
    test = [example for example in examples if example.split not in ("train", None)]
    tested = {likeness(example.patient_id) for example in test if example.patient_id}
    if shared := {
        example.patient_id for example in learning if example.patient_id and likeness(example.patient_id) in tested
    }:
        raise InputError(f"These patients are both in the train split and outside it: {', '.join(sorted(shared))}.")
    return learning, test


def divide(examples: Sequence[Example], seed: int, seen: Collection[str] = ()) -> Parts:
    """`seen` are the short hashes of a parent model's training photos. Their patients are never measured on."""
    patients, (learning, test) = _Patients(examples, seed, seen), given_split(examples)
    patients.require_enough(learning := _labelled(learning))
    return patients.parts(*((learning, test) if test else patients.hold_back(learning, _TEST_ONE_IN)))


def cross_validation(examples: Sequence[Example], folds: int, seed: int, seen: Collection[str] = ()) -> list[Parts]:
    """Stratified folds of the photos to learn from. A data set's own test photos stay out of all of them."""
    patients, (learning, _) = _Patients(examples, seed, seen), given_split(examples)
    patients.require_enough(learning := _labelled(learning))
    return [patients.parts(*division) for division in patients.folds(learning, folds)]


def _labelled(examples: Sequence[Example]) -> list[Example]:
    return [example for example in examples if example.label is not None]


class _Patients:
    """Whose each photo is, and whom the parent model has met."""

    def __init__(self, examples: Sequence[Example], seed: int, seen: Collection[str]) -> None:
        self._seed, self._of, seen = seed, _likely_patients(examples), set(seen)
        self._unlabelled = [example for example in given_split(examples)[0] if example.label is None]
        self._met = {self._of[example] for example in examples if example.sha256[:SHORT_HASH] in seen}

    def require_enough(self, examples: Sequence[Example]) -> None:
        for label, name in ((True, "tooth-marked"), (False, "unmarked")):
            needs = f"Training needs {name} photos of at least {_FEWEST_PER_CLASS} patients"
            if (photos := sum(example.label == label for example in examples)) < _FEWEST_PER_CLASS:
                raise InputError(f"{needs}, and has {photos} such photos to learn from. Copies count once.")
            if (count := self._count(examples, label)) < _FEWEST_PER_CLASS:
                raise InputError(f"{needs}. Going by their patient_id or their names, the {photos} are of {count}.")

    def parts(self, learning: Sequence[Example], test: Sequence[Example]) -> Parts:
        one_in = min(10, max(5, len(learning) // _AMPLE_FOR_CALIBRATION))
        fitting, calibration = self.hold_back(learning, one_in)
        apart = {self._of[example] for example in (*calibration, *test)}
        fitting += [example for example in self._unlabelled if self._of[example] not in apart]
        return Parts(fitting, calibration, self._strangers(test))

    def hold_back(self, examples: Sequence[Example], one_in: int) -> Division:
        """A model is too sure of those it has met, so strangers are held back if there are enough: up to a third."""
        pool = self._strangers(examples)
        if min(self._count(pool, label) for label in (True, False)) < _FEWEST_PER_CLASS:
            pool = list(examples)
        _, held = next(self.folds(pool, max(3, one_in * len(pool) // len(examples))))
        apart = set(held)
        return [example for example in examples if example not in apart], held

    def folds(self, examples: Sequence[Example], count: int) -> Iterator[Division]:
        labels, patients = [example.label for example in examples], [self._of[example] for example in examples]
        splitter = StratifiedGroupKFold(count, shuffle=True, random_state=self._seed)
        for kept, held in splitter.split(labels, labels, patients):
            yield [examples[index] for index in kept], [examples[index] for index in held]

    def _strangers(self, examples: Sequence[Example]) -> list[Example]:
        return [example for example in examples if self._of[example] not in self._met]

    def _count(self, examples: Sequence[Example], label: bool) -> int:
        return len({self._of[example] for example in examples if example.label == label})


def _likely_patients(examples: Sequence[Example]) -> dict[Example, str]:
    """Each photo's patient_id, or else the word at which its path narrows to a few photos, as in marked/P7/front.jpg.

    A wrong guess only keeps a few strangers together. A photo that shares nothing goes by its hash.
    """
    rarer_class = min(Counter(example.label for example in _labelled(examples)).values(), default=0)
    few = max(_FEWEST_PER_CLASS - 1, rarer_class // _FEWEST_PER_CLASS)
    photos_under = Counter(start for example in examples for start in _beginnings(example))

    def name_of(example: Example) -> str:
        narrow = (start[-1] for start in _beginnings(example) if photos_under[start] <= few)
        return likeness(example.patient_id or next(narrow, ""))

    names = {example: name_of(example) for example in examples}
    photos_of = Counter(names.values())
    return {example: name if name and photos_of[name] > 1 else example.sha256 for example, name in names.items()}


def _beginnings(example: Example) -> Iterator[tuple[str, ...]]:
    return accumulate((word,) for word in tokens(example.path.as_posix()))
