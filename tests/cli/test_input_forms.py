"""Input as people save it: the clean file's result, or a message that names the cause."""

import os
from pathlib import Path

import pytest

MARK = "\ufeff"
NBSP = "\u00a0"
ESCAPES = ["\x1b[31mred", "\x9b31mred"]

RING = """\
{"keywheel": 1, "scheme": "ring", "options": {"hash": "md5", "points": 8}, "nodes": [
  {"name": "café", "weight": 2},
  {"name": "[::1]:80"}
]}
"""
TWEMPROXY = """\
pool:
  hash: md5
  timeout: 400
  servers:
  - 10.0.0.1:80:2 café
  - "[::1]:80:1"
"""
NGINX = """\
upstream pool {
  hash $uri consistent;
  server café:80 weight=2;
  server [::1]:80;
}
"""
NGINX_REPORT = """\
nginx: the configuration file /etc/nginx/nginx.conf syntax is ok
nginx: configuration file /etc/nginx/nginx.conf test is successful
"""

# Each kind's clean text, and the command that reads it from the file `input` or standard input.
KINDS = {
    "ring": (RING, "stats input --json"),
    "ring-import": (RING, "import input"),
    "twemproxy": (TWEMPROXY, "import input"),
    "nginx": (NGINX, "import input"),
    "list": ("café:80:2\n[::1]:80\n", "import input --scheme LibMemcached"),
    "observed": ("k1\tcafé\nk2\t[::1]:80\n", "detect ring.json input --scheme Ring --json"),
    "keys": ("k1\nclé\n", "locate ring.json --keys input"),
    "counted": ("k1\nclé\n", "stats ring.json --keys input --json"),
    "script": ("ADD_NODE thé 2\nLOOKUP k1\nWEIGHTS\n", "shell ring.json"),
}
KEY_FILES = {"keys", "counted"}
COMMENTED = set(KINDS) - KEY_FILES - {"ring", "ring-import"}

# Ways to save a file, and the kinds for which they change nothing.
FORMS = {
    "crlf": (lambda text: text.replace("\n", "\r\n"), KINDS),
    "mark": (lambda text: MARK + text, KINDS),
    "no-final-newline": (lambda text: text[:-1], KINDS),
    "all-three": (lambda text: MARK + text.replace("\n", "\r\n")[:-1], KINDS),
    "blank-lines": (lambda text: "\r\n" + text.replace("\n", "\n\n"), set(KINDS) - {"keys"}),
    "trailing-spaces": (lambda text: text.replace("\n", "  \n"), set(KINDS) - KEY_FILES),
    "comments": (lambda text: "# née: {a}\n" + text.replace("\n", "\n  # b;\n"), COMMENTED),
    "joined": (lambda text: MARK + text.replace("\n", "\n" + MARK), KEY_FILES | {"script"}),
}

# (kind, old text, new text)
SAME = [
    ("ring", '"ring"', '"Ring"'),
    ("ring", '"md5", "points": 8', '"MD5", "points": "8"'),
    ("ring", '"weight": 2', '"weight": "2"'),
    ("ring", "café", r"caf\u00e9"),
    ("twemproxy", "md5", '"MD5"'),
    ("twemproxy", "400", '"400"'),
    ("twemproxy", "pool:\n  hash: md5", "base: &base\n  hash: md5\npool:\n  <<: *base"),
    (
        "twemproxy",
        "pool:\n  hash: md5\n  timeout: 400\n  servers:",
        "%YAML 1.1\n---\npool:\n  hash: md5\n  servers: &a",
    ),
    ("nginx", "weight=2", '"weight=2"'),
    ("nginx", "upstream", NGINX_REPORT + "upstream"),
    ("list", "café:80:2\n", '"café:80:2", # big\n'),
    ("observed", "\tcafé", '\t"café"\tsecond-replica'),
    ("script", "ADD_NODE thé 2", ' add_node\t"thé"  "2" # why'),
]

