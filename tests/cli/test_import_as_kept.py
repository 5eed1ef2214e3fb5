"""`import` reads lists and configs as people keep them, and declines the files of other tools."""

import json
import textwrap
from contextlib import closing
from pathlib import Path

import pytest
from memcached_servers import Memcached

CONFIGS = Path(__file__).resolve().parent / "configs"
DECLINED = "not a format that keywheel reads"
POOL = """\
p:
  listen: 127.0.0.1:22100
  redis: true
  servers:
   - 127.0.0.1:22101:1
   - 127.0.0.1:22102:1
"""
UPSTREAM = "upstream u {\n  hash $uri consistent;\n  server a:1;\n}\n"


def kept(name):
    return (CONFIGS / name).read_text()


def config_map(name, entries):
    data = "".join(f"  {key}: |\n{textwrap.indent(text, '    ')}" for key, text in entries.items())
    return f"apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: {name}\ndata:\n{data}"


@pytest.fixture
def imported(keywheel):
    return lambda text, *args: json.loads(keywheel("import", "-", *args, stdin=text.encode()))


@pytest.fixture
def refused(keywheel):
    return lambda text, *args, **more: keywheel.error(
        "import", "-", *args, stdin=text.encode(), **more
    )


@pytest.mark.parametrize(
    ("text", "clean"),
    [
        (kept("django-semicolons.txt"), "oak:11211 elm:11211 ash:11211"),
        (kept("django-list.txt"), "oak:11211 elm:11211"),
        (kept("php-save-path.txt"), "oak:11211 elm:11211"),
        (kept("libmemcached-string.txt"), "oak:11211:2 elm:11211"),
        (kept("django-unix.txt"), "/run/mc1.sock /run/mc2.sock"),
        ("'a:1;b:1'", "a:1 b:1"),
        ("a:1; b:1;\nc:1;", "a:1 b:1 c:1"),
        ('[\n  "a:1",  # old\n  "[::1]:2",\n]\n', "a:1 [::1]:2"),
        ("('a:1',)", "a:1"),
        ("'LOCATION': [\n  'a:1',\n  'unix:/b',\n],\n", "a:1 /b"),
        ('"LOCATION": "a:1;b:1",', "a:1 b:1"),
        ('session.save_path = "a:1:2, b:1"', "a:1:2 b:1"),
        ("php_value[session.save_path] = /a:0:42,/b", "/a:42 /b"),
        ('--server=a/?3 --BINARY-PROTOCOL\n--SOCKET="/b"/?2 --POOL-MAX=4', "a:11211:3 /b:2"),
        ('"--SERVER=a:1 --SERVER=b:1"', "a:1 b:1"),
    ],
)
def test_a_clients_setting_gives_the_clean_lists_ring(imported, text, clean):
    scheme = ("--scheme", "libmemcached")
    assert imported(text, *scheme) == imported("\n".join(clean.split()), *scheme)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("a:1\n;b:1\n", "line 2: a semicolon"),
        ("a:1 ; primary\n", "line 1: a semicolon"),
        ("a;11211\n", "only a number"),
        ("['a:1'\n 'b:1']", "line 2: a comma is missing"),
        ("['a:1',\n 'b:1',", "line 1: the list's bracket is never closed"),
        ("['a:1,b:1']", "must be one server"),
        ("['a:1', HOST]", "only strings"),
        ("['a:1']\n['b:1']", "line 2: there is more after"),
        ("session.save_path=a:1\nsession.save_path=b:1", "line 2: a second list"),
        ("[cache]\na:1\n", '"[cache]" is not host:port'),
        ("--SERVER=a:1 --HASH=MD5", '"--HASH" may change which server'),
        ("--SERVER=a:1 b:1", "must be an option"),
        ("--SERVER=a:1/?x", 'the weight of "a:1"'),
        ('"tcp://a:1?weight=2,tcp://b:1"', "is a URL"),
    ],
)
def test_a_list_that_could_be_misread_is_refused(refused, text, cause):
    assert cause in refused(text, "--scheme", "libmemcached")


