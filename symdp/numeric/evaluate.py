"""Evaluate a SymPy expression in ball arithmetic, by walking its tree.

The result holds the true value at every point of the input balls that meets the symbols' assumptions. Where
that cannot be promised (a pole, a logarithm of a ball that reaches 0, an overflow) the whole result is a NaN
ball, so test ``is_finite()`` before anything else. Work inside ``symdp.numeric.balls.precision``.
"""

from collections.abc import Callable, Mapping, Sequence
from fractions import Fraction
from functools import partial, reduce
from operator import add, methodcaller, mul
from typing import Any, TypeAlias

import sympy
from flint import acb, arb, ctx, fmpq, fmpz_poly

from symdp.errors import InputError, Unsupported
from symdp.numeric.balls import ball, precision, up_to
from symdp.numeric.exact import exact, shown

Value: TypeAlias = arb | acb | Fraction | int
_Step: TypeAlias = Callable[..., Any]

# Arb's method for each function. These agree with SymPy on the whole complex plane.
_METHODS = {
    **{name: name for name in ("exp", "log", "expm1", "log1p", "erf", "erfc", "erfi", "gamma")},
    **{name: name for name in ("sin", "cos", "tan", "cot", "sec", "csc", "sinc")},
    **{name: name for name in ("sinh", "cosh", "tanh", "coth", "sech", "csch")},
    "Si": "si",
}
# The two libraries may take different sides on these functions' cuts, so a point on a cut gets NaN.
_OFF_CUT: dict[str, Callable[[acb], bool]] = {
    **dict.fromkeys(("asin", "acos", "atanh"), lambda z: abs(z.real) < 1 or z.imag != 0),
    **dict.fromkeys(("atan", "asinh"), lambda z: abs(z.imag) < 1 or z.real != 0),
    "acosh": lambda z: z.real > 1 or z.imag != 0,
}
_REAL_ONLY: dict[str, Any] = {
    "Min": lambda *values: reduce(arb.min, values),
    "Max": lambda *values: reduce(arb.max, values),
    "sign": arb.sgn,
    "floor": arb.floor,
    "ceiling": arb.ceil,
    "erfinv": arb.erfinv,
    "erfcinv": arb.erfcinv,
    "Ei": arb.ei,
    "loggamma": lambda x: x.lgamma() if x > 0 else arb.nan(),
    "factorial": lambda n: (n + 1).gamma(),
    "binomial": lambda n, k: (n + 1).gamma() * (k + 1).rgamma() * (n - k + 1).rgamma(),
    "atan2": lambda y, x: arb.atan2(y, x) if x != 0 or y != 0 else arb.nan(),
    "LambertW": lambda x, k=0: x.lambertw(0 if k == 0 else -1) if k == 0 or k == -1 else arb.nan(),
    "Heaviside": lambda x, at_zero: (
        arb(1) if x > 0 else arb(0) if x < 0 else at_zero if x == 0 else arb.nan()
    ),
}
_PARTS: dict[str, Any] = {
    "Abs": abs,
    "re": lambda z: z.real,
    "im": lambda z: z.imag,
    "conjugate": lambda z: z if isinstance(z, arb) else z.conjugate(),
    "arg": lambda z: acb(z).arg() if not z.contains(0) else arb.nan(),
}
_CONSTANTS = {sympy.pi: arb.pi, sympy.E: arb.const_e, sympy.EulerGamma: arb.const_euler}


def evaluate(expression: sympy.Expr, values: Mapping[sympy.Symbol, Value] | None = None) -> arb:
    """A real ball around ``expression``. It is NaN unless every part of the expression is real."""
    values = values or {}
    result: arb = ball_function(expression, list(values))(*values.values())
    return result


def evaluate_complex(expression: sympy.Expr, values: Mapping[sympy.Symbol, Value] | None = None) -> acb:
    """A complex ball around ``expression``, on SymPy's principal branches.

    A ball across a branch cut holds the values of both sides, so the result is no proof of analyticity.
    """
    values = values or {}
    result: acb = ball_function(expression, list(values), complex_values=True)(*values.values())
    return result


