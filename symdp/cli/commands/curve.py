"""``symdp curve``."""

import importlib
import math
from dataclasses import dataclass, field
from fractions import Fraction
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from symdp.cli.answers import relayed_warnings, warn_if_short
from symdp.cli.plans import PlanFlags, direction_option, plan_json, plan_options
from symdp.cli.render import json_option, print_json, progress_bar, warn
from symdp.errors import InputError, Unsupported, require
from symdp.numeric.digits import exact_text, to_decimal
from symdp.numeric.exact import Progress, digit_count, nonnegative, probability, whole
from symdp.numeric.results import Enclosure

if TYPE_CHECKING:
    from symdp.mechanisms import Plan

_PICTURES = (".png", ".svg", ".pdf")
_NOT_TIGHT = (
    "not tight: the truth lies between the two ends, and more digits will not close the gap. "
    "Only the {} end is proved safe."
)


@dataclass(frozen=True)
class _Request:
    flags: PlanFlags
    plan: "Plan"
    at: list[str]
    points: int
    end: str | None
    delta: str | None
    direction: str
    digits: int | None

    def options(self, progress: Progress) -> dict[str, Any]:
        digits = {} if self.digits is None else {"digits": self.digits}
        return {"direction": self.direction, "progress": progress, **digits}

    def even(self, end: Fraction) -> list[Fraction]:
        """Short decimals from 0 to ``end``."""
        return [Fraction(to_decimal(end * k / (self.points - 1), 6)) for k in range(self.points)]


@dataclass(frozen=True)
class _Curve:
    x_name: str
    y_name: str
    x: list[Any]
    y: list[Enclosure]
    summary: dict[str, Any] = field(default_factory=dict)


def _delta(request: _Request, progress: Progress) -> _Curve:
    from symdp import delta_curve
    from symdp.accounting.sides import Query, proved

    if request.at:
        x = [nonnegative(value, "epsilon") for value in request.at]
    elif request.end is not None:
        x = request.even(nonnegative(request.end, "--to"))
    else:
        # By default, down to a delta just above the least that the plan has.
        least = Fraction(proved(request.plan, Query("delta", math.inf, "both", 15)).upper)
        target = request.delta or min(2 * least + Fraction(1, 10**10), (1 + least) / 2)
        end = proved(request.plan, Query("epsilon", probability(target, "delta"), request.direction, 3)).upper
        x = request.even(
            Fraction(to_decimal(end, 2, "up")) if isinstance(end, Fraction) and end else Fraction(1)
        )
    return _Curve("epsilon", "delta", x, delta_curve(request.plan, x, **request.options(progress)))


