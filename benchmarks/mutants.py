"""Change the code that vouches in one small way at a time, and see whether a test fails.

    pip install cosmic-ray coverage
    python benchmarks/mutants.py [FILE ...]

mutating.py makes each change, the *mutant*. It runs in a fork of one warm pytest process, against the tests
that reach its line. The files of survivors/ say why each mutant that they miss does no harm. Results are kept
in the state folder, so that a second run tries only what is new. Needs ``fork``.
"""

import harness  # isort: skip

import argparse
import gc
import importlib
import inspect
import json
import os
import pkgutil
import resource
import signal
import sys
import time
from collections import Counter, defaultdict
from itertools import groupby
from pathlib import Path
from types import CodeType, FunctionType

import coverage
import pytest
from _pytest.runner import runtestprotocol
from mutating import KINDS, PACKAGE, ROOT, digest, explanations, mutants, statements, vouching_files

TESTS = ["tests/accounting", "tests/mechanisms", "tests/numeric", "tests/vouching", "tests/test_claims.py"]
QUICK = 3.0  # CPU seconds; a slower test is not used
BRIEF = 0.3  # CPU seconds of tests for a mutant that survivors/ explains
BUDGET = 30.0  # and for any other
HUNG = 4  # a test that takes this many times as long as it should, and a second more, counts as never ending
ENDLESS = "hung or crashed"


def plant(mutant, live):
    """Give the running function the mutant's code."""
    waiting = [compile(mutant.source, str(mutant.file), "exec")]
    for code in waiting:
        waiting += [own for own in code.co_consts if isinstance(own, CodeType)]
    code = next(code for code in waiting if code.co_qualname == mutant.function)
    for function in live[str(mutant.file), mutant.function]:
        function.__code__ = code


def forked(work, seconds):
    """What ``work`` returns in a child process, or None if that dies or runs out of CPU time."""
    reader, writer = os.pipe()
    if not (child := os.fork()):
        try:
            resource.setrlimit(resource.RLIMIT_AS, (harness.MEMORY, harness.MEMORY))
            signal.setitimer(signal.ITIMER_PROF, seconds)
            with open(writer, "w") as pipe:
                json.dump(work(), pipe)
        finally:
            os._exit(0)
    os.close(writer)
    with open(reader) as pipe:
        text = pipe.read()
    os.waitpid(child, 0)
    return json.loads(text) if text else None


def passes(test):
    return not any(report.failed for report in runtestprotocol(test, log=False))


def widening(place):
    """A statement, its function and its file."""
    return [place.rsplit(":", cuts)[0] for cuts in range(3)]


class Store(dict):
    """A dictionary in a JSON file."""

    def __init__(self, file):
        super().__init__(json.loads(file.read_text()) if file.exists() else {})
        self.file = file

    def save(self):
        self.file.parent.mkdir(parents=True, exist_ok=True)
        draft = self.file.with_suffix(f".{os.getpid()}")
        draft.write_text(json.dumps(self))
        draft.replace(self.file)


