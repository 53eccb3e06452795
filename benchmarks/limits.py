"""Each stated limit, passed in a process of at most 2 GB: python benchmarks/limits.py. For Linux."""

import os
import struct
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import twin

_CAP = 2 * 10**9
_BALL = '[[object]]\nshape = "sphere"\nradius = 0.1\nposition = [{}, 0, 0]\n'

# Each limit, a command that passes it, and words of the refusal.
LIMITS = {
    "faces in an STL file": ("inspect many.stl --units mm", "the limit is 10,000,000"),
    "faces in a PLY file": ("inspect many.ply --units mm", "the limit is 10,000,000"),
    "faces in an OBJ file": ("strength many.obj --units mm --freq 40k -o out.nc", "the limit is 10,000,000"),
    "size of a mesh file": ("inspect large.stl --units mm", "limit of 1 GB"),
    "faces to solve, of a head": ("hrtf bat --freq 5000k -o out.nc", "the limit is 1,000,000"),
    "faces to solve, of a scene": ("echo wall.toml --solver bem", "the limit is 1,000,000"),
    "number of frequencies": ("hrtf bat --freq 20k:120k:1 -o out.nc", "the limit is 10,000"),
    "highest frequency": ("echo sphere --freq 20000k", "up to 10 MHz"),
    "ears × frequencies": ("info bat-i --freq 20k:120k:100 -o out.nc", "2,048"),
    "rows of a table": ("hrtf bat --freq 40k --directions many.csv -o out.nc", "200,000"),
    "size of a text file": ("echo large.toml", "16 MB"),
    "duration of a recording": ("echo sphere --duration 11", "to 10."),
    "duration of a call": ("echo sphere --sensor long.toml", "less than or equal to 1"),
    "pings": ("echo sphere --pings 10001", "to 10,000"),
    "objects": ("echo crowd.toml", "at most 1,000"),
    "distance": ("echo far.toml", "the limit is 100 m"),
    "scenes": ("dataset echo-4ch -n 10000001 -o out.zarr", "10,000,000"),
    "voxels": ("dataset fine.toml -n 1 -o out.zarr", "less than or equal to 256"),
    "results in a report": ("report " + "ping.nc " * 51 + "-o out.html", "to 50"),
    "memory, of a recording": ("echo sphere --pings 10000 --duration 10", "of memory"),
    "memory, of a sweep": ("hrtf bat --freq 20k:110k:10 --directions most.csv -o out.nc", "of memory"),
    "memory, of a dataset": ("dataset long-pings.toml -n 1000 -o out.zarr", "of memory"),
}
# These fit into a workstation, but not under the cap.
UNDER_THE_CAP = {
    "memory, of a mesh": ("inspect most.stl --units mm", "of memory"),
    "memory, of a network": ("train few.zarr --model batg --width 64 -o out", "of memory"),
    "memory, of a sound file": ("import hours.wav --sensor bat-i -o out.nc", "of memory"),
}


def write_inputs() -> None:
    """Into the working folder. The large ones are sparse, and take no room."""
    for name, faces in (("many.stl", 10_000_001), ("large.stl", 30_000_000), ("most.stl", 9_000_000)):
        Path(name).write_bytes(bytes(80) + struct.pack("<I", faces))
        os.truncate(name, 84 + 50 * faces)
    twin.echo("sphere", "hours.wav")
    header = Path("hours.wav").read_bytes().partition(b"data")[0]
    Path("hours.wav").write_bytes(header + b"data" + struct.pack("<I", 10**9))
    os.truncate("hours.wav", len(header) + 8 + 10**9)
    for name, text in {
        "many.ply": "ply\nformat binary_little_endian 1.0\nelement vertex 6000000\nelement face 12000000\nend_header\n",
        "many.obj": "v 0 0 0\nv 1 0 0\nv 0 1 0\n" + "f 1 2 3\n" * 10_001_000,
        "many.csv": "azimuth,elevation\n" + "0,0\n" * 200_001,
        "most.csv": "azimuth,elevation\n" + "0,0\n" * 200_000,
        "large.toml": "#" * 17 * 2**20,
        "long.toml": 'base = "bat-i"\ncall.duration = 6',
        "crowd.toml": 'sensor = "bat-i"\n' + _BALL.format(1) * 1001,
        "far.toml": 'sensor = "bat-i"\n' + _BALL.format(148),
        "wall.toml": 'sensor = "bat-i"\n[[object]]\nshape = "box"\nsize = [0.1, 5, 5]\nposition = [2, 0, 0]',
        "fine.toml": 'base = "echo-4ch"\nregion.voxels = 512',
        "long-pings.toml": 'base = "echo-4ch"\npings = 10000\nsensor = { base = "bat-i", call.duration = 1.0 }',
    }.items():
        Path(name).write_text(text)


def _capped() -> None:
    import resource  # which Windows lacks, while its tests use the table above

    resource.setrlimit(resource.RLIMIT_AS, (_CAP, _CAP))


def main() -> None:
    from measure import print_header, print_row

    write_inputs()
    twin.dataset("echo-4ch", "few.zarr", n=20, pings=1)
    print_header("limit", "refused after", "message")
    for name, (command, words) in (LIMITS | UNDER_THE_CAP).items():
        started, arguments = time.perf_counter(), [Path(sys.executable).with_name("twin"), *command.split()]
        ended = subprocess.run(arguments, capture_output=True, text=True, preexec_fn=_capped)
        is_refused = ended.returncode == 2 and words in ended.stderr
        print_row(
            name,
            f"{time.perf_counter() - started:.1f} s" if is_refused else "NOT REFUSED",
            ended.stderr.splitlines()[-1:],
        )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        main()
