"""A digital twin for bat-like sonar.

Names are imported on first use, so that ``twin --help`` loads neither numba nor torch.
"""

from importlib import import_module
from typing import Any

_HOMES = {
    "InputError": "core.errors",
    "Medium": "core.medium",
    "Sensor": "core.sensor",
    "open": "core.export",
    "save": "core.export",
    "export": "core.export",
    "load_head": "scenes",
    "load_recipe": "scenes",
    "load_scene": "scenes",
    "load_sensor": "scenes",
    "inspect": "workflows.inspect",
    "hrtf": "bem.hrtf",
    "cues": "analysis.cues",
    "info": "information.info",
    "posterior": "information.posterior",
    "study": "workflows.study",
    "hear": "workflows.hear",
    "echo": "echoes.echo",
    "strength": "echoes.strength",
    "budget": "echoes.budget",
    "dataset": "datasets.dataset",
    "scene_of": "datasets.scenes",
    "plot": "plots.plot",
    "train": "training.train",
    "evaluate": "training.evaluate",
    "ablate": "training.ablate",
    "load_run": "training.run",
    "reconstruct": "training.reconstruct",
    "finetune": "training.finetune",
    "devices": "hw.devices",
    "capture": "hw.capture",
    "collect": "hw.collect",
    "import_": "hw.importing",
    "calibrate": "hw.calibrate",
    "compare": "hw.compare",
    "rig": "hw.virtual",
    "demo": "workflows.demo",
}


def __getattr__(name: str) -> Any:
    if name == "__version__":
        return import_module("importlib.metadata").version("echotwin")
    if name not in _HOMES:
        raise AttributeError(f"module 'twin' has no attribute {name!r}")
    return getattr(import_module(f"twin.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return sorted(_HOMES)
