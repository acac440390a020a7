"""A sweep loses nothing, however it is stopped and however its workers start."""

import csv
import io
import json
import math
import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from fractions import Fraction

import pytest

import symdp
from symdp import Enclosure, ErrorTerm, SweepRow, sweep
from symdp.accounting import sweeps, workers
from symdp.accounting.journal import Journal

GRID = {"noise_multiplier": [1, 2, 3], "delta": "1e-5"}
FLAGS = ("sweep", "--noise-multiplier", "1,2,3", "--delta", "1e-5", "--jobs", 1)


def table(text):
    return list(csv.DictReader(io.StringIO(text)))


@pytest.fixture
def computed(monkeypatch):
    """The settings that get computed. Rows run in this process."""
    seen, answer = [], sweeps.answer

    def counting(setting, digits):
        seen.append(setting)
        return answer(setting, digits)

    monkeypatch.setattr(sweeps, "answer", counting)
    monkeypatch.setattr(sweeps, "workers_import_main", lambda: True)
    return seen


def test_a_journal_gives_back_the_same_rows_and_their_times(tmp_path, computed):
    first = sweep(**GRID, jobs=1, journal=tmp_path / "rows")
    computed.clear()
    again = sweep(noise_multiplier=["3.0", 4, 1], delta=1e-5, jobs=1, journal=tmp_path / "rows")
    assert [setting["noise_multiplier"] for setting in computed] == [4]
    assert (again.rows[0].result, again.rows[2].result) == (first.rows[2].result, first.rows[0].result)
    assert again.rows[0].setting["noise_multiplier"] == "3.0"
    assert again.rows[0].cpu_seconds == first.rows[2].cpu_seconds > 0


@pytest.mark.parametrize(
    "change",
    [{"digits": 20}, {"delta": "1e-6"}, {"direction": "add"}, {"steps": 2}, {"plan": symdp.Gaussian(6)}],
)
def test_a_row_is_never_reused_for_another_question(tmp_path, computed, change):
    asked = {"noise_multiplier": 1, "delta": "1e-5", "plan": symdp.Gaussian(5), "jobs": 1}
    for options in (asked, asked | change, asked):
        sweep(**options, journal=tmp_path / "rows")
    assert len(computed) == 2


def test_a_journal_holds_an_enclosure_exactly(tmp_path):
    bound = Enclosure(
        Fraction(1, 3), math.inf, 0, "b", errors=(ErrorTerm("tail", Fraction(3, 2**20_000), "claim"),)
    )
    row = SweepRow({}, "delta", Enclosure(Fraction(1, 10**5000), math.inf, 0, tight=False, bound=bound))
    Journal(tmp_path / "rows", [{}], 5).add(0, row)
    read = Journal(tmp_path / "rows", [{}], 5).rows[0]
    assert (read, read.result.bound.errors) == (row, bound.errors)


def test_a_journal_that_is_torn_anywhere_costs_only_the_torn_row(tmp_path):
    path, settings = tmp_path / "rows", [{"steps": 1}, {"steps": 2}]
    rows = [SweepRow(each, "epsilon", Enclosure(Fraction(123), Fraction(124), 2)) for each in settings]
    journal = Journal(path, settings, 5)
    for index, row in enumerate(rows):
        journal.add(index, row)
    whole = path.read_bytes()
    for end in range(0, len(whole), 13):
        path.write_bytes(whole[:end])
        torn = Journal(path, settings, 5)
        assert list(torn.rows.values()) == rows[: max(whole[: end + 1].count(b"\n") - 1, 0)]
        torn.add(1, rows[1])
        assert Journal(path, settings, 5).rows[1] == rows[1]


def test_another_file_is_not_taken_for_a_journal(tmp_path):
    (path := tmp_path / "notes").write_text("mine")
    with pytest.raises(symdp.InputError, match="not a sweep's journal"):
        sweep(**GRID, journal=path)
    assert path.read_text() == "mine"


@pytest.mark.parametrize("name", ["o.csv", "o.json"])
def test_resuming_gives_the_file_of_an_unbroken_sweep(run, tmp_path, monkeypatch, computed, name):
    run(*FLAGS, "--output", tmp_path / f"whole-{name}")
    output, answer = tmp_path / name, sweeps.answer

    def stopping(setting, digits):
        if setting["noise_multiplier"] == "3":
            raise KeyboardInterrupt
        return answer(setting, digits)

    with monkeypatch.context() as patch:
        patch.setattr(sweeps, "answer", stopping)
        assert run(*FLAGS, "--output", output).exit_code == 130
    assert "1.993" in output.read_text()

    other = run(*FLAGS, "--digits", 6, "--output", output, "--resume")
    assert "resuming: 0 of 3" in other.stderr
    assert "2 rows for other settings" in other.stderr
    computed.clear()
    assert run(*FLAGS, "--output", output, "--resume").exit_code == 0
    assert len(computed) == 1
    assert output.read_bytes() == (tmp_path / f"whole-{name}").read_bytes()


def test_resume_needs_an_output(run):
    printed = run(*FLAGS, "--resume")
    assert (printed.exit_code, "needs the --output" in printed.stderr) == (2, True)


