import os
import sys
from pathlib import Path

import pytest

import twin
from twin.cli import main

DATA = Path(os.environ.get("TWIN_TEST_DATA", Path(__file__).parents[2] / "shared" / "data"))


@pytest.fixture(scope="session")
def data():
    """The folder of third-party scans and measurements, which cannot be distributed with the project."""
    if not DATA.is_dir():
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"no test data at {DATA}; set TWIN_TEST_DATA")
    return DATA


@pytest.fixture
def command(monkeypatch, capsys, tmp_path):
    """Runs `twin ...` in an empty folder; gives the exit status, standard output and standard error."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["twin", *map(str, arguments)])
        with pytest.raises(SystemExit) as stop:
            main()
        return stop.value.code, *capsys.readouterr()

    return run


@pytest.fixture(scope="session")
def small_dataset(tmp_path_factory):
    path = tmp_path_factory.mktemp("dataset") / "scenes.zarr"
    twin.dataset({"base": "echo-4ch", "split": [0.6, 0.2, 0.2]}, path, n=36, pings=2)
    return path
