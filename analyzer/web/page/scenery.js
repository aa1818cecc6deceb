// What each strip of the timeline holds: how to draw it, and which thing lies at a point of it.
/** @import {Look, Painter} from "cua/painter.js" */
/** @import {Palette} from "cua/palette.js" */
/** @import {Row, Strip} from "cua/rows.js" */
/** @import {Process, Run, Thread} from "cua/run.js" */
/** @import {Bars} from "cua/tile.js" */
/** @import {Label} from "cua/types.js" */
import { CALLS, FOLDED, MATCHES, NO_BARS, PATH, SPANS } from "cua/tile.js";
import { instant, PHASES } from "cua/words.js";

const DIMMED = 0.72;
const TICK_SPACING_PX = 110;

/**
 * A thing on the timeline.
 * @typedef {object} Item
 * @property {"span" | "call" | "phase" | "process"} kind
 * @property {Run} run
 * @property {Process} [process]
 * @property {Thread} [thread]
 * @property {number} start
 * @property {number} end
 * @property {number} busy
 * @property {number} count
 * @property {number} flags
 * @property {number} label
 * @property {Record<number, Label>} labels
 * @property {number[]} parts of a span, by category
 * @property {string} key of the row in which it was found
 * @property {Strip} strip
 */

/**
 * Thread 0 is the critical path, whose rows have no thread.
 * @param {Row} row
 * @param {number} kind
 * @param {number} [index]
 */
function barsOf({ run, thread, process }, kind, index = 0) {
    return (
        (process && !thread ? undefined : run.tile?.bars(thread?.id ?? 0, kind, index)) ?? NO_BARS
    );
}

/**
 * @param {Row} row
 * @param {Strip} strip
 */
export function stripBars(row, strip) {
    if (strip.kind === "phases") return row.process?.phases() ?? NO_BARS;
    if (strip.kind === "shelf") return row.process?.shelves()[strip.index] ?? NO_BARS;
    if (strip.kind === "calls") return barsOf(row, CALLS, 1 + strip.index);
    return barsOf(row, strip.kind === "path" ? PATH : SPANS);
}

/**
 * How many calls are open around a wait; 0 for a span that is no wait.
 * @param {Row} row
 * @param {Bars} spans
 * @param {number} index
 */
function depthOfWait(row, spans, index) {
    if (spans.flags[index] & FOLDED || !row.run.tile?.labels[spans.label[index]].call) return 0;
    /* The middle, as a sampled wait's ends are not exact. */
    const middle = (spans.start[index] + spans.end[index]) / 2;
    let depth = 0;
    while (barsOf(row, CALLS, 1 + depth).nearest(middle, 0) >= 0) depth++;
    return depth;
}

/**
 * @param {Row} row
 * @param {Strip} strip
 * @param {Bars} bars
 * @param {number} i
 * @returns {Item}
 */
export function makeItem(row, strip, bars, i) {
    const { run, key } = row;
    const [start, end, busy, label] = [bars.start[i], bars.end[i], bars.busy[i], bars.label[i]];
    const labels = run.tile?.labels ?? {};
    const parts = [...bars.parts.subarray(i * bars.categories, (i + 1) * bars.categories)];
    const figures = { start, end, busy, count: bars.count[i], flags: bars.flags[i], parts };
    const item = { run, key, strip, label, labels, ...figures };
    if (strip.kind === "shelf")
        return { ...item, kind: "process", process: run.processes.get(label) };
    if (strip.kind === "phases") return { ...item, kind: "phase", process: row.process };
    const thread = row.thread ?? run.threads.get(labels[label].thread ?? 0);
    return { ...item, kind: bars.categories ? "span" : "call", thread, process: thread?.process };
}

/**
 * The process of a row, as a thing.
 * @param {Row} row
 * @returns {Item | undefined}
 */
export function processItem({ run, key, process, thread, strips }) {
    const life = thread === process?.threads[0] ? process : thread;
    const strip = strips.find(({ kind }) => kind === "spans") ?? strips[0];
    if (!life) return undefined;
    const figures = { start: life.start, end: life.end, busy: life.end - life.start, count: 1 };
    const nothing = { flags: 0, label: 0, labels: {}, parts: [] };
    return { kind: "process", run, key, strip, process, thread, ...figures, ...nothing };
}

/**
 * @param {Row} row
 * @param {Strip} strip
 * @param {number} time
 * @param {number} reach
 * @returns {Item | undefined}
 */
export function itemAt(row, strip, time, reach) {
    if (strip.kind === "path") return undefined;
    const bars = stripBars(row, strip);
    const index = bars.nearest(time, reach);
    if (index >= 0 && strip.kind === "spans" && !row.run.document.has_waits)
        return processItem(row);
    if (index >= 0) return makeItem(row, strip, bars, index);
    if (strip.kind !== "calls" || !strip.index) return undefined;
    const spans = barsOf(row, SPANS);
    const wait = spans.nearest(time, reach);
    const inside = wait >= 0 && depthOfWait(row, spans, wait) === strip.index;
    return inside ? makeItem(row, strip, spans, wait) : undefined;
}

/**
 * Remembers what `make` gave for each label.
 * @param {(label: number) => Look} make
 * @returns {(label: number) => Look}
 */
function cached(make) {
    /** @type {Map<number, Look>} */
    const looks = new Map();
    return (label) =>
        looks.get(label) ?? /** @type {Look} */ (looks.set(label, make(label)).get(label));
}

