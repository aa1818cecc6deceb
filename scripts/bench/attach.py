"""The CPU time of `cua attach` while it samples a process of 100 threads."""

import subprocess
from collections.abc import Iterator

from .harness import Bench, Command, build_program, expect, measure, report_of
from .table import Row

THREADS = 100
SECONDS = 15


def sampling_cost(bench: Bench, work: str, period_ms: int) -> Row:
    with subprocess.Popen(["./threads", str(THREADS), str(period_ms)],
                          stdout=subprocess.PIPE) as service:
        try:
            assert service.stdout
            service.stdout.readline()
            sample = measure(Command(
                f"cua attach -q -o trace --duration {bench.rounds(SECONDS)}s {service.pid}"))
        finally:
            service.kill()
    expect("threads were seen", len(report_of("trace")["processes"][0]["threads"]), THREADS + 1)
    return Row(f"{work}: share of one core", sample.cpu_s / sample.wall_s * 100, "%", at_most=1)


def rows(bench: Bench) -> Iterator[Row]:
    build_program("threads")
    yield sampling_cost(bench, "100 idle threads", 60_000)
    yield sampling_cost(bench, "100 threads that each wake every 20 ms", 20)
