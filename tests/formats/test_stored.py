"""Files that released versions wrote must open, whole, for ever. Never regenerate them: add a new folder."""

import json
from pathlib import Path

import numpy as np
import pytest

import twin

STORED = Path(__file__).parent / "version-1"
CONTENTS = json.loads((STORED / "contents.json").read_text())  # of each file: every variable's dimensions and norm


@pytest.mark.parametrize("name", CONTENTS)
def test_a_stored_result_opens_whole(name):
    result = twin.open(STORED / name)
    assert result.kind == name.split(".")[0] and json.loads(result.inputs)
    assert {"format_version", "twin_version", "seed"} <= result.attrs.keys()
    for key, (dims, content) in CONTENTS[name].items():
        values = result[key].values
        assert list(result[key].dims) == dims and result[key].units
        if isinstance(content, list):
            assert values.tolist() == content
        else:
            assert np.linalg.norm(np.nan_to_num(values.astype(complex)).ravel()) == pytest.approx(content, rel=1e-6)


@pytest.mark.parametrize("name", CONTENTS)
def test_a_stored_result_can_be_drawn(name, tmp_path):
    figure = twin.plot(STORED / name, tmp_path / "picture.svg")
    assert "simulated" in figure.get_suptitle() and "<svg" in (tmp_path / "picture.svg").read_text(encoding="utf-8")


def test_the_stored_results_make_a_report():
    page = twin.report([STORED / name for name in CONTENTS]).html
    assert page.count("<section") == len(CONTENTS) and "reconstructed: run.batg" in page


@pytest.mark.parametrize("model", ["", ".batg"])
def test_a_stored_run_gives_what_it_gave(model):
    again = twin.reconstruct(STORED / f"run{model}", STORED / "recording.nc")
    np.testing.assert_allclose(
        again.probability, twin.open(STORED / f"reconstruction{model}.nc").probability, atol=1e-4
    )


def test_a_newer_format_is_refused(tmp_path):
    twin.save(twin.open(STORED / "information.nc").assign_attrs(format_version=99), tmp_path / "new.nc")
    with pytest.raises(twin.InputError, match="newer echotwin"):
        twin.open(tmp_path / "new.nc")
