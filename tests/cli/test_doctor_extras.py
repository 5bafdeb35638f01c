"""`oxarray doctor` reports every optional extra that the package declares."""

import tomllib

from oxarray.cli.doctor import checks
from tests.support.paths import ROOT


def test_every_extra_is_reported():
    declared = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["optional-dependencies"]
    assert set(checks._EXTRAS) == set(declared) - {
        "dev",
        "cu12",
        "cu13",
    }  # the line for nvmath covers those two
