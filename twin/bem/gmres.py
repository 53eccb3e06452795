"""GMRES on several right sides in step, so that they share each product with the matrix."""

from collections.abc import Callable

import numpy as np

Operator = Callable[[np.ndarray], np.ndarray]
RESTART = 150


def gmres(
    operator: Operator, right_sides: np.ndarray, tolerance: float, most_products: int, guess: np.ndarray | None = None
) -> tuple[np.ndarray, np.ndarray, int]:
    """Solve for each column of `right_sides` (unknown, column), from the best multiple of that of `guess`.

    Returns the solutions, the relative residual of each, measured afresh, and the number of products.
    """
    tiny = np.finfo(np.float32).tiny
    solution, residual, products = np.zeros_like(right_sides), right_sides, 0
    if guess is not None:
        image = operator(guess)
        multiple = np.vecdot(image.T, right_sides.T) / np.maximum(np.linalg.norm(image, axis=0) ** 2, tiny)
        solution, residual, products = multiple * guess, right_sides - multiple * image, 1
    sizes = np.maximum(np.linalg.norm(right_sides, axis=0), tiny)
    while (errors := np.linalg.norm(residual, axis=0) / sizes).max() > tolerance and products < most_products:
        step, used = _cycle(operator, residual, 0.95 * tolerance * sizes, min(RESTART, most_products - products))
        solution = solution + step
        residual = right_sides - operator(solution)
        products += used + 1
    return solution, errors, products


def _cycle(operator: Operator, residual: np.ndarray, goals: np.ndarray, length: int) -> tuple[np.ndarray, int]:
    unknowns, columns = residual.shape
    basis = np.empty((columns, length + 1, unknowns), residual.dtype)
    hessenberg = np.zeros((columns, length + 1, length), complex)
    # The residual of the small least-squares problem is 1 / |the vector orthogonal to the Hessenberg's columns|.
    orthogonal = np.zeros((columns, length + 1), complex)
    orthogonal[:, 0] = 1
    sizes = np.linalg.norm(residual, axis=0)
    basis[:, 0] = _normalised(residual.T, sizes)
    for used in range(1, length + 1):
        new, known = np.ascontiguousarray(operator(basis[:, used - 1].T).T), basis[:, :used]
        column = hessenberg[:, : used + 1, used - 1]
        for _ in range(2):  # once is not enough in single precision
            overlaps = np.matvec(known, new.conj()).conj()
            new -= (overlaps[:, None] @ known)[:, 0]
            column[:, :used] += overlaps
        lengths = np.linalg.norm(new, axis=1)
        column[:, used], basis[:, used] = lengths, _normalised(new, lengths)
        orthogonal[:, used] = -np.sum(orthogonal[:, :used] * column[:, :used], axis=1) / np.maximum(lengths, 1e-30)
        if (sizes <= goals * np.linalg.norm(orthogonal, axis=1)).all():
            break
    weights = np.linalg.pinv(hessenberg[:, : used + 1, :used])[:, :, 0] * sizes[:, None]
    return (weights.astype(residual.dtype)[:, None] @ basis[:, :used])[:, 0].T, used


def _normalised(rows: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    return rows / np.where(lengths > 0, lengths, 1)[:, None]
