"""scripts/check-includes, on small trees of its own."""

import subprocess
from pathlib import Path

import pytest

SCRIPT = Path(__file__).parents[2] / "scripts" / "check-includes"
HEADERS = ["src/core/a.hpp", "src/move/b.hpp", "cli/io/c.hpp", "include/keywheel/migration.hpp"]


def check(root, source, include):
    for name in [*HEADERS, source]:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).touch()
    (root / source).write_text(f"#include <string>\n#include {include}\n")
    return subprocess.run([SCRIPT, root], capture_output=True, text=True, check=False)


def test_an_include_may_point_up(tmp_path):
    result = check(tmp_path, "src/store/x.cpp", '"core/a.hpp"')
    assert (result.returncode, result.stderr) == (0, "")


@pytest.mark.parametrize(
    "include", ['"move/b.hpp"', '"../move/b.hpp"', '"io/c.hpp"', "<keywheel/migration.hpp>"]
)
def test_an_include_that_points_down_fails(tmp_path, include):
    result = check(tmp_path, "src/store/x.cpp", include)
    assert result.returncode == 1
    assert result.stderr.startswith("src/store/x.cpp:2: includes ")


def test_a_folder_must_be_given_a_layer(tmp_path):
    result = check(tmp_path, "src/new/x.cpp", '"core/a.hpp"')
    assert result.returncode == 1
    assert "in no layer" in result.stderr
