import numpy as np
import pytest

import twin
from twin import InputError
from twin.training import train as training
from twin.training.data import Pings

SPHERES = {
    "base": "echo-4ch",
    "pings": 1,
    "threshold": False,
    "split": [0.8, 0.1, 0.1],
    "region": {"voxels": 16},
    "objects": {"count": [1, 1], "shapes": ["sphere"], "size": [0.25, 0.3]},
}


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    folder = tmp_path_factory.mktemp("training")
    twin.dataset(SPHERES, folder / "spheres.zarr", n=400)
    twin.train(folder / "spheres.zarr", folder / "run", steps=300, width=4)
    return folder / "run", folder / "spheres.zarr"


def test_the_network_learns_from_the_echoes(trained):
    run, dataset = trained
    scores = twin.evaluate(run, dataset)
    assert scores["f1"] > scores["baseline_f1"] + 0.1 and 38 <= scores["scenes"] <= 42
    shuffled = twin.open(dataset).load()
    shuffled["pressure"] = shuffled.pressure.roll(scene=1)
    assert twin.evaluate(run, shuffled)["f1"] < scores["baseline_f1"]


def test_a_fresh_recording_is_reconstructed_where_its_sphere_is(trained):
    sphere = {"shape": "sphere", "radius": 0.14, "position": [1.4, 0.12, -0.1]}
    recording = twin.echo({"sensor": "bat-i", "object": [sphere]}, pings=2)
    result = twin.reconstruct(trained[0], recording)
    filled = result.probability[0] > result.threshold
    centre = [float((filled * result[axis]).sum() / filled.sum()) for axis in "yz"]
    assert result.probability.shape == (2, 16, 16, 16) and centre == pytest.approx([0.12, -0.1], abs=0.06)
    reordered = twin.reconstruct(trained[0], recording.isel(channel=[3, 1, 0, 2]))
    np.testing.assert_array_equal(reordered.probability, result.probability)


@pytest.mark.parametrize(
    ("sensor", "options", "difference"),
    [
        ({"sample_rate": 500_000}, {}, "sampled at 500000"),
        ({"call": {"stop": 30e3}}, {}, "call differs"),
        ({"microphone": [{"name": "left"}]}, {}, "lacks the channels right, up, down"),
        ({"emitter": {"position": [0, 0.02, 0]}}, {}, "elsewhere on its sensor: the emitter"),
        ({}, {"duration": 0.012}, "covers 0.00 to 12.00 ms"),
    ],
)
def test_a_recording_by_another_sensor_is_refused(trained, sensor, options, difference):
    with pytest.raises(InputError, match=difference):
        twin.reconstruct(trained[0], twin.echo({"sensor": {"base": "bat-i", **sensor}}, **options))


def test_interrupted_training_resumes_from_its_checkpoint(trained, tmp_path, monkeypatch):
    steps, batch = [], Pings.batch

    def interrupted_once(self, step):
        steps.append(step)
        if step == 7 and steps.count(7) == 1:
            raise OSError("power cut")
        return batch(self, step)

    monkeypatch.setattr(training, "_VALIDATION_INTERVAL", 4)
    monkeypatch.setattr(Pings, "batch", interrupted_once)
    with pytest.raises(OSError, match="power cut"):
        twin.train(trained[1], tmp_path / "run", steps=10, width=2)
    record = twin.train(trained[1], tmp_path / "run", steps=10, width=2)
    assert record.step.values[[0, -1]].tolist() == [4, 10] and steps.count(3) == 1 and steps.count(5) == 2
