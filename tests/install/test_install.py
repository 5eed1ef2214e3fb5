"""Builds and runs examples/locate.cpp in each way that another project can take the library."""

import json
import os
import re
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest

pytestmark = pytest.mark.unsanitized

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[1]
VERSION = (ROOT / "VERSION").read_text().strip()
CXX = os.environ.get("CXX", "c++")


def run(*command, **variables):
    done = subprocess.run(
        command, env=os.environ | variables, capture_output=True, text=True, check=False
    )
    assert done.returncode == 0, f"{command}\n{done.stdout}\n{done.stderr}"
    return done.stdout


def configure(build, *definitions):
    run("cmake", "-S", HERE, "-B", build, "-G", "Ninja", *definitions)


def check_example(program, folder):
    vectors = json.loads((ROOT / "tests/vectors/wheel.json").read_text())
    case = next(case for case in vectors["cases"] if case["name"] == "defaults")
    ring = folder / "ring.json"
    ring.write_text(json.dumps(case["ring"]))
    nodes = case["ring"]["nodes"]
    names = [nodes[node]["name"] for node in case["replicas"][vectors["keys"].index("user:42")]]

    owner, replicas, moved = run(program, ring, "user:42").splitlines()
    assert owner == f"owner: {names[0]}"
    assert replicas == f"replicas: {' '.join(names[:3])}"
    assert float(moved.split()[-1].rstrip("%")) == pytest.approx(100 / (len(nodes) + 1), abs=0.3)


@pytest.fixture(scope="module")
def prefix(keywheel_bin, tmp_path_factory):
    """An installation that was moved afterwards, so that no path in it can be absolute."""
    folder = tmp_path_factory.mktemp("install")
    run("cmake", "--install", keywheel_bin.parents[1], "--prefix", folder / "first")
    return (folder / "first").rename(folder / "moved")


def test_command_is_installed(prefix):
    assert VERSION in run(prefix / "bin/keywheel", "--version")


def test_find_package(prefix, tmp_path):
    configure(tmp_path, f"-DCMAKE_PREFIX_PATH={prefix}", f"-DKEYWHEEL_REQUEST={VERSION}")
    run("cmake", "--build", tmp_path)
    check_example(tmp_path / "locate", tmp_path)


def test_find_package_names_a_missing_component(prefix, tmp_path):
    with pytest.raises(AssertionError, match=r"keywheel::absent\s+is\s+not\s+available"):
        configure(tmp_path, f"-DCMAKE_PREFIX_PATH={prefix}", "-DKEYWHEEL_REQUEST=COMPONENTS;absent")


def test_pkg_config(prefix, tmp_path):
    folder = str(next(prefix.rglob("keywheel.pc")).parent)
    assert run("pkg-config", "--modversion", "keywheel", PKG_CONFIG_PATH=folder).strip() == VERSION
    flags = run("pkg-config", "--cflags", "--libs", "keywheel", PKG_CONFIG_PATH=folder)
    program = tmp_path / "locate"
    run(CXX, "-std=c++20", ROOT / "examples/locate.cpp", *shlex.split(flags), "-o", program)
    check_example(program, tmp_path)


def run_documented_commands(page, prefix, folder):
    """Runs the page's shell block in `folder`, with nothing but PREFIX to find keywheel by."""
    (script,) = re.findall(r"```sh\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)
    libraries = next(prefix.rglob("pkgconfig")).parent.relative_to(prefix)
    script = script.replace("$PREFIX/lib", f"$PREFIX/{libraries}")
    (folder / "examples").symlink_to(ROOT / "examples")
    unset = ["-u", "PKG_CONFIG_PATH", "-u", "LD_LIBRARY_PATH"]
    return run("env", "-C", folder, *unset, "bash", "-ec", script, PREFIX=str(prefix))


def test_the_commands_of_the_c_page(prefix, ring, tmp_path):
    printed = run_documented_commands("docs/c.md", prefix, tmp_path)
    assert printed == run(prefix / "bin/keywheel", "locate", ring, "user:42")


def test_the_commands_of_the_building_page(prefix, tmp_path):
    run_documented_commands("docs/building.md", prefix, tmp_path)
    check_example(tmp_path / "locate", tmp_path)
    assert run(tmp_path / "follow") == "version 1\nversion 2\n"


def test_add_subdirectory(keywheel_bin, tmp_path):
    # Kept between runs, since it compiles the whole library. With no build type that is at -O0,
    # which also shows that the answers do not depend on the optimizer.
    build = keywheel_bin.parents[1] / "consumer"
    configure(build, f"-DKEYWHEEL_SOURCE={ROOT}", "-DKEYWHEEL_CCACHE=ON")
    run("cmake", "--build", build)
    check_example(build / "locate", tmp_path)

    assert "CMAKE_BUILD_TYPE:STRING=\n" in (build / "CMakeCache.txt").read_text()
    run("cmake", "--install", build, "--prefix", tmp_path / "prefix")
    assert not (tmp_path / "prefix").exists(), "keywheel installed itself with its host"


def test_fetch_content_from_a_git_url(tmp_path):
    origin = tmp_path / "origin"
    for name in run("git", "-C", ROOT, "ls-files").splitlines():
        if (ROOT / name).is_file():
            (origin / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, origin / name)
    git = ["git", "-C", origin, "-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    for words in (["init", "-b", "main"], ["add", "."], ["commit", "-m", "Copy"]):
        run(*git, *words)
    configure(tmp_path / "build", f"-DKEYWHEEL_GIT={origin.as_uri()}", "-DKEYWHEEL_CCACHE=ON")
    run("cmake", "--build", tmp_path / "build")
    check_example(tmp_path / "build/locate", tmp_path)


def test_every_component_links(prefix, tmp_path):
    (tmp_path / "CMakeLists.txt").write_text(f"""
        cmake_minimum_required(VERSION 3.25)
        project(user C CXX)
        find_package(keywheel REQUIRED COMPONENTS move import c)
        add_executable(shell {ROOT}/examples/redis_shell.cpp)
        target_link_libraries(shell keywheel::move keywheel::import)
        add_executable(locate {ROOT}/examples/locate.c)
        target_link_libraries(locate keywheel::c)""")
    run(
        "cmake",
        "-S",
        tmp_path,
        "-B",
        tmp_path / "build",
        "-G",
        "Ninja",
        f"-DCMAKE_PREFIX_PATH={prefix}",
    )
    run("cmake", "--build", tmp_path / "build")
    words = [ROOT / "examples/before.json", "user:42", "é"]
    assert run(tmp_path / "build/locate", *words) == run(prefix / "bin/keywheel", "locate", *words)
