"""Throwaway TLS files, made with openssl."""

import subprocess
from types import SimpleNamespace


def make_certificates(folder, name="test", common_name=None):
    """An authority, and one certificate from it that serves for 127.0.0.1 and for clients."""
    ca, ca_key, cert, key = (
        folder / f"{name}-{part}.pem" for part in ("ca", "cakey", "cert", "key")
    )
    new = [
        "openssl",
        "req",
        "-x509",
        "-newkey",
        "ec",
        "-pkeyopt",
        "ec_paramgen_curve:P-256",
        "-nodes",
    ]
    signed = ["-CA", ca, "-CAkey", ca_key, "-addext", "subjectAltName=IP:127.0.0.1"]
    subject = f"/O={name}" + (f"/CN={common_name}" if common_name else "")
    for words in (
        ["-subj", f"/CN={name}-ca", "-keyout", ca_key, "-out", ca],
        ["-subj", subject, "-keyout", key, "-out", cert, *signed],
    ):
        subprocess.run([*new, *words], check=True, capture_output=True)
    return SimpleNamespace(ca=str(ca), cert=str(cert), key=str(key))
