import pytest

import twin

SPHERES = {
    "base": "echo-4ch",
    "pings": 1,
    "threshold": False,
    "split": [0.8, 0.1, 0.1],
    "region": {"voxels": 16},
    "objects": {"count": [1, 1], "shapes": ["sphere"], "size": [0.25, 0.3]},
}


@pytest.fixture(scope="session")
def spheres(tmp_path_factory):
    path = tmp_path_factory.mktemp("training") / "spheres.zarr"
    twin.dataset(SPHERES, path, n=400)
    return path


@pytest.fixture(scope="session")
def run(spheres):
    twin.train(spheres, spheres.with_name("run"), steps=120, config={"width": 32, "depth": 1, "batch": 32})
    return spheres.with_name("run")


@pytest.fixture(scope="session")
def rig(small_dataset):
    """That of `echo-4ch`."""
    from twin.training.examples import Examples
    from twin.training.rig import Rig

    return Rig.of(Examples.open(small_dataset).data)
