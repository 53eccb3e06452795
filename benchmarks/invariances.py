"""The echo engine's invariances, and its bound on strength: python benchmarks/invariances.py SEED [--count 500]"""

import argparse
import sys
import tempfile
from pathlib import Path

import numpy as np
from measure import in_processes, print_header, print_row

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from judge.cases import draw_case
from judge.invariances import INVARIANCES, difference, draw_trial, excess_strength


def trial(seed: int, index: int) -> tuple[str, float]:
    name, first, second = draw_trial(seed, index)
    with tempfile.TemporaryDirectory() as folder:
        return name, difference(first.levels(folder), second.levels(folder))


def excess(seed: int, index: int) -> float:
    with tempfile.TemporaryDirectory() as folder:
        return excess_strength(draw_case(seed, index), 15 * 10 ** np.random.default_rng([seed, index]).random(), folder)


def main(seed: int, count: int) -> None:
    differences = []
    for name, found in in_processes(trial, [(seed, index) for index in range(count)]):
        differences.append(found)
        print(f"{name}: {found:.2f} dB", file=sys.stderr, flush=True)
    print_header("invariance", "cases", "median", "worst", "over 0.5 dB")
    for first, name in enumerate(INVARIANCES):
        own = np.array(differences[first :: len(INVARIANCES)])
        print_row(name, len(own), f"{np.median(own):.2f}", f"{own.max():.2f}", np.sum(own > 0.5))
    excesses = list(in_processes(excess, [(seed, index) for index in range(count // 10)]))
    print(
        f"\n{len(excesses)} shapes at ka = 15 to 150 echo {max(excesses):+.2f} dB over their outline's plate, at most."
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("seed", type=int)
    parser.add_argument("--count", type=int, default=500)
    main(**vars(parser.parse_args()))
