"""Serves a folder on 127.0.0.1, and loads its pages in headless Chromium."""

import contextlib
import functools
import http.server
import os
import shutil
import subprocess
import tempfile
import threading


class QuietHandler(http.server.SimpleHTTPRequestHandler):
    def log_message(self, *args):
        pass


@contextlib.contextmanager
def serving(folder):
    """Yields the folder's URL, without a final slash."""
    handler = functools.partial(QuietHandler, directory=folder)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        thread = threading.Thread(target=server.serve_forever)
        thread.start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()
            thread.join()


def rendered(url):
    """The page's HTML once it has loaded. CHROMIUM names the browser, if it is not on PATH."""
    browser = os.environ.get("CHROMIUM") or shutil.which("chromium")
    assert browser, "chromium is not on PATH; run scripts/setup test"
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as profile:
        command = [
            browser,
            "--headless",
            "--disable-gpu",
            "--disable-quic",
            "--no-first-run",
            "--disable-background-networking",
            "--disable-component-update",
            "--disable-sync",
            "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
            f"--user-data-dir={profile}",
            "--dump-dom",
        ]
        if os.geteuid() == 0:
            # Chromium refuses to start as root with its sandbox.
            command.append("--no-sandbox")
        result = subprocess.run([*command, url], capture_output=True, text=True, timeout=120)
    assert result.returncode == 0, result.stderr
    return result.stdout
