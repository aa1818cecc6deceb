"""Measures cua beside its peers, and prints a Markdown table for each area."""

import argparse
import contextlib
import os
import platform
import sys
import tempfile
import time
from pathlib import Path

from . import attach, calls, lines, reading, run, scaling, sqlite, startup, table, view
from .harness import METHOD, Bench, BenchError

AREAS = {module.__name__.rpartition(".")[2]: module
         for module in (calls, lines, sqlite, run, attach, reading, startup, scaling, view)}


def describe_machine() -> str:
    models = [line.partition(": ")[2] for line in Path("/proc/cpuinfo").read_text().splitlines()
              if line.startswith("model name")]
    return (f"{len(os.sched_getaffinity(0))} cores of {models[0]}, Linux {platform.release()}, "
            f"load {os.getloadavg()[0]:.1f} at the start.")


def run_area(name: str, build: Path, rounds_cap: int | None) -> list[table.Row]:
    print(f"\n## {name}\n\n{AREAS[name].__doc__}\n\n{table.HEADER}", flush=True)
    rows = []
    with tempfile.TemporaryDirectory(prefix="cua-bench.") as folder, contextlib.chdir(folder):
        for row in AREAS[name].rows(Bench(build, rounds_cap)):
            print(row, flush=True)
            rows.append(row)
    return rows


def main() -> int:
    parser = argparse.ArgumentParser(prog="bench", description=__doc__)
    parser.add_argument("--build", type=Path, default=Path("build"), help="the build folder")
    parser.add_argument("--rounds", type=int, help="repeat nothing more often than this")
    parser.add_argument("areas", nargs="*", help=f"of {', '.join(AREAS)}; all by default")
    options = parser.parse_args()
    for name in set(options.areas) - set(AREAS):
        parser.error(f"there is no area '{name}'; choose from {', '.join(AREAS)}")

    print(describe_machine(), METHOD, sep="\n")
    start_s = time.monotonic()
    rows: list[table.Row] = []
    status = 0
    for name in options.areas or AREAS:
        try:
            rows += run_area(name, options.build.resolve(), options.rounds)
        except BenchError as error:
            print(f"bench: {name}: {error}", file=sys.stderr)
            status = 1
    verdicts = [row.met for row in rows if row.met is not None]
    took_s = time.monotonic() - start_s
    print(f"\n{sum(verdicts)} of {len(verdicts)} targets met, in {took_s:.0f} s.")
    return status


sys.exit(main())
