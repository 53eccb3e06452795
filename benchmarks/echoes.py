"""The fast engine's speed: python benchmarks/echoes.py

A typical scene has three objects drawn by the recipe `echo-4ch`. The peer comes from `pip install echosms`.
"""

import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import trimesh
from echosms import KAModel, boundary_type
from measure import print_header, print_row

import twin
from twin.core.scene import MeshObject
from twin.datasets.arrangements import draw_solids, parts_of
from twin.echoes.bodies import make_body
from twin.echoes.engine import Moment, echoes
from twin.echoes.plan import Plan
from twin.echoes.sonar import Sonar
from twin.echoes.spectra import Spectrum, total_transfer

FREQUENCIES = np.linspace(20e3, 120e3, 101)


def seconds(work: Callable[[], object], repeats: int = 3) -> float:
    times = []
    for _ in range(repeats):
        started = time.perf_counter()
        work()
        times.append(time.perf_counter() - started)
    return min(times)


def typical_scenes() -> None:
    recipe = twin.load_recipe({"base": "echo-4ch", "objects": {"count": [3, 3]}})
    print_header("three objects, all of `twin.echo`", "median", "mean", "slowest of 60")
    for sensor in ("bat-i", "bat-i-bem", "bat"):
        arrangements = [parts_of(draw_solids(recipe, np.random.default_rng(seed))) for seed in range(60)]
        scenes = [twin.load_scene({"sensor": sensor, "object": objects}) for objects in arrangements]
        times = [seconds(lambda scene=scene: twin.echo(scene), 2) for scene in scenes]
        print_row(sensor, *(f"{1e3 * figure(times):.0f} ms" for figure in (np.median, np.mean, np.max)))


def meshes(path: Path) -> None:
    scene = twin.load_scene({"sensor": {"base": "bat-i", "microphone": [{"name": "only"}]}})
    sonar, peer = Sonar.of(scene.sensor, scene.medium, (20e3, 120e3)), KAModel()
    print_header("mesh", "faces", "reading it", "101 frequencies", "echoSMs' Kirchhoff", "ratio")
    shapes = [("sphere", trimesh.creation.icosphere(level, 0.09)) for level in (5, 6, 7, 8)]
    shapes += [("torus", trimesh.creation.torus(0.07, 0.02, 2 * count, count)) for count in (143, 500)]
    for name, mesh in shapes:
        mesh.export(path)
        thing = MeshObject(mesh=path, units="m", position=(1.48, 0.0, 0.0), rotation=(0.0, 20.0, 0.0))
        started, moment = time.perf_counter(), Moment(sonar, [make_body(thing, sonar.wavelength)])

        def ours(moment: Moment = moment) -> None:
            (groups,) = echoes([moment], Plan.of(*moment, "fast"), scene.effects)
            total_transfer(groups, sonar, Spectrum(FREQUENCIES, scene.medium))

        def theirs(mesh: trimesh.Trimesh = mesh) -> None:
            for frequency in FREQUENCIES:
                peer.calculate_ts_single(343, 90, 0, frequency, mesh, boundary_type.pressure_release, False)

        ours()
        first, again, other = time.perf_counter() - started, seconds(ours), seconds(theirs, 2)
        print_row(
            name,
            f"{len(mesh.faces):,}",
            f"{first - again:.1f} s",
            f"{1e3 * again:.1f} ms",
            f"{other:.2f} s",
            f"{other / again:.0f}",
        )


if __name__ == "__main__":
    typical_scenes()
    with tempfile.TemporaryDirectory() as scratch:
        meshes(Path(scratch) / "mesh.ply")