def ball_function(
    expression: sympy.Expr, symbols: Sequence[sympy.Symbol], *, complex_values: bool = False
) -> Callable[..., Any]:
    """``expression`` as a function of one ``Value`` for each symbol, for many calls at any precision.

    A repeated subexpression is evaluated once. A function with no rule here raises ``Unsupported``.
    """
    kind = acb if complex_values else arb
    places = {symbol: place for place, symbol in enumerate(symbols)}
    steps: list[tuple[_Step, list[int]]] = []

    def visit(node: sympy.Expr) -> int:
        if node not in places:
            step, operands = _rule(node, symbols, complex_values)
            steps.append((step, [visit(operand) for operand in operands]))
            places[node] = len(symbols) + len(steps) - 1
        return places[node]

    last = visit(expression)

    def function(*values: Value) -> Any:
        if len(values) != len(symbols):
            raise InputError(f"the function takes {len(symbols)} values, not {len(values)}.")
        slots: list[Any] = [_as(kind, value) for value in values]
        if not all(slot.is_finite() for slot in slots):
            return kind(arb.nan())
        for step, operands in steps:
            value = _as(kind, step(*[slots[place] for place in operands]))
            # A bounded function could turn an undefined value into a finite ball.
            if not value.is_finite():
                return kind(arb.nan())
            slots.append(value)
        return slots[last]

    return function


def exact_number(number: sympy.Float) -> sympy.Rational:
    """A SymPy float as a rational: its shortest decimal if it came from a Python float."""
    if sympy.Float(float(number)) == number:
        return sympy.Rational(exact(float(number), "a float in the expression"))
    return sympy.Rational(number)


def truth(condition: Any, value_of: Callable[[sympy.Expr], arb]) -> bool | None:
    """Whether a SymPy condition is proved true, proved false or neither, given balls for its sides."""
    if condition in (sympy.true, sympy.false):
        return bool(condition)
    if isinstance(condition, sympy.Not):
        inner = truth(condition.args[0], value_of)
        return None if inner is None else not inner
    if isinstance(condition, sympy.And | sympy.Or):
        parts = [truth(part, value_of) for part in condition.args]
        decisive = isinstance(condition, sympy.Or)
        return decisive if decisive in parts else None if None in parts else not decisive
    if not isinstance(condition, sympy.Rel):
        raise Unsupported(f"ball arithmetic has no rule for the condition {shown(condition)}.")
    gap = value_of(condition.lhs - condition.rhs)
    if not gap.is_finite():
        return None
    proved = {"<": gap < 0, "<=": gap <= 0, ">": gap > 0, ">=": gap >= 0, "==": gap == 0, "!=": gap != 0}
    opposite = {"<": ">=", "<=": ">", ">": "<=", ">=": "<", "==": "!=", "!=": "=="}
    return True if proved[condition.rel_op] else False if proved[opposite[condition.rel_op]] else None


def _as(kind: type, value: Any) -> Any:
    if isinstance(value, kind):
        return value
    if isinstance(value, acb):
        return _real(value)
    return kind(value if isinstance(value, arb) else ball(value))


def _real(value: arb | acb) -> arb:
    if isinstance(value, arb):
        return value
    return value.real if value.imag.is_zero() else arb.nan()


