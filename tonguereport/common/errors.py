"""The one family of errors that users see. Each message names the cause and, where there is one, the remedy."""

from tonguereport.common.messages import Translator, english, verbatim
from tonguereport.records import Note


class TongueReportError(Exception):
    """The job could not be done. Its text is English, and `cause` can be said in any language if it is a Note."""

    def __init__(self, cause: Note | str) -> None:
        super().__init__(cause)
        self.cause = cause

    def __str__(self) -> str:
        return self.said(english)

    @property
    def as_note(self) -> Note:
        return self.cause if isinstance(self.cause, Note) else verbatim("error", self.cause)

    def said(self, say: Translator) -> str:
        return say(self.cause) if isinstance(self.cause, Note) else self.cause


class UsageError(TongueReportError):
    """An option has a value that can never work, or contradicts another."""


class InputError(TongueReportError):
    """A folder, table or data set cannot be used as it is."""


class NotFoundError(InputError):
    """The archive has no such patient, visit, photo or report."""


class StaleError(InputError):
    """A decision was made on something that has changed since it was shown."""


class HiddenError(InputError):
    """A blind reader asked for a result before reading its photo."""


class ModelError(TongueReportError):
    """A model file is missing, damaged or from a newer release."""


class SetupError(TongueReportError):
    """This computer lacks something: a device, a library or a font."""


class OutputError(TongueReportError):
    """Results cannot be written where they were asked for."""


class ArchiveError(TongueReportError):
    """The archive is missing, damaged, from a newer release, or cannot be written."""
