"""The frozen records that pass between the stages. Coordinates are pixels of the upright photo at full size."""

from __future__ import annotations

import datetime
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Literal

Status = Literal["assessed", "retake", "unreadable"]
Finding = Literal["tooth_marked", "not_tooth_marked"]
Grade = Literal["none", "light", "severe"]
Side = Literal["left", "right", "tip"]
DateSource = Literal["option", "exif", "path", "roster", "file_time", "dicom"]
Match = Literal["name", "folder", "pattern", "roster_image", "roster_id", "assignment", "dicom"]
State = Literal["preliminary", "final", "amended", "withdrawn"]
Box = tuple[int, int, int, int]
Points = tuple[tuple[int, int], ...]

_DISPUTES = (
    "several_patients",
    "same_photo",
    "other_name",
    "other_birth_date",
    "other_issuer",
    "header_differs",
    "headers_differ",
)


@dataclass(frozen=True)
class Note:
    """Something to tell the user, in no language yet: a key of the message catalogues and the values it names."""

    key: str
    values: Mapping[str, str | int] = field(default_factory=dict)

    @property
    def name(self) -> str:
        """The key without its section, which programs may rely on: "blurred"."""
        return self.key.partition(".")[2]

    @property
    def is_fault(self) -> bool:
        """Whether it tells of something that the job could not do, as opposed to something worth knowing."""
        return self.key.startswith(("failure.", "decision."))


@dataclass(frozen=True)
class Tongue:
    """`lean` is the degrees by which the tip points to the right of straight down, or 0 if that was not measured."""

    box: Box
    outline: Points
    lean: int = 0


@dataclass(frozen=True)
class Region:
    """One place that speaks for tooth marks. `score` is its peak on the heat map's scale of 0 to 1."""

    box: Box
    contour: Points
    score: float
    side: Side


@dataclass(frozen=True)
class Exhibit:
    """All that a report shows of a photo: a JPEG of its part `window`, and a grey PNG of heat over `heat_window`."""

    picture: bytes
    window: Box
    heat: bytes | None = None
    heat_window: Box | None = None


@dataclass(frozen=True)
class Assessment:
    """What one model made of one photo. Only the status `assessed` has a finding; the others have a reason."""

    status: Status
    reason: Note | None = None
    finding: Finding | None = None
    borderline: bool | None = None
    probability: float | None = None
    grade: Grade | None = None
    tongue: Tongue | None = None
    regions: tuple[Region, ...] = ()
    exhibit: Exhibit | None = field(default=None, repr=False)

    @property
    def localised(self) -> bool | None:
        """For a positive finding, whether the map could place the marks."""
        return bool(self.regions) if self.finding == "tooth_marked" else None


@dataclass(frozen=True)
class PhotoFile:
    """A photo as found. `file` is relative to the photo folder, with forward slashes."""

    file: str
    sha256: str | None
    modified: datetime.date
    taken: datetime.date | None = None
    problem: Note | None = field(default=None, hash=False)
    dicom: DicomHeader | None = None


@dataclass(frozen=True)
class DicomHeader:
    """What a DICOM file says of its patient and study, which an exported report may join."""

    patient: Patient | None
    issuer: str | None = None
    study_date: datetime.date | None = None
    study_time: str | None = None
    study_id: str | None = None
    study_uid: str | None = None
    series_uid: str | None = None
    instance_uid: str | None = None
    class_uid: str | None = None
    #: The name as the header spells it, with all its component groups.
    person_name: str | None = None


@dataclass(frozen=True)
class Patient:
    """A person, with what the roster or a DICOM header says of one visit. `time` is that visit's time of day."""

    id: str
    name: str | None = None
    sex: str | None = None
    birth_date: datetime.date | None = None
    age: str | None = None
    physician: str | None = None
    notes: str | None = None
    encounter: str | None = None
    department: str | None = None
    time: str | None = None
    complaint: str | None = None
    accession: str | None = None


@dataclass(frozen=True)
class Filing:
    """Whose photo it is and of which day. `conflict` says why a photo that seemed to be someone's is no one's."""

    date: datetime.date
    date_source: DateSource
    patient: Patient | None = None
    matched_by: Match | None = None
    conflict: Note | None = None
    #: For an unidentified photo: the ids of those whose it may be, the likeliest first.
    suggestions: tuple[str, ...] = ()
    #: Whether the id is known to be the hospital's own, so that a PACS would file it under the same person.
    hospital_id: bool = False

    def doubted(self, conflict: Note, suggestions: tuple[str, ...] = ()) -> Filing:
        unfiled = replace(self, patient=None, matched_by=None, hospital_id=False)
        return replace(unfiled, conflict=conflict, suggestions=suggestions)

    @property
    def disputed(self) -> bool:
        """Whether the photo is claimed for several patients. Other conflicts cast no doubt on an earlier filing."""
        return self.conflict is not None and self.conflict.name in _DISPUTES


Filed = tuple[PhotoFile, Filing]


@dataclass(frozen=True)
class Agreement:
    """How a model did on `photos` that it never saw. `model_labelled` is the share of labels that no person made."""

    photos: int
    labels: str | None
    accuracy: float | None
    recall: float | None
    specificity: float | None
    model_labelled: float | None


