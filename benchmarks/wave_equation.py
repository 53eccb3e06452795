"""The fast engine against boundary elements: python benchmarks/wave_equation.py

The levels by boundary elements are kept in tests/echoes/bem-levels.json; delete an entry to solve it again.
"""

import json
import sys
import tempfile
from pathlib import Path

from measure import print_header, print_row

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from targets import SHAPES, SIZES, STORED, band_errors, band_levels, stored_levels

VARIANTS = {
    "everything": {},
    "no diffraction": {"diffraction": False},
    "one bounce": {"bounces": 1},
    "neither": {"diffraction": False, "bounces": 1},
}


def main(names: list[str], folder: str) -> None:
    stored = stored_levels()
    print_header("shape", "ka", *VARIANTS)
    for name in names:
        for size in SIZES:
            if (key := f"{name}, ka = {size}") not in stored:
                stored[key] = band_levels(name, size, folder, solver="bem").round(2).tolist()
                STORED.write_text("{\n" + ",\n".join(json.dumps({key: stored[key]})[1:-1] for key in stored) + "\n}\n")
            found = (band_levels(name, size, folder, solver="fast", **options) for options in VARIANTS.values())
            print_row(name, size, *("{:.2f}, {:.2f}".format(*band_errors(levels, stored[key])) for levels in found))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(sys.argv[1:] or list(SHAPES), scratch)
