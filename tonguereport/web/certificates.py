"""The certificates that a station makes for a clinic that has none.

Phones trust an authority once. It may only vouch for private addresses and the station's own names, so its key is of
no use against any public site. The server's certificate is made anew at each start, for the addresses of that day.
"""

import datetime
from collections.abc import Sequence
from ipaddress import ip_network
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from tonguereport.common.files import write_whole
from tonguereport.web.address import as_number

_PRIVATE_NETWORKS = ("10.0.0.0/8", "172.16.0.0/12", "192.168.0.0/16", "127.0.0.0/8", "::1/128")
_AUTHORITY_DAYS = 3650
_SERVER_DAYS = 820  # Apple's devices refuse more than 825.


def issue(folder: Path, names: Sequence[str]) -> tuple[Path, x509.Certificate]:
    """A file with the server's key and certificate, and the authority that devices need to trust."""
    key, authority = _authority(folder / "authority.pem", names)
    server_key = ec.generate_private_key(ec.SECP256R1())
    alternatives = [x509.IPAddress(number) if (number := as_number(name)) else x509.DNSName(name) for name in names]
    server = (
        _certificate("tonguereport station", server_key, _SERVER_DAYS)
        .issuer_name(authority.subject)
        .add_extension(x509.SubjectAlternativeName(alternatives), critical=False)
        .add_extension(x509.ExtendedKeyUsage([x509.ExtendedKeyUsageOID.SERVER_AUTH]), critical=False)
        .add_extension(x509.AuthorityKeyIdentifier.from_issuer_public_key(key.public_key()), critical=False)
        .sign(key, hashes.SHA256())
    )
    return _save(folder / "server.pem", server_key, server), authority


def fingerprint(certificate: x509.Certificate) -> str:
    return certificate.fingerprint(hashes.SHA256()).hex(" ").upper()


def as_file(certificate: x509.Certificate) -> bytes:
    return certificate.public_bytes(serialization.Encoding.PEM)


def _authority(path: Path, names: Sequence[str]) -> tuple[ec.EllipticCurvePrivateKey, x509.Certificate]:
    scope = _scope(names)
    if path.exists():
        content = path.read_bytes()
        key, kept = serialization.load_pem_private_key(content, None), x509.load_pem_x509_certificate(content)
        permitted = kept.extensions.get_extension_for_class(x509.NameConstraints).value.permitted_subtrees
        lasts = kept.not_valid_after_utc > _now() + datetime.timedelta(_SERVER_DAYS)
        if lasts and set(scope) <= set(permitted or ()) and isinstance(key, ec.EllipticCurvePrivateKey):
            return key, kept
    key, name = ec.generate_private_key(ec.SECP256R1()), f"tonguereport authority {_now():%Y-%m-%d %H%M%S}"
    signs_certificates = x509.KeyUsage(False, False, False, False, False, True, True, False, False)
    authority = (
        _certificate(name, key, _AUTHORITY_DAYS)
        .issuer_name(_subject(name))
        .add_extension(x509.BasicConstraints(ca=True, path_length=0), critical=True)
        .add_extension(signs_certificates, critical=True)
        .add_extension(x509.ExtendedKeyUsage([x509.ExtendedKeyUsageOID.SERVER_AUTH]), critical=False)
        .add_extension(x509.NameConstraints(scope, None), critical=True)
        .sign(key, hashes.SHA256())
    )
    _save(path, key, authority)
    return key, authority


def _scope(names: Sequence[str]) -> list[x509.GeneralName]:
    private = [ip_network(network) for network in _PRIVATE_NETWORKS]
    scope: list[x509.GeneralName] = [x509.IPAddress(network) for network in private]
    # Without any entry for host names, every host name would be allowed.
    for name in dict.fromkeys(["localhost", *names]):
        if not (number := as_number(name)):
            scope.append(x509.DNSName(name))
        elif not any(number in network for network in private):
            scope.append(x509.IPAddress(ip_network(number)))
    return scope


def _certificate(name: str, key: ec.EllipticCurvePrivateKey, days: int) -> x509.CertificateBuilder:
    return (
        x509.CertificateBuilder()
        .subject_name(_subject(name))
        .public_key(key.public_key())
        .serial_number(x509.random_serial_number())
        .not_valid_before(_now() - datetime.timedelta(1))  # Phones' clocks differ.
        .not_valid_after(_now() + datetime.timedelta(days))
        .add_extension(x509.SubjectKeyIdentifier.from_public_key(key.public_key()), critical=False)
    )


def _subject(name: str) -> x509.Name:
    return x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, name)])


def _now() -> datetime.datetime:
    return datetime.datetime.now(datetime.UTC)


def _save(path: Path, key: ec.EllipticCurvePrivateKey, certificate: x509.Certificate) -> Path:
    secret = key.private_bytes(
        serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )
    written = write_whole(path, secret + as_file(certificate))
    written.chmod(0o600)
    return written
