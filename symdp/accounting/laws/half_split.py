"""One half of a glued pair in two parts: its small losses, and the rest.

The integral over the loss follows the real axis up to a radius, turns along an arc, and goes on along a ray.
The near part is the real stretch with the arc. On the ray the loss has an imaginary part bounded away from 0,
so that part dies out exponentially along a vertical line.
"""

import math
from itertools import pairwise

from flint import acb, arb

from symdp.accounting.laws.base import Split
from symdp.accounting.laws.halves import Half
from symdp.accounting.laws.ray_sketch import RaySketch
from symdp.accounting.laws.rays import STEEPEST_RAY
from symdp.numeric.cells import cover

# The cuts of the real stretch, over the radius. Where many steps add up, most losses are far below that.
_CUTS = (0.0, *(2.0**-k for k in (20, 16, 13, 11, 9, 8, 7, 6, 5, 4, 3, 2.5, 2, 1.5, 1, 0.6, 0.3, 0)))
_ARCS = 6  # each is bounded on a box, which must not reach the diagonal, where a normal density stops falling
_FIRST_STRETCH = 2.0  # of the ray, in log |v|. Past it the density may grow, but the damping is far greater


def ray_decay(mass: arb, start: float, angle: arb, height: float) -> arb:
    """Bound the integral of |exp(i height v)| over a mass on the ray at this angle, past |v| = e^start."""
    return mass * (-height * arb(start).exp() * angle.sin()).exp()


def split_half(half: Half, sketch: RaySketch, reach: float) -> Split:
    """The split at about this reach, for the tilt of the half's sketch and along its steepest ray.

    Its ``far`` is not a number unless the half is analytic up to that ray. Then ``near`` means nothing.
    """
    start, angle = math.log(reach), STEEPEST_RAY * arb(sketch.omega)
    radius, peak = arb(start).exp(), half.peaks(0.0)
    # Each cell is (mass, least loss, greatest loss).
    points = [(half.above(radius * cut), radius * cut) for cut in _CUTS]
    cells = [(first - second, least, most) for (first, least), (second, most) in pairwise(points)]
    for low, high in pairwise(angle * k / _ARCS for k in range(_ARCS + 1)):
        least, most = radius * high.cos(), radius * low.cos()
        box = acb(least.union(most), (radius * low.sin()).union(radius * high.sin()))
        cells.append((peak(box) * radius * (high - low), least, most))

    on_ray, masses = half.ray_bound(sketch.tilt, angle, 0.0), []
    for span in pairwise((start, start + _FIRST_STRETCH, math.inf)):
        enough = max(sketch.log_size(), sketch.log_mass(STEEPEST_RAY, span[1])) + 1
        masses.append((cover(on_ray, [span], enough), span[0]))

    def near(u: float) -> arb:
        return sum((mass * (u * (most if u > 0 else least)).exp() for mass, least, most in cells), arb(0))

    return Split(near, lambda height: sum((ray_decay(*own, angle, height) for own in masses), arb(0)))
