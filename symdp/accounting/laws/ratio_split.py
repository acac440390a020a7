"""A ratio of normal mixtures in two parts: the outputs that look unsampled, and the rest.

The integral over the output runs along the real axis between two cuts, rises at each cut, and goes on above
the axis: at one height, or on stairs that keep under the zeros of the mixtures. The near part is the real
stretch with the two rises. On the far part the loss has an imaginary part bounded away from 0, so it dies
out exponentially along a vertical line.
"""

import math
from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import TypeAlias

from flint import arb

from symdp.accounting.laws.base import Split
from symdp.accounting.laws.boxes import Box, Boxes, Parts
from symdp.accounting.laws.normal import normal_tail
from symdp.numeric.balls import least_bound

Boxer: TypeAlias = Callable[[float, float, float, float], Box]
"""Gives windows to the box with this start, end, low and high."""

Stairs: TypeAlias = tuple[Sequence[float], Sequence[float]]
"""Increasing outputs, and the height of a path between each two of them."""

_SAFE_TURN = 3.1  # just below pi
_RISER_WIDTH = 2.0**-10  # of its foot's height: a vertical segment is bounded in a box this wide


def crowded_loss(upper: Parts, lower: Parts) -> arb | None:
    """The loss of the outputs that the normals with mean 0 explain, if P and Q both have one."""
    (p, first), (q, last) = upper[0], lower[-1]
    return (p / q).log() if first.is_zero() and last.is_zero() and len(upper) + len(lower) > 2 else None


def rise_mass(log_density: arb, x: arb, y: arb) -> arb:
    """Bound the modulus of P on the segment from x to x + iy, given log U(x)."""
    return y * (log_density + (y * y - x * x) / 2).exp() / (2 * arb.pi()).sqrt()


def far_mass(mgf: arb, y: arb, shrinkage: arb, decay: arb, height: float) -> arb:
    """Bound the integral of the integrand's modulus on Im x = y, where Im L >= decay and the powers of U and
    V are at most ``shrinkage`` times those on the axis."""
    return mgf * shrinkage * (y * y / 2 - decay * height).exp()


class Staircase:
    """Bounds along stairs for Re z = t, given M(t) <= mgf. Flights share most of their boxes."""

    def __init__(self, boxes: Boxes, boxer: Boxer, mgf: arb) -> None:
        self._boxes, self._boxer, self._mgf = boxes, boxer, mgf
        self._known: dict[tuple[float, ...], tuple[arb, arb]] = {}

    def _box(self, start: float, end: float, low: float, high: float) -> Box:
        """The box of a horizontal or a vertical segment."""
        windows = self._boxer(start, end, low, high).windows
        return Box(start, end if start != end else end + _RISER_WIDTH * low, low, high, windows)

    def _segment(self, *corners: float) -> tuple[arb, arb]:
        """Bound the integral of the integrand's modulus at z = t along a segment, and Im L from below."""
        if corners not in self._known:
            box, density = self._box(*corners), self._boxes.density
            if box.low == box.high:
                mass = least_bound([density.crude_mass(box.start, box.end, 0.0), self._mgf])
            else:
                mass = density.crude_mass(box.start, box.end, 1.0) * (arb(box.high) - box.low)
            growth, decay = self._boxes.bounds(box)
            self._known[corners] = mass * growth, decay
        return self._known[corners]

    def far(self, stairs: Stairs) -> Callable[[float], arb]:
        """For a height of z, bound the integral of the integrand's modulus along the stairs, there and at
        all greater heights. NaN unless Im L >= 0 is proved along them."""
        xs, ys = stairs
        parts = [self._segment(*ends, y, y) for ends, y in zip(pairwise(xs), ys, strict=True)]
        parts += [self._segment(x, x, *sorted(own)) for x, own in zip(xs[1:-1], pairwise(ys), strict=True)]
        if not all(decay >= 0 for _, decay in parts):
            return lambda height: arb.nan()
        return lambda height: sum((mass * (-decay * height).exp() for mass, decay in parts), arb(0))

    def rise(self, x: float, y: float) -> list[arb]:
        """For U and for V, a lower bound on the modulus over its value on the axis, from x up to x + iy.
        NaN unless Im L >= 0 all the way."""
        sums = self._boxes.sums
        # Up to this height Im L >= 0 at every output.
        safe = min(y, _SAFE_TURN / max(float(side.spread) for side in sums))
        box = self._box(x, x, safe, y)
        if all(safe * side.spread < arb.pi() for side in sums) and self._boxes.bounds(box)[1] >= 0:
            return [kept for kept, _ in self._boxes.sectors(box)]
        return [arb.nan()] * 2


