import json
import sys
from itertools import combinations

import numpy as np
import pytest
import xarray as xr
from scipy.spatial.transform import Rotation

import twin
from samples import QUIET_BAT_I, level
from twin.datasets.arrangements import draw_objects
from twin.datasets.store import write_block

RECIPE = {"base": "echo-4ch", "split": [0.6, 0.2, 0.2]}


def inside(thing, points, grow=0.0):
    """By the solid's formula; `grow` moves its surface outward by about that share of its size."""
    local = Rotation.from_euler("ZYX", thing["rotation"], degrees=True).inv().apply(points - thing["position"])
    x, y, z = np.abs(local.T) / (1 + grow)
    if thing["shape"] == "sphere":
        return x**2 + y**2 + z**2 <= thing["radius"] ** 2
    if thing["shape"] == "box":
        return (np.column_stack([x, y, z]) <= np.array(thing["size"]) / 2).all(axis=1)
    taper = 1 if thing["shape"] == "cylinder" else 0.5 - local[:, 2] / (1 + grow) / thing["height"]
    across = np.maximum(x, y) / (thing["side"] / 2) if "side" in thing else np.hypot(x, y) / thing["radius"]
    return (across <= taper) & (z <= thing["height"] / 2)


def test_labels_are_the_solids_and_their_shadows(small_dataset):
    data = twin.open(small_dataset)
    fine_x = np.arange(1.16, 1.7951, 0.0025)  # a ray can cross a corner between two voxel centres
    points = np.stack(np.meshgrid(fine_x, data.y, data.z, indexing="ij"), axis=-1).reshape(-1, 3)
    for scene in range(5):
        objects, label = json.loads(data.objects.values[scene]), data.occupancy[scene].values.astype(bool)
        least, most = (
            np.maximum.accumulate(np.any([inside(o, points, grow) for o in objects], axis=0).reshape(-1, 64, 64))[2::4]
            for grow in (-0.005, 0.03)
        )
        assert least.any() and (least <= label).all() and (label <= most).all()


def test_objects_stay_inside_the_region_and_apart():
    recipe, rng = twin.load_recipe("echo-4ch"), np.random.default_rng(0)
    points = rng.uniform(-0.4, 0.4, (100_000, 3))
    outside, counts = np.abs(points).max(axis=1) > 0.32, set()
    for _ in range(40):
        solids = [inside(o.model_dump(), points + np.array([1.48, 0, 0])) for o in draw_objects(recipe, rng)]
        assert not any((a & b).any() for a, b in combinations([outside, *solids], 2))
        counts.add(len(solids))
    assert counts == {1, 2, 3}


def test_stored_scenes_pass_the_threshold_and_simulate_again(small_dataset):
    data = twin.open(small_dataset)
    reference = (twin.echo({"base": "sphere", "sensor": QUIET_BAT_I}).pressure[0] ** 2).sum("time")
    for scene in range(8):
        clean = twin.echo({"sensor": QUIET_BAT_I, "object": json.loads(data.objects.values[scene])}).pressure[0]
        assert (10 * np.log10((clean**2).sum("time") / reference) > -6).all()
        noise = data.pressure[scene].values - clean.sel(time=data.time).values
        assert level(noise.std() / 20e-6) == pytest.approx(30, abs=0.15)
    assert data.draws.max() > 1


def test_plain_xarray_opens_the_store(small_dataset):
    data = xr.open_zarr(small_dataset)
    assert data.pressure.dims == ("scene", "ping", "channel", "time") and data.occupancy.shape == (36, 64, 64, 64)
    assert [int((data.split == name).sum()) for name in ("train", "validation", "test")] == pytest.approx(
        [21.6, 7.2, 7.2], abs=1.5
    )


def test_an_interrupted_run_resumes_to_the_same_data(small_dataset, tmp_path, monkeypatch):
    starts = []

    def interrupted_once(folder, start, examples):
        starts.append(start)
        if starts == [0, 16]:
            raise KeyboardInterrupt
        write_block(folder, start, examples)

    monkeypatch.setattr(sys.modules["twin.datasets.dataset"], "write_block", interrupted_once)
    with pytest.raises(KeyboardInterrupt):
        twin.dataset(RECIPE, tmp_path / "d.zarr", n=20, pings=2)
    resumed = twin.dataset(RECIPE, tmp_path / "d.zarr", n=20, pings=2)
    assert starts == [0, 16, 16]
    xr.testing.assert_identical(resumed, twin.open(small_dataset).isel(scene=slice(20)))


def test_workers_do_not_change_the_data(tmp_path):
    recipe = {"base": "echo-4ch", "pings": 1, "threshold": False, "objects": {"count": [1, 1], "size": [0.03, 0.06]}}
    one, two = (twin.dataset(recipe, tmp_path / f"{w}.zarr", n=128, workers=w) for w in (1, 2))
    xr.testing.assert_identical(one, two)
