"""The bounds of a schedule, each a formula that a claim proves. They take balls, or floats for planning."""

from typing import Any

import numpy as np
from flint import arb


def _call(name: str, value: Any) -> Any:
    return getattr(value if hasattr(value, "exp") else np, name)(*() if hasattr(value, "exp") else (value,))


def remainder(size: Any, radius: Any, nodes: Any) -> Any:
    """Bound the error of interpolation at Chebyshev nodes on [-1, 1], for a function that is analytic and at
    most ``size`` inside the ellipse with foci -1 and 1 whose half axes add up to ``radius``."""
    return 4 * size * radius**-nodes / (1 - 1 / radius)


def lebesgue(nodes: Any) -> Any:
    """Bound the polynomial through values of modulus at most 1 at this many Chebyshev nodes."""
    return 1 + 2 * _call("log", nodes) / 3


def log_size(small: arb, large: arb, share: arb) -> arb:
    """Bound |log(1 + g)| inside the ellipse of radius R^share, given |g| <= small on [-1, 1] and
    |g| <= large inside the ellipse of radius R. Not finite unless 1 + g is shown to have no zero there."""
    return -(1 - ((1 - share) * small.log() + share * large.log()).exp()).log()


def off_axis(least: Any, most: Any, turn: Any, rise: Any) -> tuple[Any, Any, Any]:
    """Compare the density of w, at a complex noise and complex log odds, with a real one.

    The noise has a modulus from ``least`` to ``most`` and an argument of at most ``turn`` < pi/4, and the
    log odds have an imaginary part of at most ``rise``. Returns bounds on the logarithm of the factor
    between the two densities, on what is added to the log odds, and on the variance.
    """
    sine, cosine = _call("sin", 2 * turn), _call("cos", 2 * turn)
    drift, variance = rise * most + sine / (2 * least), 1 / (least * least * cosine)
    log_factor = (drift * drift / cosine - _call("log", cosine)) / 2
    return log_factor, rise * sine / cosine + variance * sine * sine, variance


def weighted(order: Any, odds: Any, variance: Any) -> tuple[Any, Any]:
    """The density of w times e^(order w) is a multiple of that for other log odds. Returns the logarithm of
    the factor, and those log odds."""
    return order * odds + order * (order - 1) * variance / 2, odds + order * variance


def binomial(power: Any, order: int) -> Any:
    """A factor c such that (1 + u)^power is within c |u|^order of its Taylor polynomial of a lower degree,
    times the greatest |(1 + v)^(power - order)| for v from 0 to u. For the order 1 or 2."""
    return abs(power) if order == 1 else abs(power * (power - 1)) / 2


def added_power(height: Any, rise: Any) -> Any:
    """A power c with |(1 + e^(x + i y))^(i s)| <= (1 + e^x)^c, for |s| <= height and |y| <= rise <= pi/2."""
    return 5 * height * _call("sin", rise) / 4


def log_lift(noise: Any, height: Any) -> Any:
    """The logarithm of the modulus of the density of w at this height above the axis, over that on it."""
    return noise * noise * height * height / 2


def log_edge(top: Any, below: Any, deficit: Any, angle: Any) -> Any:
    """The logarithm of a bound on |(1 + e^w)^(-deficit + i s)|, for 0 <= s <= top, Im w >= -below and
    |Im w| <= angle. Needs pi/2 <= angle < pi."""
    return top * below - deficit * _call("log", _call("sin", angle))


def damping(height: Any, shift: Any, deficit: Any) -> Any:
    """A rate c with |(1 + e^(x + i shift))^(a + i s)| <= (1 + e^x)^a exp(-c/(1 + e^-x)), for every
    s >= ``height``. Needs 0 <= shift < pi/2 and ``deficit`` = max(-a, 0)."""
    return height * _call("sin", shift) + deficit * _call("log", _call("cos", shift))