def _epsilon(request: _Request, progress: Progress) -> _Curve:
    from symdp import epsilon, epsilon_curve
    from symdp.mechanisms.base import MAX_STEPS

    if request.delta is None:
        raise InputError("a curve of epsilon needs a delta. Give --delta.")
    flags, whole_plan = request.flags, len(request.plan.steps) != 1
    if whole_plan and not (request.at or request.end):
        raise InputError(
            "this plan has several mechanisms, so the curve is over repeats of it. Give --to or --at."
        )
    run = flags.run() if flags.spec is None else None
    by_epoch = run is not None and run.sampling.by_epoch
    name = "repeats" if whole_plan else "epochs" if by_epoch else "steps"
    if request.at:
        x = [whole(value, name, 0, MAX_STEPS) for value in request.at]
    elif request.end is None and run is not None and run.count is None:
        raise InputError("a curve of epsilon needs the length of the run. Give --steps, --epochs or --at.")
    else:
        if request.end is not None:
            end = whole(request.end, "--to", 1, MAX_STEPS)
        else:
            end = run.whole_epochs if run and by_epoch else request.plan.steps[0][1]
        x = sorted({-(-end * k // request.points) for k in range(1, request.points + 1)})
    once = request.plan if whole_plan else request.plan.steps[0][0]
    options = request.options(progress)
    if run and run.same_order:
        # Epochs that share one draw are no repeats of each other.
        y, _ = [], options.pop("progress")
        for epochs in x:
            y.append(epsilon(run.but(epochs=epochs).plan(), request.delta, **options))
            progress(len(y), len(x))
    else:
        y = epsilon_curve(once, x, request.delta, **options)
    return _Curve(name, "epsilon", x, y, {"delta": exact_text(probability(request.delta, "delta"))})


def _tradeoff(request: _Request, progress: Progress) -> _Curve:
    from symdp import advantage, gaussian_dp, tradeoff_curve
    from symdp.accounting.curves import MAX_POINTS

    if request.at:
        x = [probability(value, "false_positive_rate") for value in request.at]
    elif request.end is not None:
        x = request.even(probability(request.end, "--to"))
    else:
        small = [Fraction(1, 10**k) for k in range(6, 0, -1)][: MAX_POINTS - request.points]
        x = sorted({*request.even(Fraction(1)), *small})
    y = tradeoff_curve(request.plan, x, **request.options(progress))
    summary: dict[str, Any] = {"advantage": _json(advantage(request.plan, digits=request.digits or 8))}
    try:
        gdp = gaussian_dp(request.plan, delta=request.delta or "1e-10")
        summary["gaussian_dp"] = {**_json(gdp.mu), "max_epsilon": exact_text(gdp.max_epsilon)}
    except Unsupported as error:
        warn(f"no Gaussian-DP mu: {error}")
        summary["gaussian_dp"] = None
    return _Curve("false_positive_rate", "false_negative_rate", x, y, summary)


def _json(result: Enclosure) -> dict[str, Any]:
    return {**result.as_json(), "tight": result.tight}


def _warn_of_one_more_record(request: _Request, curve: _Curve) -> None:
    """Check the curve's last point, where a rare displacement shows most."""
    from symdp.accounting.readings import warn_of_one_more_record
    from symdp.accounting.sides import Query

    x, y = max(zip(curve.x, curve.y, strict=True), key=lambda point: point[0])
    if curve.y_name == "delta":
        warn_of_one_more_record(request.plan, Query("delta", x, request.direction, 1), y.upper)
    elif curve.y_name == "epsilon":
        once = request.plan if curve.x_name == "repeats" else request.plan.steps[0][0]
        query = Query("epsilon", probability(request.delta, "delta"), request.direction, 1)
        warn_of_one_more_record(once.repeat(x), query, y.upper)


def _summary_lines(curve: _Curve, plan: "Plan") -> list[str]:
    safe = "lower" if curve.y_name == "false_negative_rate" else "upper"
    lines = [] if all(y.tight for y in curve.y) else [_NOT_TIGHT.format(safe)]
    if best := curve.summary.get("advantage"):
        lines.append(f"best membership-inference advantage: [{best['lower']}, {best['upper']}]")
    if gdp := curve.summary.get("gaussian_dp"):
        lines.append(f"Gaussian-DP mu = {gdp['upper']} holds for epsilon from 0 to {gdp['max_epsilon']}")
    return [*lines, *(f"assumed: {text}" for text in plan.assumptions())]


def _write(path: Path, kind: str, curve: _Curve, document: dict[str, Any]) -> None:
    import json

    from symdp.inputs.files import write_whole

    if path.suffix.lower() in _PICTURES:
        from symdp.plots.theme import save

        plot = getattr(importlib.import_module("symdp.plots.accounting"), f"plot_{kind}_curve")
        ax = plot(curve.x, curve.y)
        if kind == "epsilon":
            ax.xaxis.label.set_text(curve.x_name)
        save(ax, path)
    else:
        text = (
            json.dumps(document, indent=2) + "\n" if path.suffix.lower() == ".json" else _csv(curve, document)
        )
        write_whole(path, text.encode())


def _csv(curve: _Curve, document: dict[str, Any]) -> str:
    """Every cell is a number of ours, so none needs quoting."""
    keys = [curve.x_name, "lower", "upper", "digits", *["tight"] * (not document["tight"])]
    header = [f"{curve.y_name}_{key}" if key in ("lower", "upper") else key for key in keys]
    rows = [header, *([str(point[key]).lower() for key in keys] for point in document["points"])]
    return "".join(",".join(map(str, row)) + "\n" for row in rows)


@click.command()
@click.argument(
    "kind", type=click.Choice(["delta", "epsilon", "tradeoff"], case_sensitive=False), default="delta"
)
@plan_options
@click.option(
    "--delta", metavar="X", help="The delta of an epsilon curve; for the others, the least of interest."
)
@click.option("--at", metavar="X", multiple=True, help="One point of the curve. Repeat the flag for more.")
@click.option("--to", "end", metavar="X", help="The last of the evenly spaced points.")
@click.option("--points", default="101", show_default=True, metavar="N", help="How many of those.")
@direction_option
@click.option("--digits", metavar="N", help="Significant digits [15], or decimal places of a trade-off [8].")
@click.option(
    "--output",
    type=click.Path(dir_okay=False, path_type=Path),
    multiple=True,
    help="A .csv, .json, .png, .svg or .pdf file. Repeat the flag for more.",
)
@json_option
def command(
    kind: str, flags: PlanFlags, output: tuple[Path, ...], as_json: bool, at: tuple[str, ...], **options: Any
) -> None:
    """Write a certified curve as CSV, JSON or a plot.

    \b
    delta     delta over epsilon
    epsilon   epsilon over the steps of the run, or its epochs if batches are dealt out in epochs
    tradeoff  the least false-negative rate of any membership attack over its false-positive
              rate, with the best advantage and a Gaussian-DP mu

    \b
    symdp curve tradeoff --noise-multiplier 2 --sample-rate 0.01 --steps 3000 --output risk.png
    """
    from symdp.accounting.curves import MAX_POINTS

    for path in output:
        if path.suffix.lower() in _PICTURES:
            require("matplotlib", "plot")
        elif path.suffix.lower() not in (".csv", ".json"):
            raise InputError(
                f"{path}: cannot tell the format. End the name with .csv, .json, .png, .svg or .pdf."
            )
        if not path.parent.is_dir():
            raise InputError(f"{path}: the folder does not exist. Create it first.")
    options["points"] = whole(options["points"], "points", 2, MAX_POINTS)
    options["digits"] = options["digits"] and digit_count(options["digits"])
    request = _Request(flags, flags.plan(), list(at), **options)
    with relayed_warnings(), progress_bar("Computing") as progress:
        curve = {"delta": _delta, "epsilon": _epsilon, "tradeoff": _tradeoff}[kind](request, progress)
        _warn_of_one_more_record(request, curve)
    bounds = [y.bound or y for y in curve.y]
    if kind != "tradeoff":
        warn_if_short(min(bounds, key=lambda result: result.digits), request.digits or 15)
    elif any(y.upper - y.lower > Fraction(1, 10 ** (request.digits or 8)) for y in bounds):
        warn("some points have fewer places than asked for. Their enclosures are wider, and still true.")
    points = [
        {curve.x_name: exact_text(Fraction(x)), **_json(y)} for x, y in zip(curve.x, curve.y, strict=True)
    ]
    document = {"quantity": curve.y_name, "certified": True, "tight": all(y.tight for y in curve.y)}
    document |= {"points": points, **curve.summary}
    if as_json or any(path.suffix.lower() == ".json" for path in output):  # a long plan takes seconds to list
        document |= plan_json(request.plan, request.direction, flags.notes())
    for path in output:
        _write(path, kind, curve, document)
    if as_json:
        print_json(document)
        return
    if not output:
        click.echo(_csv(curve, document), nl=False)
    for line in _summary_lines(curve, request.plan):
        click.echo(line, err=not output)