def test_gomemcache_weighs_a_server_by_its_repeats(imported, refused):
    scheme = ("--scheme", "gomemcache")
    assert imported("a:1,a:1,a:1,b:1", *scheme) == imported("a:1:3,b:1", *scheme)
    assert "is a duplicate" in refused("a:1,b:1,a:1", *scheme)
    assert "weight" in refused("a:1:1000000,a:1", *scheme)


def test_groupcache_lists_urls(keywheel, imported, refused, write_ring):
    peers = ["http://10.0.0.1:8080", "https://10.0.0.2:8080"]
    scheme = ("--scheme", "groupcache")
    assert [node["name"] for node in imported(json.dumps(peers), *scheme)["nodes"]] == peers
    assert "line 1: groupcache hashes a peer's URL" in refused("10.0.0.1:8080", *scheme)
    assert "secret" not in refused("http://me:secret@10.0.0.1", *scheme)
    assert "is a URL" in refused(peers[0], "--scheme", "dalli")

    ring = write_ring("r.json", peers, scheme="groupcache")
    Path("seen.tsv").write_text(keywheel("locate", ring, *(f"key{i}" for i in range(200))))
    found = keywheel.json("detect", "-", "seen.tsv", stdin="\n".join(peers).encode())
    assert (found["complete"], found["ranking"][0]["scheme"]) == (1, "groupcache")


@pytest.mark.parametrize(
    ("scheme", "warning"), [("redis-cluster", b"CLUSTER NODES"), ("go-redis", b"keys of its Addrs")]
)
def test_a_list_that_leaves_something_unsaid_gets_a_warning(keywheel, scheme, warning):
    assert warning in keywheel.run("import", "-", "--scheme", scheme, stdin=b"a:1,b:1").stderr


def test_kafka_lists_partitions(imported):
    nodes = imported("0\n1\n2\n", "--scheme", "kafka")["nodes"]
    assert [node["name"] for node in nodes] == ["0", "1", "2"]


def test_detect_tries_a_socket_without_its_prefix(keywheel, write_ring):
    ring = write_ring("r.json", ["/run/mc1.sock", "/run/mc2.sock"], scheme="libmemcached")
    seen = keywheel("locate", ring, *(f"key{i}" for i in range(100))).encode()
    listed = CONFIGS / "django-unix.txt"
    found = keywheel("detect", listed, "-", "--scheme", "libmemcached", "--ring", stdin=seen)
    Path("found.json").write_text(found)
    assert keywheel.json("plan", ring, "found.json")["moved"] == 0
    assert json.loads(found)["backend"] == "memcached"


@pytest.mark.parametrize(
    "text",
    [
        kept("configmap.yml"),
        config_map("m", {"LOG": "debug\n", "n.yml": POOL, "other.yml": "a: {b: c}\n"}),
        "apiVersion: v1\nkind: Service\n---\n" + kept("configmap.yml") + "---\n",
        json.dumps(
            {"apiVersion": "v1", "items": [{"kind": "ConfigMap", "data": {"n.yml": POOL}}]},
            indent=2,
        ),
    ],
)
def test_a_config_map_gives_its_pools_ring(imported, text):
    assert imported(text) == imported(POOL)


def test_choosing_an_entry_of_a_config_map(imported, refused):
    text = config_map("m", {"a.yml": POOL, "b.conf": UPSTREAM, "SERVERS": "a:1,b:1\n"})
    assert '--entry: "m/a.yml", "m/b.conf"\n' in refused(text)
    assert imported(text, "--entry", "b.conf") == imported(UPSTREAM)
    assert imported(text, "--entry", "m/a.yml") == imported(POOL)
    assert len(imported(text, "--entry", "SERVERS", "--scheme", "ring")["nodes"]) == 2
    assert 'no ConfigMap entry "c"' in refused(text, "--entry", "c")
    assert "no ConfigMap entry is a config" in refused(config_map("m", {"LOG": "debug\n"}))
    assert "takes no --entry" in refused(POOL, "--entry", "a.yml", status=2)


def test_a_fault_in_a_config_map_names_the_entry(refused):
    text = config_map("m", {"a.yml": POOL.replace("true", "yes")})
    assert 'entry "m/a.yml": line 3: redis must be' in refused(text)
    assert "broken YAML" in refused(text + "---\n,\n")


