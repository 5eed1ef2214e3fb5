"""Finds the system's authorities: a bundled TLS library looks only where its builder kept them."""

import os
from pathlib import Path

_BUNDLES = (
    "/etc/ssl/certs/ca-certificates.crt",  # Debian, Ubuntu, Arch
    "/etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem",  # Fedora, Red Hat, Amazon Linux
    "/etc/ssl/ca-bundle.pem",  # SUSE
    "/etc/ssl/cert.pem",
)


def system_ca_file() -> str:
    """The path of a PEM bundle; empty if there is none."""
    found = (path for path in _BUNDLES if Path(path).is_file())
    return os.environ.get("SSL_CERT_FILE") or next(found, "")
