"""An Opacus accountant whose answers are proved upper bounds."""

import math
import sys
import warnings
from collections import Counter
from collections.abc import Iterable, Mapping
from fractions import Fraction
from functools import partial
from operator import is_
from typing import Any

import opacus
from opacus import accountants
from opacus.data_loader import DPDataLoader

from symdp.errors import InputError
from symdp.integrations.opacus.passes import ZEROED, Pass
from symdp.integrations.safe_side import (
    DIGITS,
    Tally,
    no_privacy,
    rough_epsilon,
    safe_noise,
    safe_plan,
    safe_rate,
    scalar,
    upper_epsilon,
)
from symdp.mechanisms import Gaussian, Plan
from symdp.mechanisms.base import ADD_REMOVE, REPLACE_SPECIAL
from symdp.numeric.exact import digit_count, shown, whole

_VERSION = 2
_SAME_HISTORY = ("symdp", "prv", "rdp", "gdp")
# Far below any noise in real use, so that the floor in get_epsilon changes no useful answer.
_TINY_NOISE = 0.01
# torch.rand gives the multiples of 1/this below 1, each with the same chance.
_UNIFORMS = 2**24
# Opacus searches for a noise to within 0.01 of epsilon, and digits are dear where epsilon is large.
_LARGE_EPSILON, _DECIMALS = 100, 3


def drawn_rate(sample_rate: Any) -> Fraction:
    """At least the chance that Opacus samples a record: that of a float32 uniform below ``sample_rate``."""
    plain = type(sample_rate) is float and 1 / _UNIFORMS < sample_rate <= 1
    rate = sample_rate if plain else safe_rate(sample_rate)
    # A multiple of 2^-24 can lie just below its own shortest decimal, and must not move up by a whole step.
    return Fraction(math.ceil(float(rate) * _UNIFORMS), _UNIFORMS)


class SymdpAccountant(accountants.IAccountant):  # type: ignore[misc]
    """The accountant of ``opacus.PrivacyEngine(accountant="symdp")`` and of symdp's own ``PrivacyEngine``.

    Opacus's engine reports every step as Poisson sampled. With ``poisson_sampling=False`` that is untrue,
    and the run can leak more: use symdp's engine, which knows its loader.
    """

    def __init__(self) -> None:
        # Opacus assigns this list from outside, so nothing else records Poisson steps.
        self.history: list[tuple[float, float, int]] = []
        self._passes: list[Pass] = []
        self._reader = _Reader(ADD_REMOVE)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_reader"}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update({"_passes": [], "_reader": _Reader(ADD_REMOVE)} | state)

    @classmethod
    def mechanism(cls) -> str:
        """The name under which Opacus knows this accountant."""
        return "symdp"

    def __len__(self) -> int:
        """The number of steps taken."""
        return sum(int(steps) for _, _, steps in self.history) + sum(each.steps for each in self._passes)

    def get_optimizer_hook_fn(self, sample_rate: float) -> Any:
        """What the optimiser calls at each step. Warns if Opacus's engine is about to misreport them."""
        # Opacus passes on nothing but the rate. The loader is known only to the frame that calls this.
        caller = sys._getframe(1).f_locals
        if (
            isinstance(engine := caller.get("self"), opacus.PrivacyEngine)
            and not hasattr(engine, "_batching")
            and caller.get("poisson_sampling") is False
            and not isinstance(caller.get("data_loader"), DPDataLoader)
        ):
            warnings.warn(
                "With poisson_sampling=False these batches are not Poisson sampled, but Opacus reports them "
                "as if they were. This epsilon is NOT a guarantee, and the true one can be much larger. "
                "Use symdp.integrations.opacus.PrivacyEngine, which accounts for the real batches.",
                stacklevel=3,
            )
        return super().get_optimizer_hook_fn(sample_rate)

    def step(self, *, noise_multiplier: float, sample_rate: float) -> None:
        """Record one step of the optimiser."""
        noise, rate = scalar(noise_multiplier), scalar(sample_rate)
        if self.history and tuple(self.history[-1][:2]) == (noise, rate):
            self.history[-1] = (noise, rate, self.history[-1][2] + 1)
        else:
            self._reader.check(noise, rate)
            self.history.append((noise, rate, 1))

    @property
    def plan(self) -> Plan:
        """What is accounted, so that ``symdp.epsilon(accountant, delta)`` gives the whole enclosure."""
        return self._plan(None)

    def _plan(self, relation: str | None) -> Plan:
        zeroed = any(each.sampling in ZEROED for each in self._passes)
        relation = relation or (REPLACE_SPECIAL if zeroed else ADD_REMOVE)
        tally = self._tally(relation)
        if not self._passes:
            return tally.plan
        steps = tally.steps.copy()
        for each, times in Counter(self._passes).items():
            step, count = each.accounted(relation)
            steps[step] += count * times
        return safe_plan(steps, relation)

    def _tally(self, relation: str) -> Tally:
        if self._reader.tally.relation != relation:
            self._reader = _Reader(relation)
        return self._reader.read(self.history)

    def get_epsilon(self, delta: float, *args: Any, digits: int | None = None, **kwargs: Any) -> float:
        """A proved upper bound on epsilon. Options meant for other accountants are ignored.

        It has 10 digits by default, but only three decimals where equal steps give an epsilon above 100.
        """
        digits = self._usual_digits(delta) if digits is None else digit_count(digits)
        bound = partial(upper_epsilon, self.plan) if self._passes else self._tally(ADD_REMOVE).epsilon
        upper = bound(delta, digits)
        # Opacus bisects on the noise until epsilon is within 0.01 of its target, with no other way out.
        # So a huge epsilon needs more digits, and epsilon must grow without a jump as the noise vanishes,
        # even where delta exceeds the chance of ever being sampled and the true value stays 0.
        if 10.0 ** min(digits - _DECIMALS, 16) < upper < 1e16:
            upper = bound(delta, min(math.ceil(math.log10(upper)) + 4, 17))
        return max(upper, _TINY_NOISE / self._reader.least_noise - 1)

    def _usual_digits(self, delta: object) -> int:
        """Opacus's search for a noise asks about one entry at a time, and needs few digits of a large one."""
        guess = rough_epsilon(self.plan, delta) if len(self.history) == 1 and not self._passes else 0
        large = _LARGE_EPSILON < guess < math.inf
        return min(math.ceil(math.log10(guess)) + _DECIMALS, DIGITS) if large else DIGITS

    def state_dict(self, destination: Any = None) -> Any:
        """The history, the accountant's name and the earliest version of this format that can hold it."""
        state = super().state_dict(destination)
        state["version"] = _VERSION if self._passes else 1
        if self._passes:
            state["passes"] = [each.as_json() for each in self._passes]
        return state

    def load_state_dict(self, state_dict: Mapping[str, Any]) -> None:
        """Continue from a checkpoint of this accountant, or of Opacus's "prv", "rdp" or "gdp"."""
        for key in ("history", "mechanism"):
            if key not in (state_dict or {}):
                raise InputError(f"the accountant's state has no key {key!r}, so it cannot be loaded.")
        if state_dict["mechanism"] not in _SAME_HISTORY:
            raise InputError(
                f"the state is of the accountant {shown(state_dict['mechanism'])}, whose history may mean "
                f"something else. These can be loaded: {', '.join(_SAME_HISTORY)}."
            )
        if whole(state_dict.get("version", 1), "version", 1) > _VERSION:
            raise InputError(
                f"version {shown(state_dict['version'])} is newer than this symdp reads. Upgrade symdp."
            )
        reader = _Reader(ADD_REMOVE)
        reader.read(state_dict["history"])
        self._passes = [Pass.read(entry) for entry in state_dict.get("passes", ())]
        self.history = [(noise, rate, steps) for noise, rate, steps in state_dict["history"]]
        self._reader = reader


