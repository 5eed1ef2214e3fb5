"""The nginx scheme and its importer against nginx, which also plays the backends."""

import contextlib
import http.client

import pytest
from servers import HOST

CONFIG = """
daemon off;
master_process off;
pid nginx.pid;
error_log stderr;
events {{ worker_connections 256; }}
http {{
    access_log off;
    client_body_temp_path temp;
    fastcgi_temp_path temp;
    proxy_temp_path temp;
    scgi_temp_path temp;
    uwsgi_temp_path temp;

    upstream cache {{
        hash $http_x_key consistent;  # The test sends each key in this header.
{lines}
    }}
    server {{
        listen {front};
        location / {{ proxy_pass http://cache; }}
    }}
{backends}
}}
"""


@pytest.fixture
def compare(servers, imported, owners, keys):
    """Takes `server` lines as (name, parameters), and where oddly spelled names listen."""

    def run(lines, listens=None):
        port = servers.free_port()
        config = servers.folder / "nginx.conf"
        config.write_text(
            CONFIG.format(
                front=f"{HOST}:{port}",
                lines="\n".join(f"server {name} {parameters};" for name, parameters in lines),
                backends="\n".join(
                    f'server {{ listen {(listens or {}).get(name, name)}; return 200 "{name}"; }}'
                    for name in dict(lines)
                ),
            )
        )
        servers.start("nginx", "-p", servers.folder, "-e", "stderr", "-c", config, ready=port)

        expected = []
        with contextlib.closing(http.client.HTTPConnection(HOST, port, timeout=30)) as connection:
            for key in keys:
                connection.request("GET", "/", headers={"X-Key": key.encode()})
                expected.append(connection.getresponse().read().decode())
        assert owners(imported(config), keys) == expected, lines

    return run


def addresses(servers, count):
    return [f"{HOST}:{servers.free_port()}" for _ in range(count)]


@pytest.mark.parametrize("count", [1, 2, 9, 40])
def test_weights(compare, servers, rng, count):
    choices = ["", "weight=2", "max_fails=3 weight=7"]
    compare([(name, rng.choice(choices)) for name in addresses(servers, count)])


def test_down_servers(compare, servers):
    # Few enough are down that no key meets 20 of their points in a row, where nginx stops hashing.
    parameters = ["down", "weight=5", "weight=2 down", "weight=6", "", "weight=4"]
    compare(list(zip(addresses(servers, 6), parameters, strict=True)))


@pytest.mark.parametrize(
    "repeats",
    [("", ""), ("", "weight=3"), ("weight=3", ""), ("weight=3 down", ""), ("", "weight=3 down")],
    ids=str,
)
def test_repeated_lines(compare, servers, repeats):
    a, b, c = addresses(servers, 3)
    compare([(a, repeats[0]), (b, "weight=2"), (a, repeats[1]), (c, "")])


def test_names_count_as_written(compare, servers):
    plain, padded = addresses(servers, 2)
    sockets = [f"unix:{servers.folder}/{name}" for name in ["a.sock", "b.sock", "c:80"]]
    listens = {padded.replace(":", ":0"): padded, sockets[1].replace("unix", "UNIX"): sockets[1]}
    compare([(name, "") for name in [plain, sockets[0], sockets[2], *listens]], listens)
