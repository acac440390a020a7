"""Plant a slip in a copy of the shipped code, and see that the claim about that code stops holding.

A claim about a retyped copy, or one that takes its bound as given, would not notice. Run from the root:

    python benchmarks/slips.py
"""

import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent

# The claim, the file, a piece of its text, and what replaces that.
SLIPS = [
    ("game.loss-constants", "game/task.py", "first = arb(1), ", "first = arb(1) / 100, "),
    ("game.loss-constants", "game/task.py", "arb(2).log()", "arb(2).log() / 2"),
    ("game.task", "game/task.py", "slope * norm", "slope"),
    ("game.task", "game/task.py", "-wrong * (1 - wrong)", "-wrong * wrong"),
    ("game.gap-constants", "game/bounds.py", "B = 4 * C**2", "B = C**2"),
    ("game.gap-constants", "game/bounds.py", "self.A / x + ", ""),
    ("game.training", "game/training.py", "normal(0, 2 * C", "normal(0, C"),
    ("game.training", "game/training.py", "sqrt(2 * task", "sqrt(task"),
    ("erm.net-optimum", "erm/formulas.py", "net_bound = ", "net_bound = -1000 + "),
    ("erm.frank-wolfe-optima", "erm/formulas.py", "gamma / 2 + D * sigma * sqrt(d)", "gamma / 2"),
    ("erm.descent-records", "erm/formulas.py", "+ d * sigma**2", "+ alpha**2 / 2"),
    ("erm.net-in-runs", "erm/algorithms/exponential.py", "f.G: slope,", "f.G: slope / 2,"),
    ("erm.steps-in-runs", "erm/algorithms/optimizers.py", "beta=2 / size", "beta=1 / size"),
    ("erm.steps-in-runs", "erm/algorithms/optimizers.py", "float(2 * reach)", "float(reach)"),
    ("erm.steps-in-runs", "erm/algorithms/steps.py", "+ sigma * rng", "+ sigma / 2 * rng"),
    ("erm.welsch-excess", "erm/model/losses.py", "-(r**2) / (2 * c**2)", "-(r**2) / c**2"),
    ("leakage.cccp-gradient", "leakage/convex_concave.py", "np.log(ratio) + 1", "np.log(ratio)"),
    ("leakage.descent-gradient", "leakage/floats.py", "gradient -= ", "gradient += "),
    ("leakage.tangent", "leakage/certify.py", "entry.log() + 1", "entry.log() + 2"),
    ("leakage.costs-in-code", "leakage/floats.py", "np.log(self.belief.sum(1))", "np.log(self.joint.sum(1))"),
    (
        "accounting.contour-in-arb",
        "accounting/engine/methods/vertical.py",
        "z * (z + 1) * (arb",
        "z * z * (arb",
    ),
]

CHECK = """
import sys
from symdp.claims.registry import discover
(claim,) = discover(sys.argv[1]).claims
print(claim.check().run().verdict.words)
"""


def verdict(copy: Path, name: str, file: str, old: str, new: str) -> str:
    """The claim's verdict on the copy, while one file has the slip."""
    path = copy / "symdp" / file
    text = path.read_text(encoding="utf-8")
    if text.count(old) != 1:
        return f"not planted: {file} should hold {old!r} once"
    path.write_text(text.replace(old, new), encoding="utf-8")
    for stale in path.parent.glob(f"__pycache__/{path.stem}.*"):
        stale.unlink()
    done = subprocess.run([sys.executable, "-B", "-c", CHECK, name], cwd=copy, capture_output=True, text=True)
    path.write_text(text, encoding="utf-8")
    return done.stdout.strip() or done.stderr.strip().splitlines()[-1]


def main() -> int:
    missed = 0
    with tempfile.TemporaryDirectory() as folder:
        for package in ("symdp", "proofs_checks"):
            shutil.copytree(ROOT / package, Path(folder, package))
        for slip in SLIPS:
            found = verdict(Path(folder), *slip)
            missed += found != "refuted"
            print(f"{slip[0]:28}{slip[2]!r} -> {slip[3]!r}: {found}", flush=True)
    print(f"{len(SLIPS) - missed} of {len(SLIPS)} slips were refuted.")
    return int(missed > 0)


if __name__ == "__main__":
    sys.exit(main())