@dataclass(frozen=True)
class ModelInfo:
    """What reports say about a model. `sha256` covers its networks, all limits and the analysis code's version."""

    name: str
    sha256: str
    threshold: float
    borderline: tuple[float, float]
    agreement: Agreement


@dataclass(frozen=True)
class Review:
    """A physician's conclusion on one photo. `struck` numbers regions from 1, as the model `model` drew them."""

    id: str
    reviewer: str
    at: datetime.datetime
    finding: Finding | Literal["unassessable"]
    grade: Grade | None
    model: str
    struck: tuple[int, ...] = ()
    note: str = ""
    #: Every mark as the physician left it. None means the model's regions, less those struck.
    marks: tuple[Box, ...] | None = None


@dataclass(frozen=True)
class Observations:
    """What a physician records beside tooth marks, as keys of the catalogues' sections of the same names."""

    colour: Literal["light_red", "pale", "red", "crimson", "bluish_purple"] | None = None
    shape: tuple[Literal["enlarged", "thin", "fissured", "prickly", "stasis_spots"], ...] = ()
    coating_colour: Literal["white", "yellow", "grey_black"] | None = None
    coating: tuple[
        Literal["thin", "thick", "moist", "slippery", "dry", "greasy", "curdy", "peeled", "scanty"], ...
    ] = ()


@dataclass(frozen=True)
class Signature:
    """A physician's signing of a visit. An amendment has the id of the report that it `amends`, and a `reason`."""

    physician: str
    at: datetime.datetime
    #: The review came from a file, so the name is not verified.
    imported: bool = False
    observations: Observations = Observations()
    note: str = ""
    amends: str | None = None
    reason: str | None = None


@dataclass(frozen=True)
class Capture:
    """One photo, with everything that is known of it."""

    photo: PhotoFile
    filing: Filing
    assessment: Assessment
    model: ModelInfo
    review: Review | None = None
    #: That of the report which covers this photo. A photo that came after the signing is still preliminary.
    state: State = "preliminary"

    @property
    def patient_id(self) -> str | None:
        return self.filing.patient.id if self.filing.patient else None

    @property
    def visit_key(self) -> str:
        return visit_key(self.filing.date, self.patient_id, self.photo.sha256)

    @property
    def finding(self) -> str:
        """The physician's finding where there is one, and otherwise the model's or the reason that it has none."""
        return self.review.finding if self.review else self.assessment.finding or self.assessment.status

    @property
    def struck(self) -> tuple[int, ...]:
        """The regions that a physician struck, if they are still the ones drawn."""
        return self.review.struck if self.review and self.review.model == self.model.sha256 else ()

    @property
    def marks(self) -> tuple[Box, ...]:
        """The marks that stand: the physician's where there is a review, and otherwise the model's."""
        if self.review and self.review.finding != "tooth_marked":
            return ()
        if self.review and self.review.marks is not None:
            return self.review.marks
        regions = enumerate(self.assessment.regions, 1)
        return tuple(region.box for number, region in regions if number not in self.struck)

    def without_pictures(self) -> Capture:
        return replace(self, assessment=replace(self.assessment, exhibit=None))


@dataclass(frozen=True)
class Visit:
    """What one report covers: a patient's photos of one day, or a single unidentified photo."""

    captures: tuple[Capture, ...]
    earlier: tuple[Visit, ...] = ()
    signature: Signature | None = None

    @property
    def state(self) -> State:
        if self.signature is None:
            return "preliminary"
        return "amended" if self.signature.amends else "final"

    @property
    def patient(self) -> Patient | None:
        return self.captures[0].filing.patient

    @property
    def date(self) -> datetime.date:
        return self.captures[0].filing.date

    @property
    def key(self) -> str:
        return self.captures[0].visit_key

    @property
    def label(self) -> str:
        return self.patient.id if self.patient else self.captures[0].photo.file

    @property
    def readable(self) -> tuple[Capture, ...]:
        """Each distinct photo that could be decoded."""
        read = {
            capture.photo.sha256: capture
            for capture in reversed(self.captures)
            if capture.assessment.status != "unreadable"
        }
        return tuple(capture for capture in self.captures if read.get(capture.photo.sha256) is capture)


@dataclass(frozen=True)
class Report:
    """One visit's report as files, by format. `failure` says why a format that was asked for is missing."""

    id: str
    files: Mapping[str, bytes] = field(repr=False)
    failure: Note | None = None
    #: What is worth knowing and cost no file, such as a picture that a template could not load.
    notices: tuple[Note, ...] = ()


@dataclass(frozen=True)
class Delivery:
    """How far a signed report is on its way to the PACS. One that is `held` goes only on request."""

    state: Literal["held", "waiting", "sent", "refused"]
    cause: Note | None = None
    #: The objects that the PACS has acknowledged.
    uids: tuple[str, ...] = ()


def visit_key(date: datetime.date, patient_id: str | None, photo: str | None = None) -> str:
    """A visit's name, safe in a URL. An unidentified photo is a visit of its own."""
    return f"{date}-u{photo}" if patient_id is None else f"{date}-p{patient_id.encode().hex()}"


def split_visit_key(key: str) -> tuple[datetime.date, str | None]:
    """The date and the patient's id. Raises ValueError if it is no key."""
    return datetime.date.fromisoformat(key[:10]), bytes.fromhex(key[12:]).decode() if key[11:12] == "p" else None