@pytest.mark.parametrize(
    "text",
    [
        kept("nginx-upsync.conf"),
        kept("nginx-service.conf"),
        UPSTREAM.replace("server a:1", "jdomain pool.test port=80"),
    ],
)
def test_servers_from_elsewhere_are_refused(refused, text):
    assert "the servers come from elsewhere" in refused(text)


def test_a_forks_sentinels_are_left_out_with_a_warning(keywheel, imported):
    path = CONFIGS / "fork-sentinels.yml"
    result = keywheel.run("import", path)
    assert json.loads(result.stdout) == imported(path.read_text().split("  sentinels")[0])
    assert b"line 7: `sentinels`" in result.stderr
    assert "would not be followed" in keywheel.error("proxy", "--test-conf", path)


OTHERS_YAML = {
    "compose": "services:\n  redis:\n    image: redis\n",
    "compose with anchors": "x-env: &e\n  listen: :80\nservices:\n  web:\n    environment: *e\n",
    "kubernetes": "apiVersion: x/v1\nkind: Fleet\nspec:\n  listen: 80\n  servers:\n  - a:1\n",
    "envoy endpoints": "endpoints:\n- lb_endpoints:\n  - endpoint: {address: {pipe: {path: a}}}\n",
    "envoy listener": "name: l\naddress:\n  socket_address: {address: a, port_value: 1}\n",
}


@pytest.mark.parametrize("text", OTHERS_YAML.values(), ids=OTHERS_YAML)
def test_another_tools_yaml_is_told_what_it_is_not(keywheel, refused, text):
    Path("other.yml").write_text(text)
    assert DECLINED in refused(text)
    assert "not a twemproxy config" in refused(text, "--format", "twemproxy")
    assert "not a twemproxy config" in keywheel.error("proxy", "--test-conf", "other.yml")
    assert "not a ring file" in keywheel.error("locate", "other.yml", "key")


def test_a_pool_may_be_named_services(imported):
    assert imported(POOL.replace("p:", "services:")) == imported(POOL)


@pytest.mark.parametrize("args", [(), ("--scheme", "ring")])
@pytest.mark.parametrize(
    "text",
    [
        kept("thanos.json"),
        kept("mcrouter.json"),
        kept("haproxy.cfg"),
        "// Ours.\n" + kept("mcrouter.json"),
        json.dumps(json.loads(kept("thanos.json"))),
        "apiVersion: v1\nkind: Service\n---\napiVersion: x/v1\nspec:\n  servers:\n  - port: 1\n",
        "apiVersion: v1\nmetadata:\n  name: {{ .Values.name }}\n  {{- include 'x' . }}\n",
        "name: a\ntype: STATIC\n---\nname: b\ntype: STATIC\n",
        "web:\n  listen: :9090\n  log: debug\n  root: /srv\n",
        "http:\n  services:\n    s:\n      servers:\n      - url: http://a:1\n",
        'vcl 4.1;\nbackend a {\n  .host = "a";\n}\n',
        "site.test {\n  reverse_proxy a:1 b:1\n}\n",
        "port 6379\nmaxmemory 1gb\n",
        "[cache]\nhost=a\nport=1\n",
        "<servers>\n<server>a:1</server>\n</servers>\n",
    ],
)
def test_another_tools_file_is_declined(refused, text, args):
    message = refused(text, *args)
    assert DECLINED in message
    assert all(name in message for name in ("twemproxy", "nginx", "host:port", "ring file"))


@pytest.mark.parametrize(
    ("scheme", "backend"),
    [
        *((name, "memcached") for name in ("libmemcached", "spymemcached", "pymemcache")),
        *((name, None) for name in ("wheel", "uhashring", "nginx")),
    ],
)
def test_a_memcached_clients_list_is_of_memcached_servers(imported, scheme, backend):
    assert imported("10.0.0.1:1", "--scheme", scheme).get("backend") == backend
    assert imported("10.0.0.1:1", "--scheme", scheme, "--backend", "redis")["backend"] == "redis"


def test_an_imported_list_can_be_counted_live(keywheel, imported, servers):
    with closing(Memcached(servers)) as server:
        server.store({"a": b"1", "b": b"2"})
        Path("r.json").write_text(json.dumps(imported(server.address, "--scheme", "pymemcache")))
        assert keywheel.json("stats", "r.json", "--live")["keys"] == 2
