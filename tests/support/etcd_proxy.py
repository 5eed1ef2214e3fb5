"""An HTTP proxy before one etcd member, through which a test delays, drops or alters requests."""

import contextlib
import http.client
import http.server
import socket
import threading

from servers import HOST


class Request(http.server.BaseHTTPRequestHandler):
    """One request. Its connection closes afterwards, with no reply unless it was given one."""

    def do_POST(self):
        self.body = self.rfile.read(int(self.headers["Content-Length"]))
        self.server.seen.append(self)
        with contextlib.suppress(OSError, http.client.HTTPException):
            self.server.intercept(self)

    @property
    def is_swap(self):
        """Whether this is the transaction that publishes: no other has two puts."""
        return self.body.count(b'"request_put"') == 2

    @property
    def is_watch(self):
        return self.path == "/v3/watch"

    def forward(self):
        """Passes the request on, and the reply back as it comes."""
        with self._upstream() as reply:
            self.answer(reply.status)
            while data := reply.read1():
                self.wfile.write(data)

    def apply(self):
        """Passes the request on, and keeps the reply from the client."""
        with self._upstream() as reply:
            return reply.read()

    def answer(self, status, body=b"", **headers):
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *args):
        pass

    @contextlib.contextmanager
    def _upstream(self):
        connection = http.client.HTTPConnection(HOST, self.server.target, timeout=60)
        with contextlib.closing(connection):
            connection.request("POST", self.path, self.body, dict(self.headers))
            yield connection.getresponse()


class Proxy(http.server.ThreadingHTTPServer):
    """Gives each Request to `intercept`, and lists them in `seen`."""

    request_queue_size = socket.SOMAXCONN

    def __init__(self, target, intercept):
        super().__init__((HOST, 0), Request)
        self.target = target
        self.intercept = intercept
        self.seen = []
        self.port = self.server_address[1]
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def close(self):
        self.shutdown()
        self.server_close()


def once(matches, action):
    """An interceptor that gives the first matching request to `action`, and forwards the rest."""
    pending = [action]

    def intercept(request):
        (pending.pop() if pending and matches(request) else Request.forward)(request)

    return intercept
