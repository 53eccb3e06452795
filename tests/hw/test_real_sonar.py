"""The worked examples, on other people's measurements."""

import runpy
from pathlib import Path

import pytest


def example(name, data, out, *more):
    main = runpy.run_path(Path(__file__).parents[2] / "examples" / f"{name}.py")["main"]
    return main(data / name.split("_")[0], out, *more)


def test_airsas_is_matched_on_angles_that_it_was_not_calibrated_on(data, tmp_path):
    figures = example("airsas", data, tmp_path)
    before, after = figures["as listed"], figures["calibrated"]
    assert (
        after["first echoes within 5 mm"] > 0.5 and after["envelope correlation"] > 0.7 > before["envelope correlation"]
    )
    assert after["level error (dB)"] < before["level error (dB)"] / 2
    assert figures["fitted"]["latency (samples)"] == pytest.approx(62.329, abs=1)  # the group delay that its files list


def test_the_poles_level_falls_as_its_twins_does(data, tmp_path):
    assert all(abs(level) < 1.5 and abs(gap) < 0.015 for level, gap in example("pole", data, tmp_path).values())


def test_the_senscomps_aperture(data, tmp_path):
    assert example("senscomp", data, tmp_path).emitter.directivity.piston == pytest.approx(0.0126, abs=0.001)


def test_the_bunnys_envelopes_match_without_calibration(data, tmp_path):
    assert example("bunny_rings", data, tmp_path, (60,))[60] > 0.75
