"""A study of agreement as a page, and as a few lines of text."""

from collections.abc import Iterator
from pathlib import Path

from tonguereport.archive import photos
from tonguereport.clinic.agreement import Estimate, Study
from tonguereport.clinic.clinic import Clinic
from tonguereport.common.files import write_whole
from tonguereport.common.messages import Translator
lazy from tonguereport.report.figures import thumbnail
lazy from tonguereport.report.templating import Templates

_MOST_PICTURES, _PICTURE_SIDE = 200, 480


def in_words(estimate: Estimate, say: Translator, is_share: bool) -> str:
    if estimate.value is None:
        return say("agreement.too_few" if is_share else "agreement.no_kappa", hits=estimate.hits, total=estimate.total)
    value, low, high = (
        format(end, ".0%" if is_share else ".2f") for end in (estimate.value, estimate.low, estimate.high)
    )
    return say("agreement.estimate", value=value, low=low, high=high)


def summary(study: Study, lang: str) -> Iterator[str]:
    say = Translator(lang)
    for kind, comparison in (("blind", study.blind), ("reviews", study.reviews)):
        yield say(f"agreement.{kind}")
        if not comparison.with_model:
            yield f"  {say('agreement.none')}"
        pooled = [comparison.pooled] if comparison.pooled and len(comparison.with_model) > 1 else []
        for pair in (*pooled, *comparison.with_model, *comparison.between_readers):
            names = f"{pair.first or say('agreement.pooled')} – {pair.second or say('agreement.model')}"
            figures = {"sensitivity": pair.sensitivity, "specificity": pair.specificity, "kappa": pair.kappa}
            said = (
                f"{say(f'agreement.{name}')} {in_words(estimate, say, name != 'kappa')}"
                for name, estimate in figures.items()
                if estimate
            )
            yield f"  {names}: {say('agreement.photo_count', count=pair.photos)}; {'; '.join(said)}"


def write(clinic: Clinic, study: Study, path: Path) -> Path:
    """The page stands alone, so each disagreement links to its tongue further down. It names no patient."""
    disputed = dict.fromkeys(case.photo for case in (*study.blind.disagreements, *study.reviews.disagreements))
    captures = filter(None, (photos.capture(clinic.store, photo) for photo in list(disputed)[:_MOST_PICTURES]))
    exhibits = {
        capture.photo.sha256: photos.with_picture(clinic.store, capture).assessment.exhibit for capture in captures
    }
    pictures = {photo: thumbnail(exhibit, _PICTURE_SIDE) for photo, exhibit in exhibits.items() if exhibit}
    page = Templates(clinic.look).render(
        "agreement.html",
        study=study,
        pictures=pictures,
        left_out=len(disputed) - len(pictures),
        link=lambda disagreement: f"#photo-{disagreement.photo[:12]}",
    )
    return write_whole(path, page.encode())