class Run:
    """A pytest plugin that takes over once the tests are collected."""

    def __init__(self, state, files, budget, again):
        self.state, self.budget, self.again, self.parts = state, budget, again, vouching_files()
        self.places = {str(file): statements(file) for file in self.parts}
        self.mutants = {file: list(mutants(file)) for file in files}
        self.explained = explanations()
        self.seconds, self.keys, self.reaching = {}, {}, defaultdict(list)

    def fates(self, file):
        return Store(self.state / "mutants" / file.relative_to(PACKAGE).with_suffix(".json"))

    def profile(self, test):
        """The test's time and the statements that it reaches, if it passes."""
        tracer = coverage.Coverage(data_file=None, config_file=False, include=list(self.places))
        tracer.set_option("run:disable_warnings", ["no-data-collected"])
        with tracer.collect():
            seconds, passed = harness.cpu_time(lambda: passes(test))
        data = tracer.get_data()
        reached = {self.places[file].get(line) for file in data.measured_files() for line in data.lines(file)}
        return [seconds, sorted(reached - {None})] if passed else None

    def learn(self, tests):
        """Find out which statements each test reaches, unless that is known for this text of the test."""
        for path, own in groupby(tests, lambda test: test.path):
            version = digest(path.read_text(encoding="utf-8"))
            known = Store(self.state / "tests" / f"{path.stem}.json")
            for test in own:
                name = f"{test.nodeid} {digest(inspect.getsource(test.function))}"
                if name not in known:
                    known[name] = forked(lambda test=test: self.profile(test), QUICK)
                    known.save()
                self.seconds[test], places = known[name] or (0, [])
                self.keys[test] = digest(test.nodeid + version)[:8]
                for place in {wider for narrow in places for wider in widening(narrow)}:
                    self.reaching[place].append((test, len(places)))

    def candidates(self, mutant, tried, kills):
        """The tests to try. Those come first that are quick, narrow, varied and have killed nearby."""
        place = self.places[str(mutant.file)][mutant.line]
        # A line that is newer than the profile gets the tests of its function, or else of its file.
        reaching = next(filter(None, (self.reaching[own] for own in widening(place))), [])
        costs, cases = {}, Counter()
        for test, breadth in sorted(reaching, key=lambda own: self.seconds[own[0]]):
            cases[test.originalname] += 1
            if self.keys[test] not in tried:
                nearby = 1 + kills[None, test.nodeid] + 10 * kills[mutant.function, test.nodeid]
                costs[test] = self.seconds[test] * breadth * cases[test.originalname] / nearby**2
        return sorted(costs, key=costs.get)

    def attempt(self, mutant, tests):
        """How many of the tests were passed, and the one that then failed, if any."""
        budget = min(self.budget, BRIEF) if mutant.name in self.explained else self.budget

        def work():
            plant(mutant, self.live)
            for place, test in enumerate(tests):
                if time.process_time() > budget:
                    return place, None
                signal.setitimer(signal.ITIMER_PROF, HUNG * self.seconds[test] + 1)
                if not passes(test):
                    return place, test.nodeid
            return len(tests), None

        passed, killer = (forked(work, QUICK) or (0, ENDLESS)) if tests else (0, None)
        if killer in self.tests and killer not in self.checked:
            self.checked.add(killer)
            if not forked(lambda: passes(self.tests[killer]), HUNG * QUICK):
                pytest.exit(f"{killer} fails with no mutant.", 1)
        return passed, killer

    def judge(self, mutant, fate, kills):
        """The mutant's version, its killer and the tests that it passed, given those of an earlier run."""
        version, former, tried = fate or (None, None, [])
        if version != mutant.version or (former and self.again):
            tried = []
        elif former or (tried and mutant.name in self.explained):
            return fate
        first = [self.tests[former]] if former in self.tests and self.seconds[self.tests[former]] else []
        tests = list(dict.fromkeys(first + self.candidates(mutant, set(tried), kills)))
        passed, killer = self.attempt(mutant, tests)
        return mutant.version, killer, [] if killer else [*tried, *map(self.keys.get, tests[:passed])]

    def pytest_runtestloop(self, session):
        self.live, self.checked = defaultdict(list), set()
        self.tests = {test.nodeid: test for test in session.items}
        for own in gc.get_objects():
            if type(own) is FunctionType:
                self.live[own.__code__.co_filename, own.__code__.co_qualname].append(own)
        gc.freeze()
        self.learn(session.items)
        for file, own in self.mutants.items():
            fates, kills = self.fates(file), Counter()
            for mutant in own:
                fate = self.judge(mutant, fates.get(mutant.name), kills)
                kills.update([(None, fate[1]), (mutant.function, fate[1])])
                if fate is not fates.get(mutant.name):
                    fates[mutant.name] = fate
                    fates.save()
        return True

    def report(self):
        """Print what is amiss and the table, and return whether anything is amiss."""
        rows, amiss = defaultdict(Counter), []
        for file, own in self.mutants.items():
            fates = self.fates(file)
            for mutant in own:
                version, killer, tried = fates.get(mutant.name, (None, None, []))
                fate = self.explained.get(mutant.name, "unexplained")
                if version != mutant.version:
                    fate = "not tried"
                elif killer:
                    amiss += [f"killed, and yet explained: {mutant.name}"] * (fate in KINDS)
                    fate = killer if killer == ENDLESS else "killed"
                elif fate not in KINDS:
                    amiss.append(f"line {mutant.line}, {len(tried)} tests: {mutant.name}")
                for row in (self.parts[file], "All"):
                    rows[row].update(["mutants", fate])
        if len(self.mutants) == len(self.parts):
            names = {mutant.name for own in self.mutants.values() for mutant in own}
            stale = [name for name, kind in self.explained.items() if name not in names and kind in KINDS]
            amiss += [f"explained, but no mutant: {name}" for name in stale]
        columns = ["mutants", "killed", ENDLESS, *KINDS, "unexplained", "not tried"]
        print(*amiss, f"| | {' | '.join(columns)} |", sep="\n")
        for name in sorted(rows, key="All".__eq__):
            print(f"| {name} |", " | ".join(f"{rows[name][column]:,}" for column in columns), "|")
        return bool(amiss)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("files", nargs="*", type=Path, help="the source files to change (default: all)")
    parser.add_argument("--state", type=Path, default=ROOT / "build" / "mutants")
    parser.add_argument("--tests", nargs="*", default=TESTS, help="with no path, only print the report")
    parser.add_argument("--budget", type=float, default=BUDGET, help="CPU seconds for one mutant")
    parser.add_argument("--again", action="store_true", help="confirm the kills of earlier runs")
    options = parser.parse_args()
    chosen = {file.resolve() for file in options.files}
    files = [file for file in vouching_files() if file in chosen or not chosen]
    run = Run(options.state.resolve(), files, options.budget, options.again)
    os.chdir(ROOT)
    # A module that a test imported only after the fork would escape its mutant.
    for package in ("accounting", "mechanisms", "numeric"):
        for module in pkgutil.walk_packages([PACKAGE / package], f"symdp.{package}."):
            importlib.import_module(module.name)
    quiet = ["-q", "--tb=no", "-s", "-p", "no:cacheprovider"]
    return (options.tests and pytest.main([*quiet, *options.tests], plugins=[run])) or run.report()


if __name__ == "__main__":
    sys.exit(bool(main()))
