"""Endpoints that are dead, silent or not etcd."""

import json
import os
import socket

import pytest
from etcd import with_enough_time
from servers import HOST
from stores import document, environment, node_names


@pytest.fixture
def silent():
    """A listener that lets connections in, and never answers."""
    with socket.create_server((HOST, 0)) as listener:
        listener.setblocking(False)
        yield listener


def test_dead_and_silent_endpoints_are_passed_over(keywheel, etcd, key, ring, servers, silent):
    url = etcd.url(key, [servers.free_port(), silent.getsockname()[1], *etcd.ports])
    keywheel("publish", ring, url, env=environment(timeout=10))
    assert node_names(keywheel, etcd.url(key)) == ["a", "b", "c"]
    # A publish makes four requests, and only the first tries the silent one.
    silent.accept()[0].close()
    with pytest.raises(BlockingIOError):
        silent.accept()


def test_no_endpoint_answers(keywheel, servers, silent):
    dead, mute = f"{HOST}:{servers.free_port()}", f"{HOST}:{silent.getsockname()[1]}"
    # Had it waited for its timeout, this would say "within".
    assert f"cannot reach etcd: {dead}: could not connect" in keywheel.error(
        "pull", f"etcd://{dead}/k"
    )
    url = f"etcd://{mute},{dead}/k"
    message = keywheel.error("pull", url, env=environment(timeout=1), timeout=9)
    assert "within 1 s" in message
    assert f"{mute}: no answer" in message


def test_proxies_and_redirects_are_not_followed(keywheel, etcd, key, proxy):
    etcd.put(key, document("a"))
    elsewhere = proxy(etcd)
    target = f"http://{HOST}:{elsewhere.port}"
    env = {**os.environ, "http_proxy": target, "ALL_PROXY": target, "no_proxy": "", "NO_PROXY": ""}
    assert node_names(keywheel, etcd.url(key), env=env) == ["a"]
    port = proxy(etcd, lambda request: request.answer(307, Location=target + request.path)).port
    assert "HTTP 307" in keywheel.error("pull", etcd.url(key, [port]))
    assert not elsewhere.seen


@pytest.mark.parametrize("body", [b"", b"<html>", b"{}", b"[" * 100_000], ids=len)
def test_a_reply_that_is_not_etcds(keywheel, etcd, key, proxy, body):
    port = proxy(etcd, lambda request: request.answer(200, body)).port
    assert "JSON gateway" in keywheel.error("pull", etcd.url(key, [port]))


@pytest.mark.parametrize("login", [{}, {"user": "root", "password": "secret"}], ids=len)
def test_etcd_with_a_config_file_has_no_gateway_unless_told(keywheel, servers, tmp_path, login):
    port, peer = servers.free_port(), f"http://{HOST}:{servers.free_port()}"
    config = {
        "name": "only",
        "data-dir": str(tmp_path / "data"),
        "listen-client-urls": f"http://{HOST}:{port}",
        "advertise-client-urls": f"http://{HOST}:{port}",
        "listen-peer-urls": peer,
        "initial-advertise-peer-urls": peer,
        "initial-cluster": f"only={peer}",
    }
    (tmp_path / "etcd.yml").write_text(json.dumps(config))
    servers.start("etcd", f"--config-file={tmp_path / 'etcd.yml'}", ready=port)
    message = keywheel.error("pull", f"etcd://{HOST}:{port}/k", env=environment(**login))
    assert "`enable-grpc-gateway: true`" in message


def test_an_endless_reply_is_cut_off(keywheel, etcd, key, proxy):
    def flood(request):
        request.answer(200)
        while True:
            request.wfile.write(b" " * 2**20)

    def attempt(seconds):
        url = etcd.url(key, [proxy(etcd, flood).port])
        message = keywheel.error("pull", url, env=environment(timeout=seconds))
        return "no answer in time" not in message and message

    assert "larger than 64 MiB" in with_enough_time(attempt, 2)
