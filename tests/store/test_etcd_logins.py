"""Passwords and certificates for etcd."""

import socketserver
import ssl
import threading
from pathlib import Path

from certificates import make_certificates
from etcd import eventually, with_enough_time
from servers import HOST
from stores import environment, node_names

PASSWORD = "correct-horse-battery"


def require_a_login(cluster, key):
    """Gives the user "app" the store at `key`, and nothing else."""
    for user in ("root", "app"):
        cluster.call("auth/user/add", name=user, password=PASSWORD)
        cluster.call("auth/role/add", name=user)
        cluster.call("auth/user/grant", user=user, role=user)
    cluster.permit("app", key)
    cluster.call("auth/enable")


def start_with_tls(start_etcd, files):
    """A cluster that wants a client certificate from the authority of `files`."""
    context = ssl.create_default_context(cafile=files.ca)
    context.load_cert_chain(files.cert, files.key)
    flags = [
        f"--cert-file={files.cert}",
        f"--key-file={files.key}",
        f"--trusted-ca-file={files.ca}",
    ]
    return start_etcd(size=1, tls=context, flags=[*flags, "--client-cert-auth", "--bcrypt-cost=4"])


def test_passwords_tokens_and_permissions(keywheel, start_etcd, key, ring, watch, proxy):
    cluster = start_etcd(size=1, flags=["--bcrypt-cost=4"])
    url = cluster.url(key)
    login = environment(user="app", password=PASSWORD)
    # Clients can be given their passwords before the cluster asks for them.
    first = keywheel.json("publish", ring, url, env=login)["version"]
    require_a_login(cluster, key)

    wrong = environment(user="app", password="wrong-secret")
    message = keywheel.error("pull", url, env=wrong, timeout=30)
    assert 'refused the user "app"' in message
    assert "wrong-secret" not in message
    assert "KEYWHEEL_ETCD_USER" in keywheel.error("pull", url)
    assert "permission denied" in keywheel.error("pull", cluster.url("/other"), env=login)

    # The first watch's token expires on the way: from then on, etcd gets one that it does not know.
    expired = []

    def expire(request):
        if request.is_watch and not expired:
            expired.append(request.headers["Authorization"])
        if request.headers["Authorization"] in expired:
            request.headers.replace_header("Authorization", "forgotten.1")
        request.forward()

    relay = proxy(cluster, expire)
    Path("password").write_text(PASSWORD + "\n")
    from_file = environment(user="app", password_file="password")
    watcher = watch(cluster.url(key, [relay.port]), env=from_file)
    watcher.reaches(first)
    eventually(lambda: sum(request.is_watch for request in relay.seen) > 1)
    assert sum(request.path == "/v3/auth/authenticate" for request in relay.seen) > 1
    keywheel("add", url, "d", env=login)
    status = keywheel.json("status", url, "--wait", "30", env=login)
    assert status["version"] > first
    watcher.reaches(status["version"])
    assert not watcher.problems()


def test_a_server_that_quotes_secrets_is_not_repeated(keywheel, etcd, key, proxy):
    env = environment(user="app", password=PASSWORD)
    port = proxy(etcd, lambda request: request.answer(400, b"bad request " + request.body)).port
    assert PASSWORD not in keywheel.error("pull", etcd.url(key, [port]), env=env)

    def quote_token(request):
        if token := request.headers["Authorization"]:
            request.answer(400, f"cannot use {token}".encode())
        else:
            request.answer(200, b'{"token":"secret-token.1"}')

    message = keywheel.error("pull", etcd.url(key, [proxy(etcd, quote_token).port]), env=env)
    assert "cannot use" in message
    assert "secret-token" not in message


def test_tls_with_client_certificates(keywheel, start_etcd, key, ring, watch, tmp_path):
    files, other = make_certificates(tmp_path), make_certificates(tmp_path, "other")
    url = start_with_tls(start_etcd, files).url(key)
    good = vars(files)
    version = keywheel.json("publish", ring, url, env=environment(**good))["version"]
    watcher = watch(url, env=environment(**good))
    watcher.reaches(version)
    keywheel("add", url, "d", env=environment(**good))
    eventually(lambda: len(watcher.lines()) == 2)

    for where, settings, words in (
        (url, {"cert": files.cert, "key": files.key}, "could not be verified"),
        (url, {**good, "ca": other.ca}, "could not be verified"),
        (url.replace(HOST, "localhost"), good, "could not be verified"),
        (url, {"ca": files.ca}, "client certificate"),
        (url, {**vars(other), "ca": files.ca}, "client certificate"),
        (url, {**good, "key": other.key}, "cannot be used"),
    ):
        assert words in keywheel.error("pull", where, env=environment(timeout=20, **settings))


def test_a_hang_up_after_the_handshake_names_the_likely_cause(keywheel, tmp_path):
    """It is all that a client sees if etcd's alert is lost, which depends on timing."""
    files = make_certificates(tmp_path)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(files.cert, files.key)

    class HangUp(socketserver.BaseRequestHandler):
        def handle(self):
            context.wrap_socket(self.request, server_side=True).close()

    with socketserver.TCPServer((HOST, 0), HangUp) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        url = f"etcds://{HOST}:{server.server_address[1]}/ring"

        def attempt(seconds):
            message = keywheel.error("pull", url, env=environment(timeout=seconds, ca=files.ca))
            return "no answer in time" not in message and message

        message = with_enough_time(attempt, 1)
        server.shutdown()
    assert "client certificate" in message


def test_a_client_certificate_together_with_a_password(keywheel, start_etcd, key, ring, tmp_path):
    files, named = make_certificates(tmp_path), make_certificates(tmp_path, "named", "app")
    # The cluster trusts both authorities.
    Path(files.ca).write_text(Path(files.ca).read_text() + Path(named.ca).read_text())
    cluster = start_with_tls(start_etcd, files)
    require_a_login(cluster, key)
    url = cluster.url(key)

    both = {**vars(files), "user": "app", "password": PASSWORD}
    keywheel("publish", ring, url, env=environment(**both))
    assert node_names(keywheel, url, env=environment(**both)) == ["a", "b", "c"]
    for settings, words in (
        (vars(files), "KEYWHEEL_ETCD_USER"),
        ({**both, "password": "wrong"}, 'refused the user "app"'),
        # With logins on, etcd's JSON gateway takes no certificate that has a common name.
        ({**both, "cert": named.cert, "key": named.key}, "refused access"),
    ):
        assert words in keywheel.error("pull", url, env=environment(**settings))