# (kind, old text, new text, part of the message)
REFUSED = [
    (
        "ring",
        '"weight": 2',
        '"weight": 2, "weight": 3',
        'nodes[0]: the field "weight" is given twice',
    ),
    ("ring", '"points": 8', '"points": 8, "points": 8', '"points" is given twice'),
    ("ring", '"scheme"', '"Scheme"', 'did you mean "scheme"'),
    (
        "ring",
        '  {"name"',
        NBSP + '{"name"',
        "line 2, column 1: not valid JSON: there is an invisible",
    ),
    ("ring", '"ring"', "“ring”", "a curly quote (U+201C)"),
    (
        "ring-import",
        '{"keywheel"',
        '// Ours.\n{"keywheel"',
        "line 1, column 1: JSON allows no comments",
    ),
    ("twemproxy", "  hash", "\thash", "indent with spaces"),
    ("twemproxy", "hash:", "Hash:", 'line 2: twemproxy has no setting "Hash"'),
    ("twemproxy", "timeout: ", "timeout:" + NBSP, "an invisible character (U+00A0)"),
    ("twemproxy", '"[::1]:80:1"', "[::1]:80:1", "begins with [ in quotes"),
    ("twemproxy", "10.0.0.1", "\u200b10.0.0.1", "line 5: the server holds an invisible"),
    ("twemproxy", "10.0.0.1", "${HOST}", "line 5: the server holds a variable"),
    ("nginx", "  server café", NBSP + "server café", "line 3: the directive holds an invisible"),
    ("nginx", " weight", NBSP + "weight", "line 3: the server holds an invisible"),
    ("nginx", "}\n", "}\n" + MARK + NGINX, "line 6: it begins with a byte-order mark"),
    ("nginx", "upstream", "Upstream", 'line 1: "Upstream" is unknown; nginx wants lower case'),
    ("nginx", "hash", "HASH", 'line 2: "HASH" is unknown'),
    ("nginx", "consistent", "Consistent", 'line 2: "Consistent" is unknown'),
    ("nginx", "server", "Server", 'line 3: "Server" is unknown'),
    (
        "nginx",
        "=2",
        '="2"',
        "line 3: weight must be a whole number from 1 to 1000000, without quotes",
    ),
    ("nginx", "weight=2", "down=no", "line 3: `down` takes no value"),
    ("nginx", "[::1]", "::1", "line 4: a server must be host[:port]"),
    ("nginx", "café:80 ", "", "line 3: a server must be host[:port]"),
    ("list", "café", "café\u200e", "line 1: the server holds an invisible character (U+200E)"),
    ("list", "café", "//ours\ncafé", "line 1: a comment begins with #"),
    ("list", ":2", ':"2"', "line 1: an entry holds a quote"),
    ("list", "[::1]:80", "2001:db8::1", "an IPv6 address goes in brackets"),
    ("list", "[::1]:80", "2001:db8::1:11211:2", "an IPv6 address goes in brackets"),
    ("observed", "k2", MARK + "k2", "line 2: it begins with a byte-order mark"),
    ("observed", "café", "cafe\u0301", "Unicode form must match"),
    ("keys", "\n", "\0", "add -0"),
    ("script", "thé 2", f"thé{NBSP}2", "an invisible character (U+00A0)"),
    ("script", "thé 2", "thé,weight=2", "the weight is a word of its own"),
    ("script", "thé", "'thé'", "only double quotes"),
    ("script", "thé", "“thé”", "a curly quote"),
]


@pytest.fixture
def read(keywheel):
    """Runs a kind's command on a text or bytes."""
    Path("ring.json").write_text(RING)

    def run(kind, content, status=0):
        data = content if isinstance(content, bytes) else content.encode()
        Path("input").write_bytes(data)
        stdin = data if kind == "script" else b""
        result = keywheel.run(*KINDS[kind][1].split(), stdin=stdin, status=status)
        return result.stdout.decode(), result.stderr.decode()

    return run


@pytest.fixture
def refusal(read):
    """The message for a file that is refused, or for the first line of a script."""

    def run(kind, content):
        if kind == "script":
            output, _ = read(kind, content)
            assert output.startswith("ERROR: ")
            return output.splitlines()[0]
        output, message = read(kind, content, status=1)
        assert not output
        assert message.startswith("keywheel: input: ")
        return message

    return run


@pytest.mark.parametrize(
    ("form", "kind"), [(form, kind) for form in FORMS for kind in sorted(FORMS[form][1])]
)
def test_the_way_a_file_is_saved_changes_nothing(read, form, kind):
    clean = KINDS[kind][0]
    expected = read(kind, clean)
    assert "ERROR" not in expected[0]
    assert read(kind, FORMS[form][0](clean)) == expected


@pytest.mark.parametrize(("kind", "old", "new"), SAME)
def test_another_spelling_changes_nothing(read, kind, old, new):
    clean = KINDS[kind][0]
    assert old in clean
    assert read(kind, clean.replace(old, new)) == read(kind, clean)


@pytest.mark.parametrize(("kind", "old", "new", "cause"), REFUSED)
def test_what_would_be_misread_is_refused(refusal, kind, old, new, cause):
    assert cause in refusal(kind, KINDS[kind][0].replace(old, new))


