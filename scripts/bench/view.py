"""`cua view` in headless Chromium at 1920 by 1080, as tests/web/bench.js times it."""

import json
from collections.abc import Iterator

from .harness import ROOT, Bench, quoted, shell
from .table import Row


def rows(bench: Bench) -> Iterator[Row]:
    for things, count in (("calls", 20_000_000), ("processes", 10_000)):
        shell(f"{quoted(bench.build / 'tests/make_trace')} {things} {count} trace")
        figures = json.loads(shell(f"node {quoted(ROOT / 'tests/web/bench.js')} trace"))
        work = f"{count:,} {things}"
        yield Row(f"{work}: the first picture", figures["first_picture_ms"], "ms", at_most=2000)
        yield Row(f"{work}: a redraw, median", figures["redraw_median_ms"], "ms", at_most=50)
        yield Row(f"{work}: a redraw, 95th percentile", figures["redraw_p95_ms"], "ms", at_most=50)
