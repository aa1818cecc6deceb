"""Time added to each call of an empty library function, recorded by `cua-lt -c --save`."""

import os
from collections.abc import Iterator
from pathlib import Path

from .harness import (LLVM, Bench, BenchError, Command, Race, build_loop, calls_in, expect,
                      list_exports, peak_mb, report_of, shell)
from .table import Row

CALLS = 20_000_000
TRAPPED_CALLS = 20_000
RECORD = "cua-lt -c -E list --save trace"
FORGET = "rm -rf trace trace.old"
UFTRACE = "uftrace record --force --no-event"
UFTRACE_BYTES_A_CALL = 32


def uftrace_bytes() -> int:
    return sum(path.stat().st_size for path in Path("uftrace.data").glob("*.dat"))


def jumps(bench: Bench, work: str, threads: int = 1) -> Iterator[Row]:
    calls_each = CALLS // threads
    loop = f"./loop {calls_each} {threads}"
    race = bench.race(5, plain=loop, reads=f"{loop} read-counter",
                      cua=Command(f"{RECORD} {loop}", before=FORGET),
                      uftrace=Command(f"{UFTRACE} {loop}", before="rm -rf uftrace.data", every=2))
    expect("calls were recorded", calls_in("trace"), calls_each * threads)
    if uftrace_bytes() < calls_each * threads * UFTRACE_BYTES_A_CALL * 0.99:
        raise BenchError("uftrace did not record the calls")
    cua_ns, reads_ns, uftrace_ns = (race.added_s(name) / calls_each * 1e9
                                    for name in ("cua", "reads", "uftrace"))
    yield Row(work, cua_ns, "ns", ("uftrace", uftrace_ns), ratio_at_most=1 / 3)
    yield Row(work, cua_ns, "ns", ("two counter reads", reads_ns),
              ratio_at_most=1.5 if work == "one thread" else None)


def breakpoints(bench: Bench, work: str, placement: str) -> Row:
    loop = f"./loop {TRAPPED_CALLS} 1"
    race = bench.race(3, plain=loop,
                      cua=Command(f"{placement} {RECORD} --probe breakpoint {loop}", before=FORGET),
                      ltrace=f"{placement} ltrace -c -e api_one {loop}")
    expect("calls were recorded", calls_in("trace"), TRAPPED_CALLS)
    cua_us, ltrace_us = (race.added_s(name) / TRAPPED_CALLS * 1e6 for name in ("cua", "ltrace"))
    return Row(work, cua_us, "µs", ("ltrace", ltrace_us),
               ratio_at_most=None if placement else 1 / 3)


def compiler(bench: Bench) -> Row:
    """What setting the probes costs is measured on an empty file, and taken off."""
    list_exports(LLVM, "list")
    Path("empty.ll").touch()
    Path("regex.cc").write_text("#include <regex>\nauto make(char *p) { return std::regex(p); }")
    shell("clang++-14 -O1 -S -emit-llvm -Xclang -disable-llvm-passes regex.cc")

    def race_on(source: str) -> Race:
        job = f"clang-14 -w -O1 -c {source}"
        return bench.race(3, plain=job, cua=Command(f"{RECORD} {job}", before=FORGET),
                          uftrace=Command(f"{UFTRACE} --no-libcall -P .@libLLVM {job}",
                                          before="rm -rf uftrace.data", every=3))

    idle, busy = race_on("empty.ll"), race_on("regex.ll")
    calls = {"cua": calls_in("trace"), "uftrace": uftrace_bytes() // UFTRACE_BYTES_A_CALL}
    cua_ns, uftrace_ns = ((busy.added_s(name) - idle.added_s(name)) / calls[name] * 1e9
                          for name in calls)
    return Row(f"clang, which calls {len(report_of('trace')['apis']):,} functions of libLLVM",
               cua_ns, "ns", ("uftrace", uftrace_ns), ratio_at_most=1 / 3)


def rows(bench: Bench) -> Iterator[Row]:
    cores = os.sched_getaffinity(0)
    build_loop()
    yield from jumps(bench, "one thread")
    yield from jumps(bench, f"a thread on each of {len(cores)} cores", len(cores))
    yield breakpoints(bench, "--probe breakpoint", "")
    yield breakpoints(bench, "--probe breakpoint, tracer and program held to one core",
                      f"taskset -c {min(cores)}")
    yield Row("the tracer's peak memory, 100 million calls",
              peak_mb(f"{RECORD} ./loop {5 * CALLS} 1"), "MB", at_most=64)
    build_loop(many=True)
    yield from jumps(bench, "5,000 functions in turn")
    yield compiler(bench)
