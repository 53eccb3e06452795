"""A head solved frequency by frequency, each checked before it is believed."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from twin.bem.bempp import BemppSolver
from twin.bem.radiation import Radiator
from twin.bem.solver import Solver
from twin.bem.surface import Surface
from twin.core.errors import TwinError

WORST_BALANCE = 1.0  # dB


@dataclass(frozen=True)
class Sweep:
    """All that is needed to solve one of a head's frequencies. `directions` are unit vectors; `distance` is in m."""

    surface: Surface
    speed: float
    highest_frequency: float
    directions: np.ndarray
    distance: float
    solver: str
    tolerance: float

    def solve(self, frequency: float) -> dict[str, np.ndarray]:
        """By source: the `field` in each direction, `power`, `power_balance` in dB, `residual` and `iterations`."""
        k = self._wavenumber(frequency)
        solution = self._solver.solve(k)
        power = self._radiator.far_power(solution.pressure, k)
        balance = 10 * np.log10(power / np.maximum(self._radiator.patch_power(solution.pressure, k), 1e-30))
        for name, residual, imbalance in zip(self.surface.names, solution.residual, balance, strict=True):
            where = f"The solution for '{name}' at {frequency:g} Hz"
            if not residual <= self.tolerance:
                raise TwinError(f"{where} did not converge: its residual is {residual:.1e}.")
            if not abs(imbalance) <= WORST_BALANCE:
                raise TwinError(f"{where} is wrong: its power is out of balance by {imbalance:.1f} dB.")
        return {
            "field": self._radiator.field(solution.pressure, k, self.directions, self.distance).astype(np.complex64),
            "power": power,
            "power_balance": balance,
            "residual": solution.residual,
            "iterations": solution.iterations,
        }

    def _wavenumber(self, frequency: float) -> float:
        return 2 * np.pi * frequency / self.speed

    @cached_property
    def _solver(self) -> Solver | BemppSolver:
        engine = BemppSolver if self.solver == "bempp" else Solver
        return engine(self.surface, self._wavenumber(self.highest_frequency), self.tolerance)

    @cached_property
    def _radiator(self) -> Radiator:
        return Radiator(self.surface)
