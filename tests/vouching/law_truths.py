"""Plain float computations that the tests of single laws compare with. None uses the code under test."""

import math

import numpy as np
from flint import acb

ROUNDING = 1e-12  # relative; what the float truths may be off by
_NODES, _WEIGHTS = np.polynomial.legendre.leggauss(12)


def close(value, truth, tolerance=1e-10):
    """Whether the whole ball is within a relative ``tolerance`` of the truth."""
    return abs(acb(value) - acb(complex(truth))) <= tolerance * abs(truth)


def all_close(values, truths, tolerance=1e-10):
    return all(close(value, truth, tolerance) for value, truth in zip(values, truths, strict=True))


def holds(value, truth):
    """Whether the ball is finite and holds the truth."""
    return value.is_finite() and not abs(acb(value) - acb(complex(truth))) > ROUNDING * abs(truth)


def bounds(bound, truth, factor):
    """Whether the ball's upper end is above a positive truth, by no more than ``factor``."""
    return truth * (1 - ROUNDING) <= float(bound.upper()) <= truth * factor


def rule(start, end, cells=40):
    """The nodes and weights of a composite Gauss-Legendre rule."""
    cuts, half = np.linspace(start, end, cells + 1), (end - start) / cells / 2
    return (cuts[:-1, None] + half * (1 + _NODES)).ravel(), np.tile(half * _WEIGHTS, cells)


def integral(function, start, end, cells=40):
    nodes, weights = rule(start, end, cells)
    return function(nodes) @ weights


def normals(parts, x):
    """The density of a mixture of unit normals, given as (probability, mean)."""
    return sum(float(p) * np.exp(-((x - float(mean)) ** 2) / 2) for p, mean in parts) / math.sqrt(2 * math.pi)


def delta_of(p, q, epsilon):
    """delta(epsilon) of two lists of masses."""
    return np.maximum(np.array(p, float) - math.exp(epsilon) * np.array(q, float), 0).sum(axis=0)


def pair_of(law):
    """The masses of a finite law's outcomes under P and Q. The last two are those at infinity."""
    losses, p = np.array([(float(loss), float(mass)) for loss, mass in law.atoms()]).T
    only_p, only_q = map(float, law.escape)
    return np.append(p, [only_p, 0]), np.append(p * np.exp(-losses), [0, only_q])


def piece_transform(piece, tilt, angle, start=-28.0, end=4.0):
    """A piece's term of M(tilt), from its density along a ray. Its float picture must be near that."""
    r = np.linspace(start, end, 800) + 1j * angle
    values = np.array(piece.density([acb(own) for own in r.tolist()], tilt), complex)
    seen = abs(values) > 1e-9 * abs(values).max()
    assert np.allclose(np.exp(piece.log_density(r[seen], tilt)), abs(values[seen]), rtol=0.05, atol=0)
    return math.exp(tilt * float(piece.shift())) * (float(piece.atom()) + values.sum() * (r[1] - r[0]).real)


def ray_excess(piece, tilt, angle, step, start, end):
    """The logarithm of ``ray_bound`` over the larger of the integral and one term of a grid sum.

    NaN if the piece gives no bound.
    """
    bound = piece.ray_bound(tilt, acb(angle).real, step)(start, end)
    if not bound.is_finite():
        return math.nan
    away = np.append(0, np.geomspace(1e-7, 12, 500))
    r = end - 3 * away[::-1] if start == -math.inf else start + away if end == math.inf else None
    r = np.linspace(start, end, 200) if r is None else r
    with np.errstate(all="ignore"):
        logs = np.nan_to_num(piece.log_density(r + 1j * angle, tilt), nan=-math.inf)
    area = np.trapezoid(np.exp(logs - logs.max()), r) * 0.999
    return float(bound.upper().log()) - logs.max() - math.log(max(area, step)) if bound > 0 else -math.inf
