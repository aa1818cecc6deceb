"""All of libsqlite3 probed: how true the times are under python3, and the size of a trace."""

import json
from collections.abc import Iterator
from pathlib import Path

from .calls import FORGET, RECORD, UFTRACE, uftrace_bytes
from .harness import (LIBRARIES, WORKLOADS, Bench, calls_in, list_exports, quoted, report_of, shell)
from .table import Row

JOBS = f"/usr/bin/python3 {quoted(WORKLOADS / 'sqlite_jobs.py')}"
Times = dict[str, float]  # milliseconds, by job


def native_times() -> Times:
    return {job: figures["ns"] / 1e6 for job, figures in json.loads(shell(JOBS)).items()}


def reported_times(options: str) -> Times:
    """What cua says that each job's thread spent in the library."""
    jobs = json.loads(shell(f"{FORGET}; {RECORD} {options} {JOBS}"))
    reports = {job: report_of("trace", f"--tid {jobs[job]['tid']}") for job in jobs}
    return {job: sum(api["self_ns"] for api in report["apis"]) / 1e6
            for job, report in reports.items()}


def lower_quartiles(runs: tuple[Times, ...]) -> Times:
    """Jobs this short fall wholly into a slow spell of the host or wholly outside it."""
    return {job: sorted(times[job] for times in runs)[len(runs) // 4] for job in runs[0]}


def ranking(times: Times) -> list[str]:
    return sorted(times, key=lambda job: -times[job])


def trace_size() -> Row:
    program = f"sqlite3 :memory: <{quoted(WORKLOADS / 'shop.sql')}"
    shell(f"{FORGET}; {RECORD} {program}")
    shell(f"{UFTRACE} --no-libcall -P .@libsqlite3 {program}")
    uftrace_calls = sum(int(count) for count in shell("uftrace report -f call").split()
                        if count.isdigit())
    return Row("trace size for each call, in the sqlite3 shell",
               Path("trace").stat().st_size / calls_in("trace"), "bytes",
               ("uftrace", uftrace_bytes() / uftrace_calls), at_most=4)


def rows(bench: Bench) -> Iterator[Row]:
    list_exports(LIBRARIES / "libsqlite3.so.0", "list")
    rounds = [(native_times(), reported_times(""), reported_times("--external"))
              for _ in range(bench.rounds(41))]
    native, whole, external = (lower_quartiles(runs) for runs in zip(*rounds))
    for job in native:
        yield Row(f"{job}, as reported with every call", whole[job], "ms", ("native", native[job]))
    misplaced = sum(ours != true for ours, true in zip(ranking(whole), ranking(native)))
    yield Row("ranked otherwise than in the native run", misplaced, "jobs", at_most=0)
    for job in native:
        yield Row(f"{job}, with --external: {external[job]:.1f} ms is off by",
                  abs(external[job] / native[job] - 1) * 100, "%", at_most=10)
    yield trace_size()
