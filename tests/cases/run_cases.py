#!/usr/bin/python3
"""Runs acceptance cases against the cua on PATH; see README.md beside this file."""

import argparse
import json
import subprocess
import sys
import tempfile
from pathlib import Path

SKIPPED = 77
# A busy machine stretches times and shifts shares, so a case that misses only those is retried.
TRIES = 5


def execute(command, folder):
    # Files, and not pipes, since a daemon may keep them open.
    with tempfile.TemporaryFile() as out, tempfile.TemporaryFile() as err:
        status = subprocess.call(["timeout", "--foreground", "-sKILL", "120", *map(str, command)],
                                 cwd=folder, stdin=subprocess.DEVNULL, stdout=out, stderr=err,
                                 start_new_session=True)
        out.seek(0)
        err.seek(0)
        return status, out.read(), err.read().decode(errors="replace")[-300:]


def figure(report, symbol, field):
    return sum(row[field] for row in report["apis"] if row["symbol"] == symbol)


def holds(report, kind, words):
    """Whether one expectation holds, and what was seen."""
    if kind in ("calls", "unfinished"):
        seen, wanted = figure(report, words[0], kind), int(words[1].lstrip(">="))
        return seen >= wanted if words[1].startswith(">=") else seen == wanted, seen
    if kind == "time":
        seen = figure(report, words[0], "total_ns") / 1e6
        return float(words[1]) <= seen <= float(words[2]), seen
    if kind == "share":
        breakdown, wall = report["breakdown"], report["wall_ns"]
        seen = sum(breakdown.get(name, 0) for name in words[0].split("+")) / wall
        return seen >= float(words[1]) and sum(breakdown.values()) == wall, breakdown
    if kind == "verdict":
        return " ".join(words) in report["verdict"], report["verdict"]
    if kind == "processes":
        return len(report["processes"]) == int(words[0]), len(report["processes"])
    raise ValueError(f"no such expectation: {kind}")


def recorders(expectations, under_run):
    """Commands that record into ./trace, each with whether the expectations apply to it."""
    run = ["cua", "run", "-q", "-o", "trace"]
    if not any(kind == "calls" for kind, _ in expectations):
        return [(run, True)]
    if under_run:
        return [(run, False), ([*run, "-E", "list"], True)]
    modes = dict(expectations).get("modes", ["auto", "breakpoint"])
    return [(["cua-lt", "-c", "--probe", mode, "--save", "trace", "-E", "list"], True)
            for mode in modes]


def faults_of(command, folder, native, expectations):
    """Pairs of a kind and a message."""
    status, out, err = execute(command, folder)
    if (status, out) != native:
        return [("harm", f"status {status} and {out[-200:]}, without cua {native}: {err}")]
    status, out, err = execute(["cua", "report", "--json", "trace"], folder)
    if status:
        return [("report", err)]
    report = json.loads(out)
    faults = [("lost", report["lost_events"])] if report["lost_events"] else []
    for kind, words in expectations:
        good, seen = (True, None) if kind == "modes" else holds(report, kind, words)
        if not good:
            faults.append((kind, f"expected {' '.join(words)}, got {seen}"))
    return faults


def try_case(case, folder, under_run):
    """The faults, or None if the case is skipped."""
    status, _, err = execute([case / "build", case], folder)
    if status:
        return None if status == SKIPPED else [f"build: {err}"]
    lines = [line.split() for line in (case / "expect").read_text().splitlines()]
    expectations = [(line[0], line[1:]) for line in lines if line and line[0][0] != "#"]
    if not (folder / "list").exists():
        (folder / "list").write_text("".join(f"{words[0]}\n" for kind, words in expectations
                                             if kind == "calls"))
    wrap = [case / "wrap"] if (case / "wrap").exists() else []
    native = execute([*wrap, "./prog"], folder)[:2]
    messages = []
    for recorder, checked in recorders(expectations, under_run):
        for _ in range(TRIES):
            faults = faults_of([*wrap, *recorder, "./prog"], folder, native,
                               expectations if checked else [])
            if not faults or any(kind not in ("time", "share", "verdict") for kind, _ in faults):
                break
        messages += [f"{' '.join(recorder)}: {kind}: {text}" for kind, text in faults]
    return messages


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--under-run", action="store_true",
                        help="run the cases about calls under cua run, with and without -E")
    parser.add_argument("folders", nargs="+", type=Path)
    options = parser.parse_args()
    results = []
    for expect in sorted(path for top in options.folders for path in top.resolve().rglob("expect")):
        with tempfile.TemporaryDirectory() as folder:
            faults = try_case(expect.parent, Path(folder), options.under_run)
        results.append("skipped" if faults is None else "FAILED" if faults else "ok")
        print(f"{results[-1]:8}{expect.parent.name}", *(faults or []), sep="\n    ", flush=True)
    return "FAILED" in results or "ok" not in results


if __name__ == "__main__":
    sys.exit(main())
