"""Which code vouches, and the small changes that mutants.py makes to it."""

import ast
import hashlib
import re
import tomllib
from collections import Counter
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import parso
from cosmic_ray.operators.provider import OperatorProvider

ROOT = Path(__file__).resolve().parent.parent
PACKAGE = ROOT / "symdp"
PARTS = {
    "Balls and the ledger of errors": [
        f"numeric/{name}.py"
        for name in (
            *("ledger", "balls", "results", "cells", "roots", "expsums"),
            *("discs", "disc_sums", "limbs", "polynomial_sums", "convolution"),
        )
    ],
    "What is proved of an answer": ["accounting/engine/*.py", "accounting/sides.py", "accounting/queries.py"],
    "The methods that enclose δ": ["accounting/engine/methods/*.py"],
    "One step's privacy loss": ["accounting/laws/**/*.py"],
    "Mechanisms": [
        "mechanisms/*.py",
        "mechanisms/correlated/*.py",
        "accounting/inner.py",
        "accounting/verdicts.py",
    ],
    "Calibration, curves and attacks": [
        "accounting/calibration/proof.py",
        *(f"accounting/{name}.py" for name in ("curves", "attacks", "gdp", "statements/regret")),
    ],
}
# These only plan, or only read what a user says of a run.
OTHER_FILES = ("*sketch.py", "*search.py", "plann*.py", "mechanisms/runs.py")
# A return type that names floats or text, and no ball. Such a function cannot vouch, unless it is a height.
UNVOUCHED = re.compile(r"(?!.*\b(arb|acb)\b).*\b(float|Floats|complex128|str)\b")
KINDS = ("same result", "still true")  # of reason for a survivor
LEFT_OUT = ("only proposes", "only reads or writes")  # and for not changing a function

# One replacement for each operator. A comparison is reversed: on balls, < and <= seldom differ.
OPERATORS = [
    *(f"ReplaceBinaryOperator_{pair}" for pair in ("Add_Sub", "Sub_Add", "Mul_Div", "Div_Mul", "Pow_Mul")),
    *(
        f"ReplaceComparisonOperator_{pair}"
        for pair in ("Lt_GtE", "LtE_Gt", "Gt_LtE", "GtE_Lt", "Eq_NotEq", "NotEq_Eq", "Is_IsNot", "IsNot_Is")
    ),
    *("ReplaceUnaryOperator_Delete_USub", "ReplaceUnaryOperator_Delete_Not", "NumberReplacer"),
    *("ReplaceTrueWithFalse", "ReplaceFalseWithTrue", "ReplaceAndWithOr", "ReplaceOrWithAnd"),
]
PAIRS = (("min", "max"), ("lower", "upper"), ("floor", "ceil"), ('"down"', '"up"'), ("any", "all"))
OTHER = dict([*PAIRS, *(pair[::-1] for pair in PAIRS)])


class OtherSide:
    """Our own operator: take the other end of an interval, or round the other way."""

    def mutation_positions(self, node):
        if node.type not in ("name", "string") or node.value not in OTHER:
            return
        before, after = node.get_previous_leaf(), node.get_next_leaf()
        if after != "=" and (node.type == "string" or before == "." or after == "("):
            yield node.start_pos, node.end_pos

    def mutate(self, node, index):
        node.value = OTHER[node.value]
        return node


@dataclass(frozen=True)
class Mutant:
    """``name`` stays the same while the changed line does, and ``version`` while its function does."""

    file: Path
    function: str
    line: int
    source: str
    name: str
    version: str


def digest(text):
    return hashlib.sha256(text.encode()).hexdigest()[:12]


@cache
def explanations():
    """The kind of reason that survivors/ gives for a mutant, or for leaving out a whole function."""
    found = {}
    for file in sorted((ROOT / "benchmarks" / "survivors").glob("*.toml")):
        for kind, reasons in tomllib.loads(file.read_text(encoding="utf-8")).items():
            assert kind in KINDS + LEFT_OUT, f"{file.name}: {kind}"
            found |= {name: kind for names in reasons.values() for name in names}
    return found


def vouching_files():
    """Each file, with the part that it belongs to."""
    found = {}
    for part, patterns in PARTS.items():
        for file in (file for pattern in patterns for file in sorted(PACKAGE.glob(pattern))):
            if not any(map(file.match, OTHER_FILES)):
                found.setdefault(file, part)
    return found


def functions(file):
    """Each function and method that vouches, with its name."""
    tree = ast.parse(file.read_text(encoding="utf-8"))
    owners = [("", tree), *((f"{own.name}.", own) for own in tree.body if isinstance(own, ast.ClassDef))]
    for prefix, owner in owners:
        for node in owner.body:
            if not isinstance(node, ast.FunctionDef):
                continue
            if node.name != "height" and UNVOUCHED.match(ast.unparse(node.returns)):
                continue
            if explanations().get(f"{file.stem}.{prefix}{node.name}") not in LEFT_OUT:
                yield prefix + node.name, node


def statements(file):
    """For each line of those functions, a name of its statement that outlasts changes elsewhere."""
    lines, found = file.read_text(encoding="utf-8").splitlines(), {}
    for name, node in functions(file):
        for own in ast.walk(node):
            if isinstance(own, ast.stmt) and own is not node:
                place = f"{file.relative_to(PACKAGE).as_posix()}:{name}:{digest(lines[own.lineno - 1])[:4]}"
                found |= dict.fromkeys(range(own.lineno, own.end_lineno + 1), place)
    return found


def nodes(tree):
    yield tree
    for child in getattr(tree, "children", []):
        yield from nodes(child)


def mutants(file):
    text, provider = file.read_text(encoding="utf-8"), OperatorProvider()
    operators = [*(provider[name]() for name in OPERATORS), OtherSide()]
    lines, seen, inside = text.splitlines(), Counter(), {}
    for name, node in functions(file):
        body = range(node.body[0].lineno, node.end_lineno + 1)
        inside |= dict.fromkeys(body, (name, digest(ast.unparse(node.body[bool(ast.get_docstring(node)) :]))))
    for node in nodes(parso.parse(text)):
        if (line := node.start_pos[0]) not in inside or (node == "**" and node.parent.type != "power"):
            continue
        function, version = inside[line]
        for operator in operators:
            if not list(operator.mutation_positions(node)):
                continue
            new = replacement(operator, node)
            (_, start), (last, end) = node.start_pos, node.end_pos
            changed = (lines[line - 1][:start] + new + lines[last - 1][end:]).split("\n")
            name = f"{file.stem}.{function}: {' '.join(changed[0].split())}"
            seen[name] += 1
            source = "\n".join([*lines[: line - 1], *changed, *lines[last:]])
            yield Mutant(file, function, line, source, name + " (again)" * (seen[name] - 1), version)


def replacement(operator, node):
    """The node's text once it is mutated. Operators work in place, so the node is then put back."""
    saved = [(own, getattr(own, "value", None), list(getattr(own, "children", []))) for own in nodes(node)]
    new = operator.mutate(node, 0).get_code().strip(" ")
    for own, value, children in saved:
        setattr(own, *(("children", children) if children else ("value", value)))
    return new.removeprefix(node.get_first_leaf().prefix.strip(" ")).strip()
