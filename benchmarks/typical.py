"""The seconds that each of 60 typical scenes takes, as JSON: python benchmarks/typical.py SENSOR"""

import json
import sys

import numpy as np
from measure import seconds

import twin
from twin.datasets.arrangements import draw_solids, parts_of

recipe = twin.load_recipe({"base": "echo-4ch", "objects": {"count": [3, 3]}})
arrangements = [parts_of(draw_solids(recipe, np.random.default_rng(seed))) for seed in range(60)]
scenes = [twin.load_scene({"sensor": sys.argv[1], "object": objects}) for objects in arrangements]
print(json.dumps([seconds(lambda scene=scene: twin.echo(scene), 2) for scene in scenes]))