# The command, with its progress as lines on standard error, and a row that never ends.
STUCK = """
import contextlib, multiprocessing, sys, time
multiprocessing.set_start_method("fork")
from symdp.accounting import sweeps
from symdp.cli import main, render
answer = sweeps.answer
sweeps.answer = lambda row, digits: time.sleep(600) if row["noise_multiplier"] == "3" else answer(row, digits)
render.progress_bar = lambda label: contextlib.nullcontext(lambda done, total: print(done, file=sys.stderr))
main.main()
"""


def stopped(name, *flags):
    def defaults():
        for number in (signal.SIGINT, signal.SIGHUP):
            signal.signal(number, signal.SIG_DFL)

    with subprocess.Popen(
        [sys.executable, "-c", STUCK, *map(str, FLAGS), *flags],
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
        preexec_fn=defaults,
    ) as process:
        first = [process.stderr.readline() for _ in range(3)]
        os.killpg(process.pid, getattr(signal, name))
        output, errors = process.communicate(timeout=60)
    assert first == ["0\n", "1\n", "2\n"]
    assert "Traceback" not in errors
    assert process.returncode == (-9 if name == "SIGKILL" else 130)
    return output


@pytest.mark.skipif(os.name != "posix", reason="needs process groups")
@pytest.mark.parametrize("name", ["SIGINT", "SIGHUP", "SIGKILL"])
def test_a_stopped_sweep_keeps_the_old_file_and_the_new_rows(run, tmp_path, computed, name):
    (output := tmp_path / "o.csv").write_text("old")
    stopped(name, "--output", output)
    assert output.read_text() == "old"
    assert run(*FLAGS, "--output", output, "--resume").exit_code == 0
    assert len(computed) == 1
    assert [row["upper"][:5] for row in table(output.read_text())] == ["4.377", "1.993", "1.271"]
    assert list(tmp_path.iterdir()) == [output]


@pytest.mark.skipif(os.name != "posix", reason="needs process groups")
def test_redirected_rows_survive_a_kill():
    assert [row["upper"][:5] for row in table(stopped("SIGKILL"))] == ["4.377", "1.993"]


def test_rows_say_whether_they_are_tight(run, tmp_path, computed):
    flags = ("sweep", "--noise-multiplier", 1, "--sample-rate", "0.25", "--epochs", 1, "--delta", "1e-5")
    flags += ("--sampling", "poisson,shuffle", "--digits", 5, "--jobs", 1)
    documents = json.loads(run(*flags, "--json", "--output", tmp_path / "o.csv").stdout)["rows"]
    rows = table((tmp_path / "o.csv").read_text())
    assert [(row["tight"], bool(row["bound_upper"])) for row in rows] == [("true", False), ("false", True)]
    assert [(row["tight"], "bound" in row) for row in documents] == [(True, False), (False, True)]
    assert documents[1]["bound"]["upper"] == rows[1]["bound_upper"]


UNGUARDED = """
import multiprocessing, symdp
multiprocessing.set_start_method("spawn", force=True)
if __name__ == "__main__":
    print(symdp.sweep(noise_multiplier=1, delta=1e-5, jobs=1).rows[0].result.upper_float)
symdp.sweep(noise_multiplier=[1, 2, 3], delta=1e-5, jobs=2)
"""
GUARDED = """
import multiprocessing
from symdp.cli.main import main
if __name__ == "__main__":
    multiprocessing.set_start_method("spawn")
    main()
"""


def test_a_script_with_no_guard_is_told_so_once(tmp_path):
    (script := tmp_path / "script.py").write_text(UNGUARDED)
    ended = subprocess.run([sys.executable, script], capture_output=True, text=True, timeout=120, check=False)
    assert ended.stdout.startswith("4.377")
    assert ended.stderr.count("Traceback") == 1
    assert '__name__ == "__main__"' in ended.stderr.splitlines()[-1]
    assert "memory" not in ended.stderr


def test_spawned_workers_and_a_windows_code_page(tmp_path):
    (script := tmp_path / "script.py").write_text(GUARDED)
    (settings := tmp_path / "settings.csv").write_text("label,sigma\nε é,1\nb,2\n", encoding="utf-8")
    output = subprocess.check_output(
        [sys.executable, script, "sweep", "--settings", settings, "--delta", "1e-5", "--jobs", "2"],
        env=os.environ | {"PYTHONIOENCODING": "cp1252"},
        timeout=120,
    )
    rows = table(output.decode("utf-8"))
    assert [(row["label"], row["upper"][:5]) for row in rows] == [("ε é", "4.377"), ("b", "1.993")]


@pytest.mark.parametrize(("platform", "count"), [("win32", 61), ("linux", 128)])
def test_windows_gets_at_most_61_workers(monkeypatch, platform, count):
    monkeypatch.setattr(sys, "platform", platform)
    monkeypatch.setattr(os, "cpu_count", lambda: 128)
    assert workers.worker_count(None) == workers.worker_count(128) == count


def test_rows_from_an_executor_are_journalled_too(tmp_path, computed):
    with ThreadPoolExecutor(2) as executor:
        first, again = (sweep(**GRID, executor=executor, journal=tmp_path / "rows") for _ in range(2))
    assert (len(computed), first) == (3, again)
