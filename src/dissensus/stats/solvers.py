"""Four solvers that SciPy has too. Loading its versions would take an eighth of an audit's time."""

from collections import deque
from collections.abc import Callable

import numpy as np

from dissensus.core.arrays import Floats, Ints

_REMEMBERED_STEPS = 10
_HALVINGS = 20
_FLAT = 1e-10

# A step, the change of slope that it brought, and their product.
_Step = tuple[Floats, Floats, float]


def minimise(
    objective: Callable[[Floats], tuple[float, Floats]], size: int, iterations: int, tolerance: float
) -> tuple[Floats, list[float]]:
    """L-BFGS from zero (Nocedal and Wright, 7.5), until the gain is under `tolerance` of the value.

    `objective` gives a value and its slope. The values come back too: the start's, then one an iteration.
    """
    position = np.zeros(size)
    value, slope = objective(position)
    values, history = [value], deque[_Step](maxlen=_REMEMBERED_STEPS)
    while len(values) <= iterations and slope.any():
        step = -_times_inverse_hessian(slope, history)
        for _ in range(_HALVINGS):
            new_value, new_slope = objective(position + step)
            if new_value <= value + 1e-4 * (slope @ step):
                break
            step /= 2
        else:
            break
        if (curvature := float(step @ (new_slope - slope))) > 0:
            history.append((step, new_slope - slope, curvature))
        position, value, slope = position + step, new_value, new_slope
        values.append(value)
        # Two steps, since a single short one may only have been cut back.
        if values[-3:][0] - value <= tolerance * max(abs(value), 1):
            break
    return position, values


def _times_inverse_hessian(slope: Floats, history: deque[_Step]) -> Floats:
    if not history:
        return slope / np.linalg.norm(slope)
    found, shares = slope.copy(), []
    for step, change, curvature in reversed(history):
        shares.append(step.dot(found) / curvature)
        found -= shares[-1] * change
    _, change, curvature = history[-1]
    found *= curvature / change.dot(change)
    for step, change, curvature in history:
        found += (shares.pop() - change.dot(found) / curvature) * step
    return found


def conjugate_gradients(
    times: Callable[[Floats], Floats], target: Floats, diagonal: Floats, iterations: int, tolerance: float
) -> Floats:
    """Solve `times(x) = target`, for a positive definite matrix with about this `diagonal`."""
    found, direction, residual, last = np.zeros(len(target)), np.zeros(len(target)), target, 1.0
    for _ in range(iterations):
        if np.linalg.norm(residual) <= tolerance * np.linalg.norm(target):
            break
        size = float(residual @ (residual / diagonal))
        direction, last = residual / diagonal + size / last * direction, size
        moved = times(direction)
        length = size / (direction @ moved)
        found, residual = found + length * direction, residual - length * moved
    return found


def nonnegative_least_squares(matrix: Floats, target: Floats) -> Floats:
    """Lawson and Hanson's active sets, for columns and a target of about unit length."""
    products, wanted = matrix.T @ matrix, matrix.T @ target
    found, used = np.zeros(len(wanted)), np.zeros(len(wanted), bool)
    for _ in range(20 * len(wanted)):
        if (slope := np.where(used, 0, wanted - found[used] @ products[used])).max() <= _FLAT:
            break
        used[slope.argmax()] = True
        while True:
            best = np.zeros(len(wanted))
            best[used] = np.linalg.solve(products[used][:, used], wanted[used])
            if not len(negative := np.flatnonzero(best < 0)):
                break
            # Go towards it until a weight reaches zero, and leave that one out.
            reach = found[negative] / (found - best)[negative]
            found += reach.min() * (best - found)
            used[negative[reach.argmin()]] = False
        found = best
    return found


def components(first: Ints, second: Ints, nodes: int) -> Ints:
    """For each node, the lowest that any chain of the links joins it to."""
    lowest = np.arange(nodes)
    while (apart := first != second).any():
        first, second = first[apart], second[apart]
        np.minimum.at(lowest, np.maximum(first, second), np.minimum(first, second))
        while (lowest != (further := lowest[lowest])).any():
            lowest = further
        first, second = lowest[first], lowest[second]
    return lowest