/** Draws the rows of one run, for one frame. */
export class Scenery {
    /**
     * @param {Painter} painter
     * @param {Palette} palette
     * @param {Run} run
     * @param {string} query
     */
    constructor(painter, palette, run, query) {
        this.painter = painter;
        this.palette = palette;
        this.searching = query !== "";
        const labels = run.tile?.labels ?? {};
        this.spanLook = cached((id) => {
            const { category = "", call, target, library, thread = 0, peer = 0 } = labels[id];
            const owner = run.threads.get(thread)?.process.name;
            const words = [
                owner,
                category,
                run.processes.get(peer)?.name ?? target ?? library ?? call,
            ];
            const paint = palette.categories[run.document.categories.indexOf(category)];
            return { paint, text: [...new Set(words)].filter(Boolean).join(" · ") };
        });
        this.callLook = cached((id) => {
            const { name = "" } = labels[id];
            return { paint: palette.ofCall(name), text: name };
        });
        this.matchLook = cached((id) => {
            const { text } = labels[id].category ? this.spanLook(id) : this.callLook(id);
            return { paint: palette.match, text };
        });
        this.processLook = cached((id) => {
            const { category, command } = /** @type {Process} */ (run.processes.get(id));
            const own = run.document.has_waits ? palette.categories[category] : palette.phases[1];
            const found = run.found.has(id) ? palette.match : palette.faint;
            return { paint: this.searching ? found : own, text: command };
        });
    }

    /**
     * @param {Row} row
     * @param {number} top of the row on the canvas
     * @param {number} bottom of the canvas
     */
    drawRow(row, top, bottom) {
        for (const strip of row.strips) {
            const y = top + strip.top;
            if (y + strip.height > 0 && y < bottom) this.drawStrip(row, strip, y);
        }
        if (row.kind === "calls" && row.open) this.drawWaitsInCalls(row, top);
        if (!this.searching || !row.thread) return;
        for (const strip of row.strips) {
            if (strip.kind !== "spans" && strip.kind !== "calls") continue;
            const bars = barsOf(row, MATCHES, strip.kind === "calls" ? 1 + strip.index : 0);
            if (strip.kind === "calls" || !row.run.found.has(row.process?.id))
                this.veil(top + strip.top, strip.height);
            this.painter.bars(bars, top + strip.top, strip.height, this.matchLook, 1);
        }
    }

    /**
     * @param {number} top
     * @param {number} height
     */
    veil(top, height) {
        const { painter } = this;
        painter.context.globalAlpha = DIMMED;
        painter.box(this.palette.surface, painter.from, painter.to, top, height);
        painter.context.globalAlpha = 1;
    }

    /**
     * @param {Row} row
     * @param {Strip} strip
     * @param {number} top
     */
    drawStrip(row, strip, top) {
        const { painter, palette } = this;
        const { kind, height } = strip;
        const bars = stripBars(row, strip);
        if (kind === "phases") {
            painter.bars(bars, top, height, (id) => ({
                paint: palette.phases[id],
                text: PHASES[id],
            }));
        } else if (kind === "shelf") {
            painter.bars(bars, top, height, this.processLook, 0.6);
        } else if (kind === "calls") {
            painter.bars(bars, top, height, this.callLook);
        } else if (!row.run.document.has_waits) {
            const look = { paint: palette.phases[1], text: row.thread?.name || "" };
            if (kind === "spans") painter.bars(bars, top, height, () => look);
        } else if (kind === "path") {
            const look = { paint: { fill: palette.ink, ink: "" }, text: "" };
            painter.bars(bars, top, height - palette.scale, () => look);
        } else {
            painter.spans(bars, top, height, palette.categories, this.spanLook);
        }
    }

    /**
     * Each wait hangs below the innermost call that it lay in.
     * @param {Row} row
     * @param {number} top
     */
    drawWaitsInCalls(row, top) {
        const { painter } = this;
        const spans = barsOf(row, SPANS);
        /** @param {number} index */
        const draw = (index) => {
            const strip = row.strips[depthOfWait(row, spans, index)];
            if (!strip?.index) return;
            const { paint, text } = this.spanLook(spans.label[index]);
            const [x, y] = [painter.x(spans.start[index]), top + strip.top];
            const width = painter.x(spans.end[index]) - x;
            painter.box(paint.fill, spans.start[index], spans.end[index], y, strip.height - 1);
            painter.text(text, paint.ink, x, painter.y(y), width, painter.y(strip.height - 1));
        };
        let drawn = -1;
        painter.sweep(spans, draw, (index, column) => {
            if (column > drawn) draw(index);
            drawn = column;
        });
    }
}

/**
 * Round instants, a comfortable distance apart.
 * @param {Painter} painter
 */
export function ticks({ from, to, pixelsPerNs, unit }) {
    const least = Math.max(1, (TICK_SPACING_PX * unit) / pixelsPerNs);
    const power = 10 ** Math.floor(Math.log10(least));
    const step = power * ([1, 2, 5].find((factor) => factor * power >= least) ?? 10);
    const first = Math.ceil(from / step);
    return Array.from({ length: Math.floor(to / step) - first + 1 }, (_, i) => {
        const time = (first + i) * step;
        return { time, text: time ? instant(time, step, to) : "0" };
    });
}
