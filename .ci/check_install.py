"""Install oxarray as a newcomer would, in new environments outside the checkout, and use it there."""

from __future__ import annotations

import math
import os
import re
import shutil
import subprocess
import sys
import sysconfig
import tempfile
import time
import tomllib
import venv
import zipfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
PIP = sys.executable, "-m", "pip", "--quiet", "--disable-pip-version-check"

# Between them they use every dependency.
TESTS_OF_LOWER_BOUNDS = (
    "tests/cli/test_doctor.py::test_a_good_gpu",
    "tests/codegen/test_language.py",
    "tests/device/test_drivers.py",
    "tests/ops/exchange/test_exchange.py",
)
# The wheel's build makes this module itself. It needs Cython, NumPy's headers and the compiler.
BUILT_AGAIN = "host_array"


def run(*command: str | Path, inside: Path) -> str:
    inherited = {name: x for name, x in os.environ.items() if not name.startswith(("PYTHON", "OXARRAY_"))}
    environment = inherited | {"OXARRAY_CACHE_DIR": str(inside / "cache"), "PIP_COMPILE": "0"}
    finished = subprocess.run(command, cwd=inside, env=environment, capture_output=True, text=True)
    if finished.returncode:
        sys.exit(f"{' '.join(map(str, command))} failed:\n{finished.stdout}{finished.stderr}")
    return finished.stdout.strip()


def copied_sources(place: Path) -> Path:
    """Building needs a copy, because setuptools leaves its work among the sources."""
    source = place / "source"
    generated = shutil.ignore_patterns("__pycache__", ".*", "*.so")
    shutil.copytree(ROOT / "oxarray", source / "oxarray", ignore=generated)
    for name in ("pyproject.toml", "setup.py", "README.md"):
        shutil.copy(ROOT / name, source)
    return source


def git_url(place: Path) -> str:
    if (ROOT / ".git").exists():
        return f"git+{ROOT.as_uri()}"
    source = copied_sources(place)  # an exported tree has no repository
    author = "-c", "user.name=test", "-c", "user.email=test@example.invalid"
    for command in (["init"], ["add", "."], [*author, "commit", "--message=Sources"]):
        run("git", "-C", source, *command, inside=place)
    return f"git+{source.as_uri()}"


def reuse_build(source: Path) -> None:
    """Give it what `make compile` has built, dated later than the Cython that pip is about to install."""
    later = time.time() + 3600
    for built in [*ROOT.glob("build/cython/**/*.c"), *ROOT.glob("build/lib.*/**/*.so")]:
        if not built.name.startswith(f"{BUILT_AGAIN}."):
            copy = source / built.relative_to(ROOT)
            copy.parent.mkdir(parents=True, exist_ok=True)
            os.utime(shutil.copy(built, copy), (later, later))


def built_wheel(place: Path) -> str:
    """By way of an sdist, so that it too is shown to lack nothing."""
    source = copied_sources(place)
    wanted = {x.relative_to(source).as_posix() for x in (source / "oxarray").rglob("*") if x.is_file()}
    run(
        sys.executable, "-c", "from setuptools import build_meta; build_meta.build_sdist('..')", inside=source
    )
    shutil.rmtree(source)
    source.mkdir()
    run("tar", "-xf", *place.glob("*.tar.gz"), "--strip-components=1", "-C", source, inside=place)
    reuse_build(source)
    run(*PIP, "wheel", "--no-deps", "--wheel-dir", place, source, inside=place)
    (wheel,) = place.glob("*.whl")
    with zipfile.ZipFile(wheel) as archive:
        if missing := (wanted | {"oxarray/py.typed"}) - set(archive.namelist()):
            sys.exit(f"the wheel lacks {', '.join(sorted(missing))}")
    return str(wheel)


def lower_bounds() -> list[str]:
    """Each dependency, pinned to the oldest release that pyproject.toml allows."""
    declared = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
    if unbounded := [each for each in declared if ">=" not in each]:
        sys.exit(f"no lower bound is declared for {', '.join(unbounded)}")
    return [re.sub(r">=([\d.]+)[^;]*", r"==\1", each) for each in declared]


def run_tests(python: Path, place: Path) -> None:
    """A copy of the tests finds the installed oxarray, and not the checkout's."""
    shutil.copytree(ROOT / "tests", place / "tests", ignore=shutil.ignore_patterns("__pycache__"))
    pytest = python, "-m", "pytest", "--quiet", *TESTS_OF_LOWER_BOUNDS
    run("env", "OXARRAY_TEST_DEVICES=cpu,sim", *pytest, inside=place)
    run(python, "-c", "from cuda.pathfinder import find_bitcode_lib as find; find('device')", inside=place)


def install_and_use(requirement: str, place: Path, is_compiled: bool) -> None:
    """The new environment has no Cython, and the install no C compiler.

    The compiled one gets the newest dependencies, and the other the oldest.
    """
    venv.create(place / "venv", symlinks=True)
    python = place / "venv/bin/python"
    install = *PIP, "--python", python, "install", requirement
    run(
        "env",
        "CC=/nonexistent",
        *install,
        *([] if is_compiled else [*lower_bounds(), "pytest"]),
        inside=place,
    )

    package = Path(run(python, "-c", "import oxarray; print(oxarray.__file__)", inside=place)).parent
    if not (package.is_relative_to(place) and (package / "py.typed").exists()):
        sys.exit(f"{package} is not the new install, or lacks py.typed")
    sources = [*package.rglob("*.pxd"), *package.rglob("*.pyx")] if is_compiled else []
    wanted = {source.with_suffix(sysconfig.get_config_var("EXT_SUFFIX")) for source in sources}
    if wrong := wanted ^ set(package.rglob("*.so")):
        sys.exit(f"the install {'lacks' if is_compiled else 'has'} {', '.join(sorted(map(str, wrong)))}")
    example = re.findall(r"```python\n(.*?)```", (ROOT / "README.md").read_text(), re.DOTALL)[0]
    (place / "example.py").write_text(example)
    (place / "with_numpy.py").write_text(example.replace("import oxarray as np", "import numpy as np"))
    printed, expected = (run(python, name, inside=place) for name in ("example.py", "with_numpy.py"))
    if not math.isclose(float(printed), float(expected), rel_tol=1e-5):
        sys.exit(f"the README's first example printed {printed}, and under NumPy {expected}")
    # The install is on trial, and not this machine's driver.
    report = run("env", "CUDA_VISIBLE_DEVICES=", python.with_name("oxarray"), "doctor", inside=place)
    if not re.search(f"hot path +{'compiled' if is_compiled else 'not compiled'}", report):
        sys.exit(f"`oxarray doctor` is wrong about the hot path:\n{report}")
    if not any(
        "[dask.array.backends]" in x.read_text() for x in package.parent.glob("oxarray-*/entry_points.txt")
    ):
        sys.exit("the install lacks Dask's entry point")
    if not is_compiled:
        run_tests(python, place)


def check(is_compiled: bool) -> str:
    with tempfile.TemporaryDirectory(prefix="oxarray-install-") as name:
        place = Path(name).resolve()
        install_and_use(built_wheel(place) if is_compiled else git_url(place), place, is_compiled)
    way = "compiled wheel" if is_compiled else "git URL with no C compiler and the oldest dependencies"
    return f"Installed from a {way}, oxarray runs the README's first example."


if __name__ == "__main__":
    with ThreadPoolExecutor() as pool:
        print(*pool.map(check, [True, False]), sep="\n")
