import json

import pytest

import twin
from twin import InputError

OTHER = {
    "sample_rate": 384_000,
    "noise": 25.0,
    "call": {"kind": "lfm", "start": 100e3, "stop": 25e3, "duration": 0.003, "level": 84.0},
    "emitter": {"response": {"frequency": [25e3, 100e3], "level": [3.0, -5.0]}},
    "microphone": [
        {"name": "a", "position": [0.0, -0.05, 0.005], "gain": 6.0},
        {"name": "b", "position": [0.0, 0.07, 0.0]},
        {"name": "c", "position": [0.005, 0.0, 0.055]},
        {"name": "d", "position": [0.0, 0.0, -0.065]},
    ],
}


@pytest.fixture(scope="module")
def other(tmp_path_factory):
    return twin.dataset("echo-4ch", tmp_path_factory.mktemp("other") / "a.zarr", n=24, pings=1, sensor=OTHER, seed=77)


def test_a_run_adopts_a_rig_with_other_positions_call_rate_and_response(other, tmp_path):
    with pytest.raises(InputError, match="does not fit the run"):
        twin.evaluate("bat-i", other, split="all")
    record = twin.finetune("bat-i", other, tmp_path / "run", steps=0)
    scores = json.loads(record.held_out)
    assert record.sensor == other.sensor and scores["f1_before"] == scores["f1_after"] > 0.75
    assert twin.reconstruct(tmp_path / "run", twin.echo("sphere", sensor=OTHER)).probability.max() > 0.9


def test_few_scenes_are_scored_by_cross_validation(other, tmp_path):
    scores = json.loads(twin.finetune("bat-i", other, tmp_path / "run", steps=30, folds=2).held_out)
    assert (scores["held_out_scenes"], scores["held_out_by"]) == (24, "2-fold cross-validation")
    learned = twin.evaluate(tmp_path / "run", other, split="all")["f1"]
    assert learned > scores["f1_after"] + 0.02 and scores["f1_before"] != scores["f1_after"] > 0.75
    assert not list((tmp_path / "run").glob("fold*"))


def test_with_enough_test_scenes_they_are_held_out(spheres, tmp_path):
    twin.train(spheres, tmp_path / "first", config={"model": "batg", "width": 1, "batch": 4}, steps=4)
    scores = json.loads(twin.finetune(tmp_path / "first", spheres, tmp_path / "run", steps=4).held_out)
    assert scores["held_out_by"] == "the test split"
    for name, run in (("f1_before", "first"), ("f1_after", "run")):
        assert scores[name] == pytest.approx(twin.evaluate(tmp_path / run, spheres)["f1"])


def test_what_cannot_be_adapted_is_named(other, spheres, tmp_path):
    for dataset, config, cause in (
        (other.isel(channel=[0, 1, 2]), None, "has 3 microphones"),
        (spheres, None, "region or voxels differ"),
        (other, {"width": 8}, "`width` is the pretrained run's own"),
    ):
        with pytest.raises(InputError, match=cause):
            twin.finetune("bat-i", dataset, tmp_path / "run", config=config)
