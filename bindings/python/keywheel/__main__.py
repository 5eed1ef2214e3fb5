"""Runs the keywheel command that the package carries."""

import os
import signal
import sys
from pathlib import Path
from typing import NoReturn

from . import _native
from ._certificates import system_ca_file


def main() -> NoReturn:
    # Python ignores these, and the command would inherit that.
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    if authorities := system_ca_file():
        for name in ("SSL_CERT_FILE", "KEYWHEEL_ETCD_CA"):
            os.environ[name] = os.environ.get(name) or authorities
    os.execv(Path(_native.__file__).parent / "bin" / "keywheel", ["keywheel", *sys.argv[1:]])


if __name__ == "__main__":
    main()
