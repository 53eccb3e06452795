"""A folder of labelled captures: a scene file and a recording for each arrangement, and their manifest."""

import json
from pathlib import Path
from typing import Any

import tomli_w

from twin.core.output import write_text
from twin.core.recipe import Recipe
from twin.datasets.dataset import MOST_SCENES
from twin.datasets.generator import Generator

MANIFEST_FILE = "manifest.csv"


class Arrangements:
    """Those of a recipe, but never ones that `twin dataset` makes, so that a pretrained network has not seen them."""

    def __init__(self, recipe: Recipe, seed: int) -> None:
        self._generator = Generator(recipe.model_copy(update={"vary": None, "pings": 1}), seed, "fast")

    def __getitem__(self, index: int) -> list[dict[str, Any]]:
        """The tables of its objects, to the millimetre and the degree, as one would build them."""
        index += 2**20 * MOST_SCENES
        tables = json.loads(self._generator.block(range(index, index + 1))["description"][0])["object"]
        return [
            {
                key: _rounded(value, 0 if key == "rotation" else 9 if key == "scale" else 3)
                for key, value in table.items()
            }
            for table in tables
        ]


def name_of(index: int) -> str:
    return f"{index + 1:04}"


def write_scene(path: Path, objects: list[dict[str, Any]]) -> None:
    write_text(path, tomli_w.dumps({"object": objects}))


def write_manifest(folder: Path, count: int, suffix: str) -> None:
    rows = (f"{name}{suffix},{name}.toml\n" for name in map(name_of, range(count)))
    write_text(folder / MANIFEST_FILE, "file,scene\n" + "".join(rows))


def _rounded(value: Any, digits: int) -> Any:
    return (
        [_rounded(each, digits) for each in value]
        if isinstance(value, list)
        else round(value, digits)
        if isinstance(value, float)
        else value
    )
