"""Time added before a program gets going: lists, planning and setting probes."""

import shlex
from collections.abc import Iterator
from pathlib import Path

from .calls import FORGET, RECORD, UFTRACE
from .harness import (LIBRARIES, LLVM, Bench, Command, build_loop, expect, list_exports,
                      report_of, shell)
from .table import Row

CLANG = "clang-14 --version"
NAMES = 100_000
COMPILER_RUNS = 1000


def short_list(bench: Bench) -> Row:
    build_loop()
    race = bench.race(41, plain="./loop 1 1", cua="cua-lt -c -E list ./loop 1 1",
                      ltrace="ltrace -c -e api_one ./loop 1 1")
    return Row("a short list", race.added_s("cua") * 1e3, "ms",
               ("ltrace", race.added_s("ltrace") * 1e3), ratio_at_most=1 / 2)


def all_of_llvm(bench: Bench) -> Iterator[Row]:
    functions = list_exports(LLVM, "list")
    race = bench.race(3, plain=CLANG, cua=Command(f"{RECORD} {CLANG}", before=FORGET),
                      uftrace=Command(f"{UFTRACE} --no-libcall -P .@libLLVM {CLANG}", every=3))
    work = f"all {functions:,} functions of libLLVM, under clang"
    yield Row(work, race.added_s("cua"), "s", at_most=1)
    yield Row(work, race.added_s("cua"), "s", ("uftrace -P", race.added_s("uftrace")),
              ratio_at_most=1 / 2)
    yield Row("of these, unprobed", len(report_of("trace")["unprobed"]) / functions * 100, "%",
              at_most=0.1)


def long_list(bench: Bench) -> Row:
    """cua-lt reads its lists before it looks for the program, so a missing one ends it there."""
    list_exports(LLVM, "list")
    real = [line.partition("@")[0] for line in Path("list").read_text().splitlines()]
    Path("list").write_text("".join(f"{real[i % len(real)]}{'i' * (i // len(real))}\n"
                                    for i in range(NAMES)))
    race = bench.race(9, cua=Command("cua-lt -c -E list ./absent", status=127))
    return Row("loading a list of 100,000 mangled names", race.time_s("cua") * 1e3, "ms",
               at_most=100)


def compiler_runs(bench: Bench) -> Row:
    """cc1 loads libisl, and calls next to nothing of it, so what is added is the setting up."""
    functions = list_exports(LIBRARIES / "libisl.so.23", "list")
    shell("echo 'int one(void) { return 1; }' >one.c")

    def added_ms(runs: int, rounds: int) -> float:
        build = "sh -c " + shlex.quote(f"for i in $(seq {runs}); do gcc -S one.c; done")
        race = bench.race(rounds, plain=build, cua=Command(f"{RECORD} {build}", before=FORGET))
        expect("processes were seen", len(report_of("trace")["processes"]), 2 * runs + 2)
        return race.added_s("cua") / runs * 1e3

    return Row(f"each of {COMPILER_RUNS:,} compiler runs, {functions:,} functions probed",
               added_ms(COMPILER_RUNS, 1), "ms", ("a single run", added_ms(1, 9)),
               ratio_at_most=1 / 4)


def rows(bench: Bench) -> Iterator[Row]:
    yield short_list(bench)
    yield long_list(bench)
    yield from all_of_llvm(bench)
    yield compiler_runs(bench)
