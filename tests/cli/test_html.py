"""The pages of `plan --html` and `stats --html`, as Chromium reads them."""

from html.parser import HTMLParser

import pytest
from browser import rendered, serving


class Page(HTMLParser):
    def __init__(self, source):
        super().__init__()
        self.elements = []
        self.texts = []
        self.feed(source)

    def handle_starttag(self, tag, attrs):
        self.elements.append((tag, dict(attrs)))

    def handle_data(self, data):
        self.texts.append(data.strip())

    def count(self, tag, css_class=None):
        return sum(t == tag and css_class in (None, a.get("class")) for t, a in self.elements)


@pytest.fixture
def opened(tmp_path):
    with serving(tmp_path) as url:
        yield lambda name: Page(rendered(f"{url}/{name}"))


def test_a_plan_has_the_verdict_and_pictures_and_fetches_nothing(keywheel, write_ring, opened):
    nodes = [{"name": name, "zone": f"zone-{name}"} for name in "abcd"]
    rings = write_ring("old.json", nodes[:3]), write_ring("new.json", nodes)
    printed = keywheel("plan", *rings, "--html", "plan.html")
    page = opened("plan.html")

    assert printed == keywheel("plan", *rings)
    assert printed.splitlines()[0] in page.texts
    assert page.count("path", "flow") == 3
    assert {"d", "zone-d"} <= set(page.texts)
    # The ring works its figure out from the arcs that it draws.
    in_ring = page.texts[page.texts.index("of all hashes move") - 1]
    assert in_ring == f"{keywheel.json('plan', *rings)['moved']:.2%}"
    assert not [a for _, a in page.elements if {"src", "href"} & a.keys()]


def test_a_thousand_nodes_are_all_listed_but_few_are_drawn(keywheel, write_ring, opened):
    names = [f"node-{i}" for i in range(1000)]
    keywheel("plan", write_ring("a", names[:900]), write_ring("b", names), "--html", "plan.html")
    page = opened("plan.html")
    assert set(names) <= set(page.texts)
    assert page.count("rect", "end") == 24
    assert "889 other nodes" in " ".join(page.texts)
    assert page.count("polyline") == 2


@pytest.mark.parametrize("command", ["plan", "stats"])
def test_names_stay_text(keywheel, write_ring, ring, opened, command):
    name, zone = "</script><b>", '"><script>alert(1)</script>&amp;'
    hostile = write_ring("hostile.json", ["a", {"name": name, "zone": zone}])
    keywheel(command, *([ring] if command == "plan" else []), hostile, "--html", "page.html")
    page = opened("page.html")
    assert {name, zone} <= set(page.texts)
    assert page.count("script") == 0


def test_no_name_can_hold_a_terminal_escape(keywheel, write_ring):
    message = keywheel.error("stats", write_ring("r.json", ["\x1b[31mred"]), "--html", "page.html")
    assert "control" in message
    assert "\x1b" not in message


def test_plans_without_arcs_or_moves_say_so(keywheel, write_ring, ring, tmp_path):
    keywheel("plan", ring, write_ring("j.json", "abc", scheme="jump"), "--html", "other.html")
    assert "no arcs to draw" in (tmp_path / "other.html").read_text()
    keywheel("plan", ring, ring, "--html", "same.html")
    assert "No key changes owner." in Page((tmp_path / "same.html").read_text()).texts


def test_the_page_never_replaces_an_input(keywheel, ring):
    before = ring.read_bytes()
    assert "would overwrite RING" in keywheel.error("stats", ring, "--html", "ring.json", status=2)
    assert ring.read_bytes() == before
