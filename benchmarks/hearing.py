"""Errors of `twin hear` by glint spacing: python benchmarks/hearing.py

The echoes are those of the tests: two glints 30 dB over the in-band noise, the second as strong, twice as strong,
inverted, or half as strong and behind 3 m of air; four pings of each.
"""

import sys
from pathlib import Path

import numpy as np
from measure import print_header, print_row

sys.path += [str(Path(__file__).parents[1] / "tests"), str(Path(__file__).parents[1] / "tests" / "hearing")]
from test_hearing import SPEED, heard

SPACINGS = {"25 to 200": (25, 40, 65, 100, 150, 200), "400 to 3,000": (400, 450, 600, 1000, 3000)}
SPACINGS |= {str(between): (between,) for between in range(225, 400, 25)}

print_header("spacing in µs", "heard as two", "worst error of spacing", "of range")
for name, spacings in SPACINGS.items():
    results = [
        (spacing, *heard((0.008, 1), (0.008 + 1e-6 * spacing, second), absorbed=second == 0.5))
        for spacing in spacings
        for second in (1, 2, -1, 0.5)
    ]
    errors = np.abs([1e6 * result.glint_spacing[:, 0] / spacing - 1 for spacing, result, _ in results])
    misses = np.abs([result["range"][:, 0] - 0.004 * SPEED for _, result, _ in results])
    pairs = np.mean([np.equal(counts, 2) for _, _, counts in results])
    print_row(name, f"{pairs:.0%}", f"{np.nanmax(errors):.1%}", f"{1e3 * misses.max():.1f} mm")
