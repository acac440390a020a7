"""What the accountant needs to know of one step.

A step is a pair of distributions, P with the record and Q without it. Its loss is L = log(dP/dQ), and
M(z) = E_P[exp(z L); L finite]. Every law is described in this, the remove direction: the add direction has
the transform M(-1 - z) and needs nothing of its own.

Methods that return floats only plan. Methods that return balls prove, at the precision in force. Where
one takes ``nats``, it aims at an error of exp(-nats) M(t) and returns a true bound whatever it reaches.
"""

import math
from abc import ABC, ABCMeta, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import NamedTuple, TypeAlias

import numpy as np
from flint import acb, arb
from numpy.typing import NDArray

from symdp.accounting.laws.offers import Need, Offer
from symdp.numeric.balls import ball
from symdp.numeric.cells import Floats
from symdp.numeric.expsums import Blocks
from symdp.numeric.ledger import Entry

Real: TypeAlias = Fraction | arb
"""A number kept exact where it is rational."""


def as_ball(value: Real) -> arb:
    """A ``Real`` as a ball."""
    return value if isinstance(value, arb) else ball(value)


def add_reals(first: Real, second: Real, times: int = 1) -> Real:
    """first + times * second, exact if both are."""
    if isinstance(first, Fraction) and isinstance(second, Fraction):
        return first + times * second
    return as_ball(first) + times * as_ball(second)


def line_points(t: float, step: arb, count: int | Blocks) -> list[acb]:
    """The points t + i k step, for k = 0, ..., count - 1 or for the k of some blocks."""
    return [acb(t, k * step) for k in Blocks.of(count)]


class Outputs(NamedTuple):
    """M(t + is) is the sum of weight * exp(i s loss), up to the errors. A loss may be complex."""

    weights: list[acb]
    losses: list[acb]
    errors: list[Entry]


@dataclass(frozen=True)
class Recurrence:
    """|M(t + is)| returns to a peak whenever s * ``spacing`` is a multiple of 2 pi.

    ``modulus(angle, height)`` bounds it for all s >= height at which s * spacing is at least ``angle`` from
    every such multiple. The angle is between 0 and pi. Unless it ``fades``, the height makes no difference.
    """

    spacing: Real
    modulus: Callable[[arb, float], arb]
    fades: bool = False


@dataclass(frozen=True)
class Split:
    """For Im z >= 0, M(z) is the integral of exp(z L) over a complex measure on losses with Im L >= 0. This
    is that measure in two parts.

    ``near(u)`` bounds the integral of exp(u Re L) over the modulus of the first. ``far(height)`` bounds that
    of |exp(z L)| over the second, for z = t + i height.
    """

    near: Callable[[float], arb]
    far: Callable[[float], arb]


class Piece(ABC):
    """A term exp(z shift) (atom + integral over v > 0 of f(v) exp(z v)) of M, for the bent contour.

    f has one sign on the positive axis and is analytic for |arg v| < pi/4. With v = exp(r), the methods
    below are about g(r) = v f(v) exp(tilt v), which must decay at both ends of that sector.
    """

    greatest_tilt = math.inf

    @abstractmethod
    def shift(self) -> arb:
        """Where the piece starts."""

    def atom(self) -> arb:
        """The mass at ``shift``."""
        return arb(0)

    @abstractmethod
    def density(self, points: Sequence[acb], tilt: float) -> list[acb]:
        """g at each point r."""

    @abstractmethod
    def ray_bound(self, tilt: float, angle: arb, step: float) -> Callable[[float, float], arb]:
        """A function that bounds, for start <= Re r <= end on the line Im r = angle, both the integral of
        |g| and ``step`` times its sum over any grid of that step."""

    @abstractmethod
    def grid(self, tilt: float, nats: float) -> Floats:
        """Values of Re r that resolve |g| down to exp(-nats) of its peak."""

    @abstractmethod
    def log_density(self, r: NDArray[np.complex128], tilt: float) -> Floats:
        """log |g(r)|."""


class SeriesPiece(Piece):
    """A piece whose transform has a formula, and so needs no quadrature."""

    @abstractmethod
    def transform(self, points: Sequence[acb], nats: float) -> list[acb]:
        """atom + the integral at each z, aiming at an error of exp(-nats) of the atom.

        Each z is above the real axis, or on it and below ``greatest_tilt``. A series may cancel, so its ball
        should have ``FINE_POINTS`` times the bits in force.
        """


FINE_POINTS = 4


class _Nominal(ABCMeta):
    """No law is a virtual subclass. So ``isinstance`` need not search for those, which is slow."""

    __instancecheck__ = type.__instancecheck__


