"""Which method gives each body's echo, at each frequency."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.optimize import brentq
from scipy.sparse.csgraph import connected_components

from twin.core.errors import InputError
from twin.echoes.bodies import Body
from twin.echoes.fullwave import Cluster
from twin.echoes.sonar import Sonar
from twin.echoes.wires import is_wire
from twin.meshes.sizing import MOST_FACES

SOLVERS = ("auto", "fast", "bem")
_THIN = 14.0  # k × half the width, under which a body is too small for the fast engine
_LONGEST, _LONGEST_WIRE = 60.0, 12.0  # k × radius, up to which `auto` solves
_MOST_AUTO_FACES = 40_000
_OVERLAP = 0.85  # of the frequency where one method ends, from which it fades into the next
_NEIGHBOURS = 2.0  # small bodies within this many times their radii are solved together


@dataclass(frozen=True)
class Plan:
    """By body: its cluster, and the frequencies in Hz below which it is `solved`, and else taken as a `wire`.

    A body is `thin` below the frequency where the fast engine begins to be right.
    """

    clusters: np.ndarray
    solved: np.ndarray
    wire: np.ndarray
    thin: np.ndarray
    band: tuple[float, float]

    @classmethod
    def of(cls, sonar: Sonar, bodies: Sequence[Body], solver: str) -> "Plan":
        hertz, count = sonar.medium.speed / (2 * np.pi), len(bodies)
        thin = np.array([2 * _THIN * hertz / max(body.width, 1e-9) for body in bodies])
        thin[thin <= sonar.band[0]] = 0
        if solver == "fast" or (solver == "auto" and not thin.any()):
            return cls(np.arange(count), np.zeros(count), np.zeros(count), thin, sonar.band)
        if solver == "bem":
            _require_solvable(bodies, sonar.band[1] / hertz)
            return cls(
                _joined(bodies, np.ones(count, bool), np.inf), np.full(count, np.inf), 0 * thin, thin, sonar.band
            )
        wires = np.array([is_wire(body) for body in bodies])
        clusters, solved = _joined(bodies, (thin > 0) & ~wires, _NEIGHBOURS), np.zeros(count)
        for label in np.unique(clusters[thin > 0]):
            members = clusters == label
            cluster = Cluster([bodies[index] for index in np.flatnonzero(members).tolist()])
            longest = _LONGEST_WIRE if wires[members].all() else _LONGEST
            solved[members] = min(thin[members].max(), hertz * _affordable(cluster, longest / cluster.radius))
        return cls(clusters, np.where(solved > sonar.band[0], solved, 0), thin * wires, thin, sonar.band)

    @property
    def name(self) -> str:
        """Of the methods that have a share in the band."""
        shares = np.array([self.shares(index, np.array(self.band)) for index in range(len(self.solved))])
        used = shares.reshape(-1, 3, 2).sum(axis=(0, 2))
        return "+".join(name for name, is_used in zip(("bem", "wire", "fast"), used, strict=True) if is_used) or "fast"

    @cached_property
    def doubtful(self) -> np.ndarray:
        """Bodies that are left to the fast engine where they are far too thin for it, being too long to solve."""
        start = np.maximum(self.solved, self.band[0])
        return np.flatnonzero((self.wire == 0) & (start < self.band[1]) & (start < self.thin / 4))

    def shares(self, index: int, frequencies: np.ndarray) -> np.ndarray:
        """Of boundary elements, the wire's series and the fast engine; shape (3, frequency)."""
        solved, wire = (_below(limits[index], frequencies.clip(*self.band)) for limits in (self.solved, self.wire))
        return np.array([solved, (1 - solved) * wire, (1 - solved) * (1 - wire)])

    def rolloff(self, index: int, frequencies: np.ndarray) -> np.ndarray:
        """Rayleigh's law, for rays that pass between a small body and others."""
        squares = (_THIN * frequencies / self.thin[index]) ** 2
        return squares / np.hypot(1, squares)


def _below(limit: float, frequencies: np.ndarray) -> np.ndarray:
    if not 0 < limit < np.inf:
        return np.full(len(frequencies), float(limit > 0))
    fade = np.clip((1 - frequencies / limit) / (1 - _OVERLAP), 0, 1)
    return fade**2 * (3 - 2 * fade)


def _joined(bodies: Sequence[Body], chosen: np.ndarray, reach: float) -> np.ndarray:
    """Labels that the `chosen` bodies at rest share with those within `reach` times the sum of their radii."""
    centres, radii = (
        np.array([body.pose.origin for body in bodies]).reshape(-1, 3),
        np.array([body.radius for body in bodies]),
    )
    chosen = chosen & np.array([not body.thing.moves for body in bodies], bool)
    near = np.linalg.norm(centres[:, None] - centres, axis=2) < reach * np.add.outer(radii, radii)
    return connected_components(near & np.outer(chosen, chosen), directed=False)[1]


def _affordable(cluster: Cluster, highest: float) -> float:
    """The wavenumber up to which a cluster's mesh stays small."""
    if cluster.faces(highest) <= _MOST_AUTO_FACES:
        return highest
    if cluster.faces(1e-3 * highest) >= _MOST_AUTO_FACES:
        return 0.0
    return brentq(lambda k: cluster.faces(k) - _MOST_AUTO_FACES, 1e-3 * highest, highest)


def _require_solvable(bodies: Sequence[Body], k: float) -> None:
    if any(body.room or body.thing.reflection != 1 for body in bodies):
        raise InputError("--solver bem takes rigid objects heard from outside; remove `reflection` and any room.")
    if (faces := Cluster(bodies).faces(k)) > MOST_FACES:
        raise InputError(
            f"--solver bem would need {faces:,.0f} faces, and the limit is {MOST_FACES:,}; lower the highest "
            "frequency, the call's included, or leave --solver at auto."
        )
