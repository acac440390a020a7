import math
import pickle
from decimal import Decimal
from fractions import Fraction as F

import numpy as np
import pytest
from flint import arb, ctx

from symdp.errors import InputError
from symdp.numeric import balls, digits, exact
from symdp.numeric.results import Enclosure


@pytest.mark.parametrize(
    "given",
    ["0.1", " 1e-1 ", "1/10", ".1", "1_0/1_00", 0.1, np.float32(0.1), np.float64(0.1), Decimal("0.1")],
)
def test_one_tenth(given):
    assert exact.exact(given, "x") == F(1, 10)


@pytest.mark.parametrize(
    ("read", "given", "message"),
    [
        (exact.exact, "0,5", "decimal comma"),
        (exact.exact, "60,000", "Write 60000, or 60.000"),
        (exact.exact, "5%", "5/100"),
        (exact.exact, math.nan, "not a number"),
        (exact.exact, "-inf", "not finite"),
        (exact.exact, True, "must be a number"),
        (exact.exact, None, "must be a number"),
        (exact.exact, "1/0", "divides by zero"),
        (exact.exact, "1e999999999", "out of range"),
        (exact.exact, "1" * 20_000, "limit"),
        (exact.exact, "1" * 11_000 + "x", "not a number"),
        (exact.positive, 0, "not positive"),
        (exact.nonnegative, "-1e-9", "negative"),
        (exact.nonnegative, F(-(10**5000)), "negative"),
        (exact.probability, "1.01", "above 1"),
        (exact.whole, "2.5", "not a whole number"),
    ],
    ids=lambda value: getattr(value, "__name__", type(value).__name__),
)
def test_a_bad_number_is_refused_by_name(read, given, message):
    with pytest.raises(InputError, match=f"^rate.*{message}"):
        read(given, "rate")


def test_counts_and_infinity():
    assert exact.whole("1e5", "n") == exact.whole("100_000", "n") == 100_000
    assert exact.nonnegative_or_infinite("Infinity", "x") == math.inf


def test_text():
    assert [digits.decimal_text(F(2, 3), 3, side) for side in ("down", "up")] == ["0.666", "0.667"]
    assert digits.decimal_text(math.inf, 3) == "inf"
    assert [digits.exact_text(value) for value in (F(0), F(3000), F(1, 10**5), F(1, 3))] == [
        "0",
        "3000",
        "1e-5",
        "1/3",
    ]
    assert digits.common_digits(F("1.11953"), F("1.11957"), 10) == "1.1195..."
    assert digits.common_digits(F("0.999"), F("1.001"), 10) is None


def test_the_ends_of_extreme_balls_stay_true():
    assert balls.ends(arb.nan()) == balls.ends(arb(0, math.inf)) == (-math.inf, math.inf)
    low, high = balls.ends(arb(-(10**9)).exp())
    assert low <= 0 < high < F(1, 10**100_000)
    assert balls.ends(arb(10**9).exp())[1] == math.inf
    assert balls.ends(-arb(10**9).exp())[0] == -math.inf


def test_precision_is_restored_after_an_error():
    before = ctx.prec
    with pytest.raises(ZeroDivisionError), balls.precision(999):
        F(ctx.prec, 0)
    assert ctx.prec == before


def test_enclosures():
    with balls.precision(200):
        third = balls.enclose(arb(1) / 3, 30)
    assert F(1, 3) in third and third.digits >= 30 and third.lower_float < F(1, 3) < third.upper_float
    assert pickle.loads(pickle.dumps(third)) == third
    assert Enclosure.between(F(0), math.inf, 9).as_json() == {"lower": "0", "upper": "inf", "digits": 0}
    assert Enclosure.between(math.inf, math.inf, 9).as_json() == {"lower": "inf", "upper": "inf", "digits": 9}
    assert Enclosure.between(F(1, 3), F(1, 3), 9).digits == 9
    assert not third.overlaps(Enclosure.between(F(1, 2), F(1), 9))
    with pytest.raises(ValueError, match="lower <= upper"):
        Enclosure.between(F(1), F(0), 9)


@pytest.mark.parametrize(
    ("value", "text"),
    [
        ("0", "0"),
        ("-1200", "-1200"),
        ("3/8", "0.375"),
        ("1/625", "0.0016"),
        ("12e19", "1.2e+20"),
        ("-1/30", "-1/30"),
    ],
)
def test_exact_text_is_a_short_decimal_where_there_is_one(value, text):
    assert digits.exact_text(F(value)) == text


def test_exact_text_of_a_minute_number():
    assert digits.exact_text(F(3, 10**100_000)) == "3e-100000"
    assert F(Decimal(digits.exact_text(tiny := F(7, 2**20_000)))) == tiny