def _level(
    boxes: Boxes, t: float, mgf: arb, x: float, sign: int, y: arb
) -> tuple[list[arb], Callable[[float], arb]]:
    """What ``Staircase.rise`` gives, for the rise at a cut. And the far part past that cut,
    at one height under every zero. ``sign`` is 1 on the right and -1 on the left."""
    upper, lower = boxes.sums
    if not all(y * side.spread < arb.pi() for side in boxes.sums):
        return [arb.nan()] * 2, lambda height: arb.nan()
    first, second = ((y * side.spread / 2).cos() for side in boxes.sums)
    shrinkage = first ** (arb(t) + 1).min(arb(0)) * second ** arb(min(-t, 0))
    decay = sign * (upper if sign > 0 else lower).argument(x, y)
    moduli = [side.least_modulus(x, y) for side in boxes.sums]
    return moduli, lambda height: far_mass(mgf, y, shrinkage, decay, height)


def split_at(
    mixtures: tuple[Parts, Parts],
    t: float,
    mgf: arb,
    cuts: Sequence[float],
    height: float,
    climb: tuple[Staircase, Sequence[Stairs | None]] | None = None,
    known: dict[float, tuple[arb, arb]] | None = None,
) -> Split:
    """The split whose real stretch has these increasing cuts, given M(t) <= mgf.

    An end may be infinite where the loss is bounded, which is where the other mixture is a single normal.
    Past a finite end the path stays at ``height``, unless ``climb`` has stairs for that side. Its
    staircase must be that of the same mixtures and t. ``known`` is kept between splits of these mixtures.
    """
    boxes, centre = Boxes(mixtures, t), crowded_loss(*mixtures)
    upper, lower = boxes.sums
    if centre is None or not height > 0 or len(cuts) < 2 or not all(a < b for a, b in pairwise(cuts)):
        raise ValueError("these mixtures have no split at these cuts and this height")

    def loss(x: float) -> arb:
        if math.isfinite(x):
            return upper.log(x) - lower.log(x)
        return centre if len((lower if x < 0 else upper).slopes) == 1 else arb.nan()

    def above(x: float) -> arb:
        return (
            sum((p * normal_tail(x - mean) for p, mean in mixtures[0]), arb(0))
            if math.isfinite(x)
            else arb(x < 0)
        )

    # The loss rises with x. Each cell is (mass, least loss, greatest loss).
    known = {} if known is None else known
    known |= {x: (above(x), loss(x)) for x in cuts if x not in known}
    points = [known[x] for x in cuts]
    cells = [(left[0] - right[0], left[1], right[1]) for left, right in pairwise(points)]
    fars = []
    for x, sign in ((cuts[0], -1), (cuts[-1], 1)):
        if not math.isfinite(x):
            continue
        if climb and (stairs := climb[1][sign > 0]):
            xs, ys = stairs
            if (xs[0], xs[-1])[::sign] != (x, sign * math.inf):
                raise ValueError("the stairs do not lead from the cut to infinity")
            y = ys[-(sign < 0)]
            moduli, far = climb[0].rise(x, y), climb[0].far(stairs)
        else:
            y = height
            moduli, far = _level(boxes, t, mgf, x, sign, arb(y))
        mass = rise_mass(upper.log(x), arb(x), arb(y))
        cells.append((mass, loss(x) + moduli[0].log(), loss(x) - moduli[1].log()))
        fars.append(far)

    def near(u: float) -> arb:
        return sum((mass * (u * (most if u > 0 else least)).exp() for mass, least, most in cells), arb(0))

    return Split(near, lambda line_height: sum((far(line_height) for far in fars), arb(0)))
