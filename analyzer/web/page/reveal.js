// Takes the timeline to a thing: opens its row, scrolls and zooms to it, and picks it.
/** @import {Process, Run} from "cua/run.js" */
/** @import {Timeline} from "cua/timeline.js" */
/** @import {Match} from "cua/types.js" */
import { itemAt, makeItem, processItem, stripBars } from "cua/scenery.js";
import { firstIndex } from "cua/tile.js";

/** The row of a match that is a call of unknown depth. */
export const ANY_CALL = -1;

/**
 * @param {Timeline} timeline
 * @param {Run} run
 * @param {Process} process
 */
export function revealProcess(timeline, run, process) {
    const row = process.threads[0] && timeline.uncover(run, process.threads[0], false);
    timeline.store.frame(process.start, process.end);
    if (!row) return;
    timeline.scrollTo(row.top, row.height);
    timeline.pick(processItem(row));
}

/**
 * @param {Timeline} timeline
 * @param {Run} run
 * @param {Match} match
 */
export async function reveal(timeline, run, match) {
    const thread = run.threads.get(match.thread);
    const row = thread && timeline.uncover(run, thread, match.row !== 0);
    timeline.store.frame(match.start, match.end);
    if (!row) return;
    const strips = row.strips.filter(({ kind, index }) =>
        match.row ? match.row === ANY_CALL || match.row === 1 + index : kind === "spans",
    );
    if (!strips.length) return;
    timeline.scrollTo(row.top + strips[0].top, strips[0].height);
    await timeline.settled();
    if (!match.row) return timeline.pick(itemAt(row, strips[0], (match.start + match.end) / 2, 0));

    for (const strip of strips) {
        const bars = stripBars(row, strip);
        const index = firstIndex(bars.length, (i) => bars.start[i] >= match.start);
        if (bars.start[index] !== match.start) continue;
        /* A call is longer on the timeline than its net duration. */
        timeline.store.frame(bars.start[index], bars.end[index]);
        timeline.scrollTo(row.top + strip.top, strip.height);
        return timeline.pick(makeItem(row, strip, bars, index));
    }
}
