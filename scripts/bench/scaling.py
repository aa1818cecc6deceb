"""Ten times the work: the time to record it and report on it, against that for a tenth of it."""

from collections.abc import Callable, Iterator

from .harness import LLVM, Bench, Command, build_loop, build_program, list_exports, shell
from .run import true_loop
from .startup import CLANG
from .table import Row

# "About ten times", with room for noise.
GROWTH_MAX = 12


def tenfold(bench: Bench, things: str, count: int, arguments: Callable[[int], str]) -> Row:
    race = bench.race(3, small=Command(f"cua run -o trace {arguments(count // 10)}"),
                      large=Command(f"cua run -o trace {arguments(count)}"))
    return Row(f"{count:,} {things}", race.time_s("large"), "s", ("a tenth", race.time_s("small")),
               ratio_at_most=GROWTH_MAX)


def llvm_functions(count: int) -> str:
    shell(f"head -n {count} llvm >llvm-{count}")
    return f"-E llvm-{count} {CLANG}"


def rows(bench: Bench) -> Iterator[Row]:
    build_loop()
    build_program("threads")
    yield tenfold(bench, "calls", 40_000_000, lambda count: f"-E list ./loop {count} 1")
    yield tenfold(bench, "threads, alive at once", 2000, lambda count: f"./threads {count}")
    yield tenfold(bench, "processes", 3000, true_loop)
    yield tenfold(bench, "symbols", list_exports(LLVM, "llvm"), llvm_functions)
