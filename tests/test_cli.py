import json
import subprocess
import sys

import numpy as np
import pytest
import soundfile

import twin


def test_help_loads_neither_torch_nor_numba():
    started = subprocess.run(
        [sys.executable, "-X", "importtime", "-c", "import twin.cli"], capture_output=True, text=True
    )
    assert "typer" in started.stderr and "torch" not in started.stderr and "numba" not in started.stderr


def test_a_head_through_to_information(command):
    assert command("hrtf", "bat", "--freq", "30k,40k", "-o", "bat.nc")[0] == 0
    status, output, _ = command("info", "bat.nc", "--strength", "80", "-o", "info.nc", "--json")
    assert status == 0 and 1 < json.loads(output)["mean_bits"][0] < 11.2
    head = twin.open("bat.nc")
    assert head.ears.dims == ("ear", "frequency", "direction") and head.ears.shape == (2, 2, 4704)
    assert head.ears.dtype.kind == "c" and twin.open("info.nc").information.shape == (1, 2352)


def test_an_output_is_replaced_only_by_force(command):
    assert command("echo", "sphere", "-o", "ping.nc")[0] == 0
    status, _, message = command("echo", "sphere", "-o", "ping.nc", "--pings", 2)
    assert status == 2 and "--force" in message and twin.open("ping.nc").sizes["ping"] == 1
    assert command("echo", "sphere", "-o", "ping.nc", "--pings", 2, "--force")[0] == 0
    assert twin.open("ping.nc").sizes["ping"] == 2


def test_not_even_force_replaces_an_original(command):
    assert command("echo", "sphere", "-o", "take.wav")[0] == 0
    status, _, message = command("import", "take.wav", "--sensor", "bat-i", "-o", "./take.wav", "--force")
    assert status == 2 and "is an input" in message
    assert command("import", "*.WAV", "--sensor", "bat-i", "-o", "take.nc")[0] == 0


def test_python_takes_numpy_numbers_and_the_home_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    ping = twin.echo({"base": "sphere", "pings": np.int64(2)}, "~/ping.nc", seed=np.int64(1))
    assert twin.open(tmp_path / "ping.nc").seed == 1 and twin.open("~/ping.nc").sizes["ping"] == 2
    with pytest.raises(twin.InputError, match=r"isel\(ping=\[0\]\)"):
        twin.hear(ping.isel(ping=1))


def test_wav_holds_pascals(command):
    assert command("echo", "sphere", "-o", "new folder/écho.WAV")[0] == 0
    samples, rate = soundfile.read("new folder/écho.WAV", dtype="float32")
    assert rate == 750_000
    np.testing.assert_array_equal(samples.T, twin.echo("sphere").pressure[0])


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("hrtf cat --freq 40k -o out.nc", "neither a file nor a built-in head"),
        ("hrtf bat --freq 40kHz -o out.nc", "--freq"),
        ("hrtf bat --freq 40k -o out.txt", "must end in .nc or .sofa"),
        ("hrtf bat --freq 40k -o out.nc --distance 0.005", "clears the head"),
        ("info gone.nc -o out.nc", "no such file"),
        ("echo sphere -o out.nc --solver bempp", "does not apply"),
        ("echo sphere -o out.nc --seed -1", "--seed"),
        ("dataset echo-4ch -n 0 -o out.zarr", "-n is 0"),
        ("evaluate . .", "not a result"),
    ],
)
def test_bad_input_exits_2_with_one_message(command, tmp_path, arguments, cause):
    status, output, message = command(*arguments.split())
    assert (status, output) == (2, "") and cause in message.splitlines()[-1]
    assert not list(tmp_path.iterdir())