def _rule(node: sympy.Expr, symbols: Sequence[sympy.Symbol], complex_values: bool) -> tuple[_Step, Any]:
    """The function that computes a node, and the expressions that it takes."""
    if node.is_Symbol:
        raise InputError(f"the symbol {node} has no value. Give one; its assumptions must match too.")
    if node.is_Rational or node.is_Float:
        number = node if node.is_Rational else exact_number(node)
        return partial(arb, fmpq(int(number.p), int(number.q))), ()
    if node in _CONSTANTS:
        return _CONSTANTS[node], ()
    if node is sympy.I:
        return partial(acb, 0, 1), ()
    if node in (sympy.nan, sympy.zoo, sympy.oo, -sympy.oo):
        return arb.nan, ()
    if node.is_Add or node.is_Mul:
        operation = add if node.is_Add else mul
        return (lambda *values: reduce(operation, values)), node.args
    if node.is_Pow:
        if node.exp.is_Integer:
            return partial(_whole_power, exponent=int(node.exp)), [node.base]
        return partial(_power, nonnegative=bool(node.base.is_nonnegative)), node.args
    if isinstance(node, sympy.CRootOf) and node.is_real:
        return partial(_real_root, [int(c) for c in reversed(node.poly.all_coeffs())], node.index), ()
    if isinstance(node, sympy.Piecewise):
        return _piecewise(node, symbols, complex_values), symbols
    # A user's own function may bear the name of one of SymPy's.
    name = type(node).__name__ if (type(node).__module__ or "").startswith("sympy.") else ""
    if isinstance(node, sympy.core.function.AppliedUndef):
        name = ""
    if name in _METHODS:
        return methodcaller(_METHODS[name]), node.args
    if name in _OFF_CUT:
        off_cut, method = _OFF_CUT[name], methodcaller(name)
        return (lambda z: method(z) if isinstance(z, arb) or off_cut(z) else arb.nan()), node.args
    if name in _REAL_ONLY:
        return partial(_on_reals, _REAL_ONLY[name]), node.args
    if name in _PARTS:
        return _PARTS[name], node.args
    raise Unsupported(f"ball arithmetic has no rule for {type(node).__name__}, in {shown(node)}.")


def _on_reals(function: _Step, *values: arb | acb) -> Any:
    reals = [_real(value) for value in values]
    return function(*reals) if all(value.is_finite() for value in reals) else arb.nan()


def _whole_power(base: Any, exponent: int) -> Any:
    if not base.contains(0):
        return base**exponent
    if exponent <= 0:
        return arb.nan() if exponent else arb(1)
    # Arb's power of a ball around 0 is NaN.
    if isinstance(base, arb):
        if exponent % 2 == 0:
            return up_to(base.abs_upper() ** exponent).nonnegative_part()
        return (base.lower() ** exponent).union(base.upper() ** exponent)
    half = _whole_power(base, exponent // 2)
    return half * half * base if exponent % 2 else half * half


def _power(base: Any, exponent: Any, nonnegative: bool) -> Any:
    real_base, real_exponent = _real(base), _real(exponent)
    if real_base > 0 and real_exponent.is_finite():
        return real_base**real_exponent
    from_zero = real_base.is_finite() and real_base.contains(0) and (nonnegative or real_base >= 0)
    if from_zero and real_exponent > 0:
        return up_to(real_base.upper() ** real_exponent).nonnegative_part()
    if real_exponent.is_exact() and real_exponent.is_integer():
        return _whole_power(base, int(real_exponent.unique_fmpz() or 0))
    return base**exponent if isinstance(base, acb) and not base.contains(0) else arb.nan()


def _real_root(coefficients: list[int], index: int) -> arb:
    """SymPy numbers the real roots of an irreducible polynomial first, in rising order."""
    found: list[Any] = fmpz_poly(coefficients).complex_roots()
    roots: list[arb] = [root.real for root, _ in found if root.imag.is_zero()]
    with precision(max(root.bits() for root in roots) + ctx.prec):
        return sorted(roots, key=arb.mid)[index]


def _piecewise(node: sympy.Piecewise, symbols: Sequence[sympy.Symbol], complex_values: bool) -> _Step:
    """The union of all pieces that may apply. NaN if it may be that none does."""
    build = partial(ball_function, symbols=symbols, complex_values=complex_values)
    pieces = [(build(piece), condition) for piece, condition in node.args]
    gaps = {rel.lhs - rel.rhs for _, condition in node.args for rel in condition.atoms(sympy.Rel)}
    gap_functions = {gap: build(gap) for gap in gaps}

    def step(*values: Value) -> Any:
        possible = []
        for piece, condition in pieces:
            applies = truth(condition, lambda gap: _real(gap_functions[gap](*values)))
            if applies is not False:
                possible.append(piece(*values))
            if applies:
                finite = all(value.is_finite() for value in possible)
                return reduce(lambda a, b: a.union(b), possible) if finite else arb.nan()
        return arb.nan()

    return step