class Law(metaclass=_Nominal):
    """The law of the privacy loss of one step. Subclasses are frozen dataclasses of exact parameters."""

    @property
    def effort(self) -> int:
        """How many ordinary laws this one counts as, when the search weighs its time."""
        return 1

    @property
    def symmetric(self) -> bool:
        """Whether swapping P and Q gives the same law."""
        return False

    @property
    def escape(self) -> tuple[Fraction, Fraction]:
        """P's mass where Q has none, and Q's mass where P has none: 1 - M(0) and 1 - M(-1)."""
        return Fraction(0), Fraction(0)

    @property
    def lines(self) -> tuple[float, float]:
        """The open range of t in which ``mgf_line``, ``line_seconds`` and the envelopes may be asked for.

        ``log_mgf`` and ``mgf_bound`` are asked at any t. Outside the range they may be loose, or infinite.
        """
        return -math.inf, math.inf

    @classmethod
    def offer(cls, steps: "Sequence[tuple[Law, int]]", need: Need) -> Offer | None:
        """A method of this family's own for a whole plan that holds one of its laws, if it has one."""
        return None

    def support(self) -> tuple[Real | None, Real | None]:
        """The least and the greatest finite loss, or None on a side with no bound."""
        return None, None

    @abstractmethod
    def log_mgf(self, t: Floats, depth: float = math.inf) -> Floats:
        """log M(t). Outcomes rarer than exp(-depth) may be left out."""

    @abstractmethod
    def log_envelope(self, t: float) -> Callable[[float], float]:
        """The logarithm of ``mgf_envelope`` as a function of the height."""

    @abstractmethod
    def line_seconds(self, t: float, count: float, nats: float, bits: float) -> float:
        """About how long ``mgf_line`` takes."""

    def line_cost(self, t: float, height: float, count: float, nats: float, bits: float) -> float:
        """The same, for a law whose work also depends on the height of the last node."""
        return self.line_seconds(t, count, nats, bits)

    def blocks_cost(
        self, t: float, height: float, span: int, count: float, nats: float, bits: float
    ) -> float:
        """The same for ``mgf_blocks`` at ``count`` of the ``span`` nodes up to that height."""
        return self.line_cost(t, height, count if self.skips_nodes else span, nats, bits)

    @abstractmethod
    def mgf_line(self, t: float, step: arb, count: int, nats: float) -> list[acb]:
        """M(t + i k step) for k = 0, ..., count - 1. Needs step >= 0."""

    def mgf_blocks(self, t: float, step: arb, blocks: Blocks, nats: float) -> list[acb]:
        """The same for the k of some blocks."""
        row = self.mgf_line(t, step, blocks.stop, nats)
        return [row[k] for k in blocks]

    @property
    def skips_nodes(self) -> bool:
        """Whether ``mgf_blocks`` spends no time on the nodes between the blocks."""
        return False

    def outputs(self, t: float, height: arb, nats: float) -> Outputs | None:
        """M on the line Re z = t, from the real axis up to this height, if the law has such a form."""
        return None

    def output_count(self, t: float, height: float, nats: float) -> float:
        """About how many those outputs are."""
        return math.inf

    @abstractmethod
    def mgf_envelope(self, t: float, height: float, nats: float) -> arb:
        """A ball whose upper end bounds |M(t + is)| for every s >= height > 0."""

    def mgf_bound(self, t: float, nats: float) -> arb:
        """A ball whose upper end bounds M(t)."""
        return self.mgf_line(t, arb(0), 1, nats)[0].real

    def recurrence(self, t: float, nats: float) -> Recurrence | None:
        """How |M| dips between its peaks on the line Re z = t, for a law with equally spaced atoms."""
        return None

    def split(self, t: float, reach: float, nats: float) -> Split | None:
        """For a law whose losses crowd around one value: those within about ``reach`` of it, and the rest."""
        return None

    def pieces(self) -> Sequence[Piece]:
        """M as a sum of one or two pieces, or nothing if the bent contour cannot take this law."""
        return ()


def whole(law: Law, nats: float) -> Split:
    """The split with every loss in the near part."""
    return Split(lambda u: law.mgf_bound(u, nats), lambda height: arb(0))


class Skipping(Law):
    """A law that can evaluate any blocks of nodes without those in between."""

    @abstractmethod
    def mgf_blocks(self, t: float, step: arb, blocks: Blocks, nats: float) -> list[acb]:
        """M(t + i k step) for the k of the blocks."""

    def mgf_line(self, t: float, step: arb, count: int, nats: float) -> list[acb]:
        return self.mgf_blocks(t, step, Blocks.of(count), nats)

    @property
    def skips_nodes(self) -> bool:
        return True


class ClosedForm(Law):
    """A law whose privacy curve for one step is known in closed form."""

    elementary = False
    """Whether ``curve`` is a formula, and so much quicker than one that solves for a threshold."""

    @abstractmethod
    def curve(self, epsilon: arb, add: bool) -> arb:
        """delta(epsilon) of one step, for any real epsilon."""
