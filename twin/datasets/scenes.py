"""A dataset's scenes, to simulate again."""

import json
from pathlib import Path
from typing import Any

from twin.core import results
from twin.core.errors import require_range
from twin.core.public import public
from twin.core.scene import Scene
from twin.datasets.store import FILES
from twin.scenes import load_scene


@public
def scene_of(dataset: results.Result, index: int, *, varied: bool = True) -> Scene:
    """The scene `index`, with its own sensor and medium, or unless `varied` the recipe's. Its files are the store's."""
    data = results.open_as("dataset", dataset)
    require_range("The scene's number", index, 0, data.sizes["scene"] - 1)
    folder, copies = Path(data.encoding.get("source", "")).resolve(), json.loads(data.attrs[FILES])

    def relocated(table: dict[str, Any]) -> dict[str, Any]:
        return table | {key: str(folder / copies[table[key]]) for key in ("file", "mesh") if table.get(key) in copies}

    recipe = json.loads(json.dumps(results.inputs_of(data)["recipe"]), object_hook=relocated)
    own = json.loads(data.description[index].item(), object_hook=relocated)
    own = own if varied else {"object": own["object"]}
    sensor, medium = {"base": recipe["sensor"], **own.get("sensor", {})}, recipe["medium"] | own.get("medium", {})
    return load_scene({"sensor": sensor, "medium": medium, "effects": recipe["effects"], "object": own["object"]})
