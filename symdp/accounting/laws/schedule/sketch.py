"""A picture in floats of a schedule: its steps in groups, each stood for by its mean."""

import math

import numpy as np
from numpy.typing import NDArray

from symdp.accounting.laws.schedule.cells import Axis
from symdp.numeric.cells import Floats, log_sum_exp

# Outputs in standard deviations: an even core, and a few far ones for steep tilts.
_STEP, _CORE = 0.4, 8.0
_FAR = _CORE * 1.25 ** np.arange(1, 15)
_OUTPUTS = np.concatenate((-_FAR[::-1], np.arange(-_CORE, _CORE + _STEP / 2, _STEP), _FAR))
_LOG_WEIGHTS = math.log(_STEP / math.sqrt(2 * math.pi)) - _OUTPUTS**2 / 2
_NOTHING = 1e-300  # a share whose logarithm is finite
_GROUPS, _GROUPS_EACH = 48, 16  # along one axis that moves; and along each, if the steps fill a plane
_MOST_GROUPS = 150
_TRUSTED = 0.85  # the share of a sketched decay that is counted on


def log_g(power: Floats, odds: Floats, variance: Floats, reach: float = math.inf) -> Floats:
    """log E (1 + e^w)^power, without the outputs more than ``reach`` standard deviations from a mean.

    For a positive power this is (1 - share) E (1 + e^w)^(power - 1) with the record left out plus share
    times that with the record drawn, which keeps the mass near the grid however small the noise.
    """
    keep = np.abs(_OUTPUTS) <= reach
    spread, exponent = np.sqrt(variance)[..., None], (power - 1)[..., None]
    out, drawn = (
        log_sum_exp(
            exponent * np.logaddexp(0, (odds + sign * variance / 2)[..., None] + spread * _OUTPUTS[keep])
            + _LOG_WEIGHTS[keep]
        )
        for sign in (-1, 1)
    )
    found = np.logaddexp(out, odds + drawn)
    # A steep tilt has a second peak where the record alone counts, which may lie off the grid.
    place, peak = (power - 1) * spread[..., 0], power * (odds + (power - 1) * variance / 2)
    missed = np.log(((place - _CORE + 1) / 2).clip(_NOTHING, 1))
    return np.where(
        (power > 1) & (place <= reach), np.maximum(np.logaddexp(found, peak + missed), peak), found
    )


def turned(t: float, heights: Floats, odds: Floats, variance: Floats) -> NDArray[np.complex128]:
    """M(t + is)/M(t) of some steps, in a row for each height s. The far outputs are left out."""
    drawn, core = np.arange(2)[:, None, None], np.abs(_OUTPUTS) < _FAR[0]
    odds, variance = odds[:, None], variance[:, None]
    outputs = odds + (drawn - 0.5) * variance + np.sqrt(variance) * _OUTPUTS[core]
    losses = np.logaddexp(0, outputs) - np.logaddexp(0, odds)
    logs = t * losses + _LOG_WEIGHTS[core] + drawn * odds
    weights = np.exp(logs - logs.max(axis=(0, 2), keepdims=True))
    weights /= weights.sum(axis=(0, 2), keepdims=True)
    return np.array([(weights * np.exp(1j * s * losses) if s else weights).sum(axis=(0, 2)) for s in heights])


class Picture:
    """Steps of like noise and rate get one of the ``labels``. Groups are narrowest where steps leak most."""

    def __init__(self, noises: Axis, rates: Axis, counts: NDArray[np.int64]) -> None:
        for number in (_GROUPS, _GROUPS_EACH):
            first, second = (
                (number * np.sqrt((logs - logs.min()) / (np.ptp(logs) or 1))).astype(int).clip(max=number - 1)
                for logs in (noises.logs, -rates.logs)
            )
            self.labels = np.unique(first * number + second, return_inverse=True)[1]
            if self.labels.max() < _MOST_GROUPS:
                break
        self.counts = np.bincount(self.labels, counts)
        mean_noise, self.odds = (
            np.bincount(self.labels, counts * own.logs) / self.counts for own in (noises, rates)
        )
        self.variance = np.exp(-2 * mean_noise)

    def log_mgf(self, t: Floats, depth: float) -> Floats:
        """log M(t) of all the steps, without events rarer than exp(-depth) in them all."""
        reach = math.sqrt(2 * (depth + math.log(self.counts.sum()))) + _STEP
        power = (1 + t)[:, None]
        logs = log_g(power, self.odds, self.variance, reach) - power * np.logaddexp(0, self.odds)
        return np.asarray(logs @ self.counts)

    def decay(self, t: float, heights: Floats) -> Floats:
        """About log M(t) - log |M(t + is)| of all the steps, at least, from each of the heights s on."""
        decays = -np.log(abs(turned(t, heights, self.odds, self.variance)) + _NOTHING) @ self.counts
        return np.asarray(_TRUSTED * np.minimum.accumulate(decays[::-1])[::-1].clip(0))
