"""The transform of a ratio of normal mixtures by Gauss-Legendre rules on the panels of a path.

Where the trapezoid rule has one step everywhere, a panel is short only near a zero of a mixture.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import pairwise

from flint import acb, arb, ctx

from symdp.accounting.laws.base import Outputs
from symdp.accounting.laws.boxes import Box, Boxes
from symdp.accounting.laws.route_sketch import Route
from symdp.accounting.laws.spectrum import log_total, plain_sums, transform
from symdp.numeric.balls import precision
from symdp.numeric.cells import rough_log
from symdp.numeric.expsums import Blocks, add_rows
from symdp.numeric.ledger import TRANSFORM, Term, totals

_ELLIPSES = (1.5, 2.2, 3.5, 7.0)  # the sums of half axes that are tried, for a panel of half length 1
_NODES_PER_NAT, _SPARE_NODES = 1.4, 8  # a panel that needs more is halved; the least ellipse needs 1.23
_MOST_DEPTH = 2  # times the nats asked: a panel whose bound is higher than that is halved too
_PANEL_NATS = 2  # each panel's error is this far below the floor
_PADDING = 2.0**-10  # of a panel's length: its box has this width at least, so that a chord can be drawn
_DEGREES_PER_DOUBLING, _BITS_STEP = 4, 64  # so that few sets of nodes are ever computed


@dataclass(frozen=True)
class Panel:
    """A segment with this many nodes. Its error is bounded on the ``ellipse`` that has its ends as foci,
    whose half axes add up to that multiple of its half length. With 1 that is the segment itself."""

    start: complex
    end: complex
    ellipse: float = 1.0
    nodes: int = 0

    def centre_and_half(self) -> tuple[acb, acb]:
        return (acb(self.end) + acb(self.start)) / 2, (acb(self.end) - acb(self.start)) / 2

    def corners(self) -> tuple[float, float, float, float]:
        """The least and greatest real part, and imaginary part, of a box that holds the ellipse."""
        centre, half = self.centre_and_half()
        across, up = half_widths(half.real, half.imag, arb(self.ellipse))
        across += _PADDING * abs(half)
        ranges = (centre.real - across, centre.real + across, centre.imag - up, centre.imag + up)
        left, right, low, high = (
            math.nextafter(float(end.upper() if way > 0 else end.lower()), way * math.inf)
            for end, way in zip(ranges, (-1, 1, -1, 1), strict=True)
        )
        # A segment that ends on the real axis must not seem to pass below it.
        return left, right, min(self.start.imag, self.end.imag) if self.ellipse == 1 else low, high


def half_widths(across: arb, up: arb, ellipse: arb) -> tuple[arb, arb]:
    """How far an ellipse with the foci ±(across + i up) reaches in each of the two directions."""
    long, short = (ellipse + 1 / ellipse) / 2, (ellipse - 1 / ellipse) / 2
    return abs(acb(long * across, short * up)), abs(acb(long * up, short * across))


def panel_error(half_length: arb, peak: arb, ellipse: float, nodes: int) -> arb:
    """Bound the error on one panel, where the integrand is analytic and at most ``peak`` in the ellipse."""
    if not nodes:
        return 2 * half_length * peak
    shrink = 1 / arb(ellipse)
    return 8 * half_length * peak * shrink ** (2 * nodes) / (1 - shrink) if shrink < 1 else arb.nan()


PANELS = Term("Gauss rule on the output's path", "accounting.bound.panel", on=TRANSFORM, bound=panel_error)


@lru_cache(maxsize=128)
def _legendre(nodes: int, bits: int) -> list[tuple[arb, arb]]:
    with precision(bits):
        half = [arb.legendre_p_root(nodes, k, weight=True) for k in range((nodes + 1) // 2)]
        return half + [(-root, weight) for root, weight in half[: nodes // 2]]


class PathRule:
    """The integral of phi U^(1 + z) V^(-z) along a path, for 0 <= Im z <= ``height``.

    Each panel's box reaches down to the real axis with no zero in it, so the path may replace the axis.
    """

    def __init__(self, boxes: Boxes, route: Route, height: arb) -> None:
        self._boxes, self._route, self._height = boxes, route, height

    def peak(self, box: Box) -> arb:
        """Bound the integrand's modulus in a box."""
        growth, damping = self._boxes.bounds(box)
        on_axis = self._boxes.density.crude_mass(box.start, box.end, 1.0)
        rise = -self._height * damping.min(arb(0))
        return on_axis * growth * (1 if not rise <= 0 and self._boxes.damped(box) else rise.exp())

    def bounded(self, panel: Panel) -> tuple[Box, arb]:
        """A box around the panel's ellipse, and the peak in it."""
        corners = panel.corners()
        widths = False, not self._height.is_zero()
        boxes = dict.fromkeys(Box(*corners, self._route.box(*corners, wide).windows) for wide in widths)
        return min(((box, self.peak(box)) for box in boxes), key=lambda own: rough_log(own[1]))

    def _fitted(self, panel: Panel, log_floor: float, nats: float) -> tuple[Panel, Box, arb] | None:
        """The panel with the fewest nodes that reach the floor, or None if it should be halved."""
        best, log_length = (panel, *self.bounded(panel)), math.log(abs(panel.end - panel.start))
        depth = rough_log(best[2]) + log_length - log_floor
        if depth <= 0 or depth == math.inf:
            return best if depth <= 0 else None
        fewest = _NODES_PER_NAT * min(depth, _MOST_DEPTH * nats) + _SPARE_NODES
        for ellipse in _ELLIPSES:
            box, peak = self.bounded(own := replace(panel, ellipse=ellipse))
            excess = rough_log(peak) + log_length + math.log(4 / (1 - 1 / ellipse)) - log_floor
            if not (nodes := excess / (2 * math.log(ellipse))) < fewest:
                break
            rung = math.ceil(_DEGREES_PER_DOUBLING * math.log2(max(nodes, 2))) / _DEGREES_PER_DOUBLING
            best, fewest = (replace(own, nodes=math.ceil(2**rung)), box, peak), nodes
        return best if best[0].nodes else None

    def panels(
        self, corners: Sequence[complex], log_floor: float, nats: float, most: float
    ) -> list[tuple[Panel, Box, arb]] | None:
        """Panels that make up the path, each with ``bounded``. None if ``most`` tries do not find them."""
        waiting, found = [Panel(*ends) for ends in pairwise(corners) if ends[0] != ends[1]], []
        while waiting:
            panel, most = waiting.pop(), most - 1
            # The new corner need not be exactly on the segment: the path is whatever its panels are.
            middle = (panel.start + panel.end) / 2
            if fitted := self._fitted(panel, log_floor - _PANEL_NATS, nats):
                found.append(fitted)
            elif most < 0 or middle in (panel.start, panel.end):
                return None
            else:
                waiting += [Panel(panel.start, middle), Panel(middle, panel.end)]
        return found

    def outputs(self, panels: Sequence[tuple[Panel, Box, arb]]) -> Outputs:
        """Those of the panels' nodes."""
        weights, losses, errors = [], [], []
        (first, second), bits = self._boxes.powers, _BITS_STEP * math.ceil(ctx.prec / _BITS_STEP)
        for panel, box, peak in panels:
            (centre, half), rule = panel.centre_and_half(), _legendre(panel.nodes, bits)
            errors.append(PANELS(abs(half), peak, panel.ellipse, panel.nodes))
            points, scale = [centre + half * root for root, _ in rule], half / (2 * arb.pi()).sqrt()
            for x, (_, weight), upper, lower in zip(
                points, rule, *self._boxes.logs(points, box), strict=True
            ):
                weights.append((upper * first + lower * second - x * x / 2).exp() * scale * weight)
                losses.append(upper - lower)
        return Outputs(weights, losses, totals(errors))


def summed(outputs: Outputs, centres: Sequence[arb], step: arb, blocks: Blocks, nats: float) -> list[acb]:
    """``transform``, for losses of which some may lie below the real axis."""
    weights, losses, errors = outputs
    above, below = ([j for j, loss in enumerate(losses) if (loss.imag >= 0) == own] for own in (True, False))
    damped = Outputs([weights[j] for j in above], [losses[j] for j in above], errors)
    others = [weights[j] for j in below], [losses[j] for j in below]
    row = plain_sums(*others, step, blocks, log_total(weights) - nats)
    return add_rows(row, transform(damped, centres, step, blocks, nats))