@pytest.mark.parametrize("kind", sorted(set(KINDS) - {"ring"}))
def test_lines_that_end_with_a_carriage_return_alone(refusal, kind):
    assert "carriage return" in refusal(kind, KINDS[kind][0].replace("\n", "\r"))


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-le", "utf-16-be"])
@pytest.mark.parametrize("kind", KINDS)
def test_utf16_is_refused(read, kind, encoding):
    output, message = read(kind, KINDS[kind][0].encode(encoding), status=1)
    assert not output
    assert "UTF-16" in message


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be", "utf-32-le"])
@pytest.mark.parametrize("text", ["ключ\nщит\n", "上海\r\n用户\r\n", "\nk1\n"])
@pytest.mark.parametrize("kind", ["keys", "counted", "list", "observed"])
def test_utf16_without_a_mark_is_refused_in_any_alphabet(refusal, kind, text, encoding):
    assert "UTF-16" in refusal(kind, text.encode(encoding))


def test_a_utf16_script_that_begins_with_a_blank_line(refusal):
    assert "UTF-16" in refusal("script", "\nWEIGHTS\n".encode("utf-16-le"))


@pytest.mark.parametrize(
    ("line", "shown", "warning"),
    [
        ("a\tb", r'"a\tb"', ""),
        ("a\0b", r'"a\x00b"', ""),
        ("#a", "#a", ""),
        ("a\t", r'"a\t"', "a tab"),
        ("a\r\r", r'"a\r"', "an extra carriage return"),
    ],
)
def test_other_bytes_stay_in_the_key_and_in_its_column(read, line, shown, warning):
    output, message = read("keys", f"k\n{line}\n")
    key, _node = output.splitlines()[1].split("\t")
    assert key == shown
    assert f"input: line 2 ends with {warning}" in message if warning else not message


def test_password_files(keywheel, write_ring, redis_fleet):
    [server] = redis_fleet(1, "--requirepass", "sésame ouvre")
    server("AUTH", "sésame ouvre")
    server("SET", "k", "v")
    words = ["stats", write_ring("r.json", [server.address], backend="redis"), "--live"]
    env = {**os.environ, "KEYWHEEL_SERVER_PASSWORD_FILE": "password"}
    for text in ("sésame ouvre", "\nsésame ouvre\n  \n", MARK + "sésame ouvre\r\n"):
        Path("password").write_bytes(text.encode())
        assert keywheel.json(*words, env=env)["keys"] == 1
    for text, encoding, cause in [
        ("sésame ouvre\n", "utf-16", "PASSWORD_FILE: the file is UTF-16"),
        ("sésame ouvre\n", "utf-16-be", "PASSWORD_FILE: the file is UTF-16"),
        ("sésame ouvre \n", "utf-8", "PASSWORD_FILE: the password begins or ends with a space"),
        ("\tsésame ouvre", "utf-8", "PASSWORD_FILE: the password begins or ends with a space"),
        ("sésame\nouvre\n", "utf-8", "PASSWORD_FILE: the password has more than one line"),
        ("sésame\n", "utf-8", "refused the user or the password"),
    ]:
        Path("password").write_bytes(text.encode(encoding))
        assert cause in keywheel.error(*words, env=env)


def is_text_about_red(shown):
    return "31mred" in shown and shown.replace("\n", "").isprintable()


@pytest.mark.parametrize("name", ESCAPES)
@pytest.mark.parametrize(
    "command",
    [
        *(f"{verb} bad.json" for verb in ("locate", "stats", "compare", "shell", "import", "pull")),
        *("plan ring.json bad.json", "publish bad.json new.json", "add bad.json x"),
        *("init new.json {}", "add ring.json {}", "add ring.json x,zone={}", "remove ring.json {}"),
        *("set ring.json {},weight=2", "set ring.json a --name {}"),
        *("{}", "stats {}", "stats ring.json {}", "locate ring.json --keys {}"),
    ],
)
def test_terminal_escapes_in_arguments_and_rings(keywheel, write_ring, ring, command, name):
    write_ring("bad.json", [name])
    status = 2 if command in ("{}", "stats ring.json {}") else 1
    assert is_text_about_red(keywheel.error(*command.format(name).split(), status=status))


@pytest.mark.parametrize("name", ESCAPES)
@pytest.mark.parametrize("kind", ["twemproxy", "nginx", "list", "observed", "script"])
def test_terminal_escapes_in_other_files(refusal, kind, name):
    text = KINDS[kind][0].replace("café", name).replace("thé", name)
    assert is_text_about_red(refusal(kind, text))
