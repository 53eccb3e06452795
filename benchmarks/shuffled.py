"""Each model, trained and tested with the echoes shuffled among scenes: python benchmarks/shuffled.py DATASET"""

import sys
import tempfile
from pathlib import Path

import numpy as np
from measure import print_header, print_row

import twin

SCENES, STEPS = 3000, 200


def main(dataset: str, folder: Path) -> None:
    data = twin.open(dataset).isel(scene=slice(SCENES), ping=[0])
    pressure = data.pressure.astype(np.float32).load()
    data["pressure"] = pressure.isel(scene=np.random.default_rng(0).permutation(data.sizes["scene"]))
    print_header("model", "F1", "the best constant")
    for model in ("beamnet", "batg", "sae"):
        twin.train(data, folder / model, model=model, steps=STEPS)
        scores = twin.evaluate(folder / model, data)
        print_row(model, f"{scores['f1']:.3f}", f"{scores['baseline_f1']:.3f}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(sys.argv[1], Path(scratch))
