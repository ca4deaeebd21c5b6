"""Talking to a PACS: C-ECHO and C-STORE."""

import ssl
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager

from pydicom import Dataset, uid
from pynetdicom import AE, Association, evt
from pynetdicom.sop_class import Verification  # type: ignore[attr-defined]
from pynetdicom.status import STATUS_SUCCESS, STATUS_WARNING, STORAGE_SERVICE_CLASS_STATUS, code_to_category

from tonguereport.common.errors import SetupError
from tonguereport.common.pacs import Pacs
from tonguereport.records import Delivery, Note

_CONNECT_SECONDS, _ANSWER_SECONDS = 10, 30
_SYNTAXES = [uid.ExplicitVRLittleEndian, uid.ImplicitVRLittleEndian]
_DUPLICATE_INSTANCE, _RESOURCE_LIMITATION, _OUT_OF_RESOURCES = 0x0111, 0x0213, range(0xA700, 0xA800)


class PacsAwayError(SetupError):
    """The PACS cannot be talked to now. That says nothing about any one report."""


class Connection:
    def __init__(self, association: Association, pacs: Pacs) -> None:
        self._association, self.pacs = association, str(pacs)

    def echo(self) -> None:
        if not self._accepts(Verification) or self._association.send_c_echo().get("Status") != 0:
            raise PacsAwayError(Note("delivery.no_echo", {"pacs": self.pacs}))

    def deliver(self, objects: Sequence[Dataset], stored: Collection[str] = ()) -> Delivery:
        """Store those of a report's objects whose UIDs are not `stored` yet. The worst answer is the report's."""
        unsent = [dataset for dataset in objects if dataset.SOPInstanceUID not in stored]
        answers = {dataset.SOPInstanceUID: self._store(dataset) for dataset in unsent}
        uids = (*stored, *(str(instance) for instance, answer in answers.items() if answer.state == "sent"))
        worst = max(answers.values(), key=_gravity, default=Delivery("sent"))
        return Delivery(worst.state, worst.cause, uids)

    def _store(self, dataset: Dataset) -> Delivery:
        if not self._accepts(dataset.SOPClassUID):
            return Delivery("refused", Note("delivery.class_refused", {"kind": dataset.SOPClassUID.name}))
        try:
            reply = self._association.send_c_store(dataset)
        except RuntimeError:  # The association has ended.
            reply = Dataset()
        if "Status" not in reply:
            raise PacsAwayError(Note("delivery.broken_off", {"pacs": self.pacs}))
        return _answer(reply)

    def _accepts(self, sop_class: str) -> bool:
        return any(context.abstract_syntax == sop_class for context in self._association.accepted_contexts)


@contextmanager
def connect(pacs: Pacs) -> Iterator[Connection]:
    entity = AE(pacs.calling_ae)
    entity.connection_timeout = entity.acse_timeout = _CONNECT_SECONDS
    entity.dimse_timeout = entity.network_timeout = _ANSWER_SECONDS
    for sop_class in (Verification, uid.EncapsulatedPDFStorage, uid.SecondaryCaptureImageStorage):
        entity.add_requested_context(sop_class, _SYNTAXES)
    tls = (_tls_context(pacs), pacs.host) if pacs.tls else None
    opened: list[object] = []
    try:
        association = entity.associate(
            pacs.host,
            pacs.port,
            ae_title=pacs.called_ae,
            tls_args=tls,
            evt_handlers=[(evt.EVT_CONN_OPEN, opened.append)],
        )
    except (OSError, UnicodeError) as error:  # The host's name is not known.
        raise PacsAwayError(Note("delivery.unreachable", {"pacs": str(pacs)})) from error
    if not association.is_established:
        raise PacsAwayError(_why_not(association, pacs, bool(opened)))
    try:
        yield Connection(association, pacs)
    except BaseException:
        association.abort()
        raise
    association.release()


def _gravity(answer: Delivery) -> tuple[bool, bool, bool]:
    return answer.state == "waiting", answer.state == "refused", answer.cause is not None


def _why_not(association: Association, pacs: Pacs, reached: bool) -> Note:
    values = {"pacs": str(pacs), "title": pacs.calling_ae}
    if association.is_rejected:
        reply = association.acceptor.primitive
        return Note("delivery.rejected", {**values, "reason": reply.reason_str if reply else "?"})
    if association.rejected_contexts:
        return Note("delivery.no_storage", values)
    if reached:
        return Note("delivery.broken_off", values)
    return Note("delivery.unreachable_or_untrusted" if pacs.tls else "delivery.unreachable", values)


def _tls_context(pacs: Pacs) -> ssl.SSLContext:
    """The PACS's certificate is always checked, against `ca_file` or this computer's own authorities."""
    try:
        context = ssl.create_default_context(cafile=pacs.ca_file)
        if pacs.certificate:
            # Without a password, OpenSSL would ask for that of an encrypted key on the terminal.
            context.load_cert_chain(pacs.certificate, pacs.key, password="")
    except OSError as error:
        raise PacsAwayError(Note("delivery.tls_files", {"cause": error.strerror or str(error)})) from error
    return context


def _answer(reply: Dataset) -> Delivery:
    """By PS3.4 B.2.3: after a warning the object is stored, and of the failures only a lack of resources may pass."""
    status, category = reply.Status, code_to_category(reply.Status)
    if category == STATUS_SUCCESS or status == _DUPLICATE_INSTANCE:
        return Delivery("sent")
    meaning = reply.get("ErrorComment") or STORAGE_SERVICE_CLASS_STATUS.get(status, ("", category))[1]
    values = {"status": f"{status:04X}", "meaning": str(meaning)}
    if category == STATUS_WARNING:
        return Delivery("sent", Note("delivery.warning", values))
    if status in _OUT_OF_RESOURCES or status == _RESOURCE_LIMITATION:
        return Delivery("waiting", Note("delivery.busy", values))
    return Delivery("refused", Note("delivery.failure", values))
