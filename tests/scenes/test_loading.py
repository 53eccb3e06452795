from pathlib import Path

import pytest

import twin
from twin import InputError


def test_a_sensor_builds_on_another(tmp_path):
    (tmp_path / "rig.toml").write_text('\ufeffbase = "bat-i"\r\nnoise = false\r\n[call]\r\nlevel = 90\r\n', "utf-8")
    (tmp_path / "scene.toml").write_text('sensor = "rig.toml"\n[[object]]\nshape = "Sphere"\nradius = 1')
    sensor = twin.load_scene(tmp_path / "scene.toml").sensor
    assert (sensor.noise, sensor.call.level, sensor.call.start) == (None, 90, 120e3)
    assert sensor.channels == ["right", "left", "up", "down"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('sensor = "bat-j"', "sensor: 'bat-j' is neither a file nor a built-in sensor"),
        ('sensor = "bat-i"\n[[object]]\nshape = "sphere"\nradus = 1', r"object\[1\].*did you mean 'radius'"),
        ('sensor = "bat-i"\n[[object]]\nshape = "sphere"\nradius = nan', "radius"),
        ('sensor = "bat-i"\n[[object]]\nshape = "torus"', "give a `shape`"),
        ('sensor = "bat-i"\n[[object]]\nmesh = "scene.toml"', "units: this is required"),
        ('sensor = "bat-i"\n[[object]]\nmesh = "gone.stl"\nunits = "mm"', "there is no file"),
        ('sensor = { base = "bat-i", sample_rate = 192000 }', "more than twice"),
        ('sensor = { base = "bat-i", noise = true }', "noise"),
        ('base = "scene.toml"', "leads back"),
        ("sensor = ", "not valid TOML"),
    ],
)
def test_faults_name_the_file_and_the_field(tmp_path, text, message):
    (tmp_path / "scene.toml").write_text(text)
    with pytest.raises(InputError, match=rf"scene\.toml.*{message}"):
        twin.load_scene(tmp_path / "scene.toml")


def test_the_examples_load():
    folder = Path(__file__).parents[2] / "examples"
    assert [thing.shape for thing in twin.load_scene(folder / "two-objects.toml").objects] == ["sphere", "cylinder"]
    assert twin.load_head(folder / "tall-ears.toml").bat.tragus is None
