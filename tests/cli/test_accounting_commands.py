import csv
import json
import signal
import subprocess
import sys
from decimal import Decimal
from pathlib import Path

import pytest

SGD = ["--noise-multiplier", 2, "--sample-rate", "0.01", "--steps", 3000]
MNIST = ["--dataset-size", 60000, "--batch-size", 256, "--epochs", 60, "--noise-multiplier", "1.1"]
SPEC = Path(__file__).parents[1] / "formats" / "plan.json"
TRUE_EPSILON = Decimal("1.11953894990029679207071204")


def test_the_text_can_be_quoted(run):
    result = run("epsilon", *MNIST, "--delta", "1e-5")
    assert (result.exit_code, result.stderr) == (0, "")
    for words in (
        "2.38168972614164...",
        "2.38168972614165 (rounded up)",
        "14063 steps",
        "Poisson",
        "removing one",
    ):
        assert words in result.stdout


def test_json_rounds_outwards_and_states_its_digits(run):
    answer = json.loads(run("epsilon", *SGD, "--delta", "1e-5", "--digits", 20, "--json").stdout)
    lower, upper = Decimal(answer["lower"]), Decimal(answer["upper"])
    assert lower < TRUE_EPSILON < upper
    assert (answer["quantity"], answer["certified"]) == ("epsilon", True)
    assert answer["digits"] == (upper / (upper - lower)).adjusted() >= 20


def test_delta(run):
    answer = json.loads(run("delta", *SGD, "--epsilon", 1, "--direction", "remove", "--json").stdout)
    assert Decimal(answer["lower"]) < Decimal("4.648530662351804988024e-5") < Decimal(answer["upper"])


def test_infinity_is_an_answer(run):
    answer = json.loads(run("epsilon", *SGD, "--delta", 0, "--json").stdout)
    assert (answer["lower"], answer["upper"], answer["digits"]) == ("inf", "inf", 15)


def test_too_few_digits_is_a_warning(run):
    result = run("delta", "--noise-multiplier", 1, "--epsilon", 1000, "--json")
    assert (result.exit_code, json.loads(result.stdout)["upper"]) == (0, "1e-100000")
    assert "0 of the 15 digits" in result.stderr


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["--noise-multiplier", "nan"], "noise_multiplier"),
        (["--noise-multiplier", "-1"], "negative"),
        (["--noise-multiplier", "1,1"], "1.1"),
        (["--noise-multiplier", "1e999999999"], "exponents"),
        (["--noise-multiplier", 1, "--sample-rate", 2], "sample_rate"),
        (["--noise-multiplier", 1, "--steps", "1e20"], "steps"),
        (["--noise-multiplier", 1, "--digits", "1e9"], "digits"),
        (["--noise-multiplier", 1, "--epochs", 3], "epochs needs"),
        (["--noise-multiplier", 1, "--batch-size", 3], "go together"),
        (["--noise-multiplier", 1, "--batch-size", 30, "--dataset-size", 3], "above dataset_size"),
        ([*MNIST, "--steps", 5], "not both"),
        ([*MNIST, "--sample-rate", "0.1"], "not both"),
        (["--spec", SPEC, "--steps", 3], "--steps"),
        (["--spec", "missing.json"], "missing.json"),
        (["--noise-multipler", 1], "--noise-multiplier"),
        ([], "--noise-multiplier"),
    ],
)
def test_bad_input_is_status_2(run, arguments, words):
    result = run("epsilon", "--delta", "1e-5", *arguments)
    assert (result.exit_code, result.stdout) == (2, "")
    assert words in result.stderr


def test_calibrate(run):
    target = ["--epsilon", TRUE_EPSILON, "--delta", "1e-5", "--digits", 8]
    answer = json.loads(run("calibrate", *SGD[2:], *target, "--json").stdout)
    assert (answer["quantity"], answer["safe"]) == ("noise_multiplier", "upper")
    assert (
        Decimal(answer["lower"])
        <= 2
        <= Decimal(answer["upper"])
        <= Decimal(answer["mechanisms"][0]["noise_multiplier"])
    )
    assert "most steps = 2433 exactly" in run("calibrate", *SGD[:4], "--epsilon", 1, "--delta", "1e-5").stdout
    assert "(rounded down)" in run("calibrate", *SGD[:2], *SGD[4:], *target).stdout
    assert run("calibrate", "--epsilon", 1, "--delta", 0).exit_code == 2


def test_curve_writes_csv(run):
    rows = list(
        csv.DictReader(run("curve", "epsilon", *SGD, "--delta", "1e-5", "--points", 3).stdout.splitlines())
    )
    assert [row["steps"] for row in rows] == ["1000", "2000", "3000"]
    assert Decimal(rows[-1]["epsilon_lower"]) < TRUE_EPSILON < Decimal(rows[-1]["epsilon_upper"])


@pytest.mark.parametrize("kind", ["delta", "epsilon", "tradeoff"])
def test_curve_writes_files(run, tmp_path, kind):
    files = [tmp_path / f"curve.{ending}" for ending in ("csv", "json", "png")]
    outputs = [word for file in files for word in ("--output", file)]
    printed = run("curve", kind, *SGD, "--delta", "1e-5", "--points", 4, "--json", *outputs).stdout
    assert json.loads(printed) == json.loads(files[1].read_text())
    assert len(files[0].read_text().splitlines()) == 1 + len(json.loads(printed)["points"])
    assert files[2].read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["epsilon"], "--delta"),
        (["--output", "curve.xlsx"], "format"),
        (["--output", "nowhere/curve.csv"], "folder"),
        (["--points", "1e6"], "limit"),
        (["tradeoff", "--at", 2], "false_positive_rate"),
    ],
)
def test_curve_refuses_before_it_computes(run, arguments, words):
    result = run("curve", *SGD, *arguments)
    assert (result.exit_code, words in result.stderr) == (2, True)


def python(code, *arguments):
    return subprocess.Popen(
        [sys.executable, "-c", code, *map(str, arguments)],
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
    )


@pytest.mark.parametrize(
    ("arguments", "heavy"),
    [
        (["epsilon", *MNIST, "--delta", "1e-5"], "sympy cvxpy scipy mpmath pydantic hypothesis matplotlib"),
        (["--help"], "sympy cvxpy scipy mpmath pydantic hypothesis matplotlib numpy flint"),
    ],
)
def test_start_up_imports_nothing_heavy(arguments, heavy):
    code = "import sys, atexit, symdp.cli.main as m; atexit.register(lambda: print(*sys.modules)); m.main()"
    loaded = set(python(code, *arguments).communicate(timeout=120)[0].splitlines()[-1].split())
    assert "click" in loaded
    assert not loaded & set(heavy.split())


@pytest.mark.skipif(sys.platform == "win32", reason="sends SIGINT")
def test_ctrl_c_stops_long_work_cleanly():
    code = (
        "import signal, symdp.cli.main as m, symdp.accounting.engine.methods.vertical as v;"
        "row = v.transform_row;"
        "signal.signal(signal.SIGINT, signal.default_int_handler);"
        "v.transform_row = lambda *own: (own[1].bits > 3000 and print(flush=True), row(*own))[1];"
        "m.main()"
    )
    process = python(code, "epsilon", *SGD, "--delta", "1e-5", "--digits", 1000)
    process.stdout.readline()
    process.send_signal(signal.SIGINT)
    output, errors = process.communicate(timeout=60)
    announcement, last = errors.splitlines()
    assert (output, "minutes" in announcement, last, process.returncode) == ("", True, "interrupted", 130)