def _gaussian(noise_multiplier: object, sample_rate: object, relation: str = ADD_REMOVE) -> Gaussian:
    rate = scalar(sample_rate)
    if isinstance(rate, float) and rate > 1:
        if rate > 1 + 1e-12:
            raise InputError(
                f"sample_rate = {rate} is above 1, so a record may count twice in one step. "
                "Accumulate at most one epoch of batches before each step of the optimiser."
            )
        rate = 1
    return Gaussian(safe_noise(noise_multiplier), drawn_rate(rate), relation=relation)


class _Reader:
    """Turns a history into a tally of steps. Of a history that has only grown, it reads what is new."""

    def __init__(self, relation: str) -> None:
        self._checked: dict[tuple[float, float], Gaussian] = {}
        self._clear(relation)

    def _clear(self, relation: str) -> None:
        self.tally, self.least_noise = Tally(relation), math.inf
        self._seen: list[tuple[Any, ...]] = []

    def check(self, noise: Any, rate: Any) -> None:
        """Refuse a bad step, and keep a good one until it is read."""
        step = _gaussian(noise, rate, self.tally.relation)
        if type(noise) is type(rate) is float:
            self._checked[noise, rate] = step

    def read(self, history: Iterable[Any]) -> Tally:
        """The tally of this history, which may have been changed or replaced from outside."""
        given, seen = list(history), self._seen
        last = len(seen) - 1
        # What was seen cannot change, so the very same objects need no second look.
        same = last if 0 < last <= len(given) and all(map(is_, given, seen[:last])) else 0
        entries = given[:same] + [_entry(entry) for entry in given[same:]]
        # Opacus counts equal steps in the last entry.
        if seen and not (
            len(entries) > last
            and entries[same:last] == seen[same:last]
            and entries[last][:2] == seen[last][:2]
            and entries[last][2] >= seen[last][2]
        ):
            self._clear(self.tally.relation)
            last = -1
        new = entries[last + 1 :]
        if last >= 0:
            new.insert(0, (*seen[last][:2], entries[last][2] - seen[last][2]))
        steps = [(self._step(noise, rate), count) for noise, rate, count in new]
        for step, count in steps:
            if step.sample_rate:
                self.tally.add(step if step.noise_multiplier else no_privacy(self.tally.relation), count)
        self.least_noise = min([self.least_noise, *(float(noise) for noise, _, _ in new if noise)])
        self._seen = entries
        self._checked.clear()
        return self.tally

    def _step(self, noise: Any, rate: Any) -> Gaussian:
        known = self._checked.get((noise, rate)) if type(noise) is type(rate) is float else None
        return known or _gaussian(noise, rate, self.tally.relation)


def _entry(entry: Any) -> tuple[Any, ...]:
    """An entry of a history, as values that cannot change."""
    if type(entry) is tuple and tuple(map(type, entry)) == (float, float, int) and entry[2] >= 0:
        return entry
    if not isinstance(entry, tuple | list) or len(entry) != 3:
        raise InputError(f"the history holds {shown(entry)}, not (noise_multiplier, sample_rate, steps).")
    return scalar(entry[0]), scalar(entry[1]), whole(scalar(entry[2]), "steps")


accountants.register_accountant(SymdpAccountant.mechanism(), SymdpAccountant, force=True)
