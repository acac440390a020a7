"""What the mechanisms share when they say how much a group of records leaks. Internal."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from fractions import Fraction

from symdp.accounting.laws.base import Law
from symdp.accounting.laws.groups import Chances, CountedNormals, binomial, chained, listed
from symdp.accounting.laws.lattice import noiseless
from symdp.accounting.laws.moments import Concentrated, Listed, Moments, OfLaw
from symdp.accounting.laws.normal import Normal
from symdp.errors import InputError, Unsupported
from symdp.mechanisms.base import ADD_REMOVE, REPLACE_ONE, REPLACE_SPECIAL, Aim, Attained, Mechanism

MAX_COUNTED = 256
"""The largest group whose records are counted one by one, in a sample or along a chain of neighbours."""

MAX_ITERATED = 64
"""The same for exact tables, whose fractions grow longer with each record."""

# How far one record can move a full batch's sum, in clipping norms, with the record and with its stand-in.
_DISPLACED = {ADD_REMOVE: (2, 0), REPLACE_SPECIAL: (2, 1), REPLACE_ONE: (2, 2)}


@dataclass(frozen=True)
class GroupLeak:
    """What a step leaks of a group. The fields mean what they do for a ``Mechanism``.

    Without ``attained`` the law is tight. What one record attains need not be listed. A ``converted`` leak
    has no ``law`` here: its pair takes time to draw, and most plans add up the ``moments`` first.
    """

    law: Law | None
    attained: Callable[[Aim, int], Sequence[Attained]] | None = None
    moments: Moments | None = None
    converted: bool = False

    @classmethod
    def between(cls, law: Law | None, *attained: Attained, moments: Moments | None = None) -> "GroupLeak":
        """A dominating law and some attained ones. If it is among them, it is tight."""
        return cls(law) if law in attained else cls(law, lambda aim, count: attained, moments)

    @classmethod
    def of_moments(cls, moments: Moments, *attained: Attained) -> "GroupLeak":
        """A ``quick`` bound on the Renyi divergences, and some attained laws."""
        return cls(None, lambda aim, count: attained, moments, converted=True)


def check_size(size: int, what: str, most: int = MAX_COUNTED) -> None:
    """Refuse a group that is too large for ``what``."""
    if size > most:
        raise InputError(
            f"group_size = {size:,} is past the limit of {most:,} for {what}. Keep fewer records of each "
            "person, or clip and sample whole persons and account for each as one record."
        )


def check_fits(size: int, records: int) -> None:
    """Refuse a group that the data set cannot hold."""
    if size > records:
        raise InputError(
            f"group_size = {size:,} is more than dataset_size = {records:,}, which counts the group."
        )


def sampled_chances(size: int, rate: Fraction) -> Chances:
    """The chances that a Poisson sample holds 0, 1, 2, ... records of the group."""
    check_size(size, "sampled steps")
    return binomial(size, rate)


def counted_gaussian(chances: Chances, noise: Fraction, up: int = 1, down: int = 0) -> Law:
    """Gaussian noise on a sum that each record in the batch moves ``up`` for P, and ``down`` for Q."""
    if noise == 0:
        return noiseless(1 - chances[0], replace=down > 0)
    return CountedNormals(chances, 1 / noise**2, up, down)


def sampled_gaussian(size: int, rate: Fraction, noise: Fraction, relation: str | None) -> Law | None:
    """The tight law of a group in one Poisson-sampled Gaussian step."""
    replace = relation == REPLACE_ONE
    if rate == 0:
        return None
    if rate == 1:
        return Normal(((1 + replace) * size / noise) ** 2) if noise else noiseless(rate, replace)
    return counted_gaussian(sampled_chances(size, rate), noise, 1, int(replace))


def displacing(chances: Chances, noise: Fraction, relation: str | None, *attained: Attained) -> GroupLeak:
    """The group in a batch in which each of its records may take the place of another."""
    law, most = counted_gaussian(chances, noise, *_DISPLACED[str(relation)]), len(chances) - 1
    # Where most batches hold the group, it is better to give the sampling no credit.
    shift = most * (1 if relation == REPLACE_SPECIAL else 2)
    unsampled = Concentrated((shift / noise) ** 2 / 2) if noise else None
    return GroupLeak.between(law, *attained, moments=unsampled)


def chained_moments(step: Mechanism, size: int) -> Listed | None:
    """The group's Renyi divergences from those of one record, if they are finite at high enough orders."""
    check_size(size, f"{step.kind} steps")
    law = None if (moments := step.moments()) else step.law()
    own = listed(moments) if moments else law and listed(OfLaw(law))
    return chained(own, size) if own else None


def by_chain(step: Mechanism, size: int, *attained: Attained) -> GroupLeak:
    """The bound that holds for any step whose guarantee holds on every data set."""
    if step.moments() is None and step.law() is None:
        return GroupLeak(None)
    if getattr(step, "dataset_size", None) is not None and step.relation == ADD_REMOVE:
        raise Unsupported(
            f"no bound for a group is known: the {step.kind} step holds for one dataset_size, and removing "
            "records one by one passes through others. Use replace-special or replace-one."
        )
    if (moments := chained_moments(step, size)) is None:
        raise Unsupported(
            f"no bound for a group of {size:,} is known: that needs a finite Renyi divergence of an order "
            f"above {size:,}, and the {step.kind} step has none. Give higher orders, or a smaller group."
        )
    return GroupLeak.of_moments(moments, *attained)
