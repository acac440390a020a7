"""Outputs that crowd around one loss, replaced by a few that give the same sum up to some height.

The new losses lie on a circle that touches the real axis at the crowd. Their weights give them the same first
moments as the crowd has, so the two sums have the same Taylor polynomial around the middle of that circle.
Neither that middle nor any loss lies below the real axis, so no exponential between them exceeds 1.
"""

import math
from collections.abc import Sequence
from itertools import compress, count

import numpy as np
from flint import acb, arb
from numpy.typing import NDArray

from symdp.accounting.laws.base import Outputs
from symdp.accounting.laws.spectrum import TAYLOR
from symdp.numeric.expsums import power_sums

_RADIUS = 2  # over the height: a larger circle adds about as many outputs as it takes in
_OVERHANG = 1.05  # of the radius: an output that is farther out would get large weights that cancel
_LEAST_GAIN = 2  # a crowd is merged if it has this many times the outputs that replace it
_MOST_CROWDS = 4  # no law has more


def on_a_circle(
    weights: Sequence[acb], losses: Sequence[acb], centre: arb, height: arb, size: int
) -> Outputs:
    """So many outputs for these, up to the height. No loss may lie below the real axis."""
    radius = acb(0, _RADIUS / height.upper()).mid()
    places = [1 - (loss - centre) / radius for loss in losses]
    own = [total / size for total in acb.dft(power_sums(weights, places, size))]
    circle = [centre + radius * (1 - (acb(2 * k) / size).exp_pi_i()) for k in range(size)]
    mass, reach = sum(map(acb.abs_upper, [*weights, *own]), arb(0)), arb(1)
    for place in places:
        reach = reach.max(place.abs_upper())
    return Outputs(own, circle, [TAYLOR(mass, reach * radius.imag * height, size)])


def _crowd(points: NDArray[np.complex128], free: NDArray[np.bool_]) -> tuple[int, NDArray[np.bool_]]:
    """A point in the middle of the densest stretch, and those inside its circle. They are in radii."""
    order = np.flatnonzero(free)[points.real[free].argsort()]
    along = points.real[order]
    stops = np.searchsorted(along, along + 2 * math.sqrt(_OVERHANG**2 - 1), "right")
    start = int((stops - np.arange(len(order))).argmax())
    middle = int(order[(start + stops[start]) // 2])
    return middle, free & (np.abs(points - points[middle].real - 1j) <= _OVERHANG)


def merged(outputs: Outputs, height: arb, nats: float) -> Outputs:
    """The same up to this height, with each crowd merged to within about exp(-nats) of its weight.

    No loss may lie below the real axis, and then none of the result does.
    """
    reach = math.log(_OVERHANG * _RADIUS)
    size = next(k for k in count(1) if math.lgamma(k + 1) - k * reach > nats)
    points = np.array([*map(complex, outputs.losses)]) * (float(height) / _RADIUS)
    kept, parts = np.ones(len(points), bool), []

    def chosen(mask: NDArray[np.bool_]) -> tuple[list[acb], list[acb]]:
        return [*compress(outputs.weights, mask.tolist())], [*compress(outputs.losses, mask.tolist())]

    for _ in range(_MOST_CROWDS):
        if (free := kept & (points.imag <= 1 + _OVERHANG)).sum() < _LEAST_GAIN * size:
            break
        middle, crowd = _crowd(points, free)
        if crowd.sum() < _LEAST_GAIN * size:
            break
        parts.append(on_a_circle(*chosen(crowd), outputs.losses[middle].real.mid(), height, size))
        kept &= ~crowd
    parts.append(Outputs(*chosen(kept), outputs.errors))
    return Outputs(*([own for part in column for own in part] for column in zip(*parts, strict=True)))
