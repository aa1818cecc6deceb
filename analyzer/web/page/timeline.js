// The timeline: one canvas with the ruler and the critical path on top, and the rows below them.
//
// A change of view is drawn when its tile has come, and until then the timeline is aria-busy. Only
// if that takes noticeably long is the old tile drawn, stretched, in the meantime.
/** @import {Row} from "cua/rows.js" */
/** @import {Run, Thread} from "cua/run.js" */
/** @import {Item} from "cua/scenery.js" */
/** @import {Source, TileRequest} from "cua/source.js" */
/** @import {Store} from "cua/state.js" */
import { byId, complain } from "cua/dom.js";
import { Painter } from "cua/painter.js";
import { Palette } from "cua/palette.js";
import { Layout, openAtFirst, rowKey, SIZES } from "cua/rows.js";
import { itemAt, Scenery, ticks } from "cua/scenery.js";
import { toggle } from "cua/state.js";
import { firstIndex } from "cua/tile.js";
import { duration } from "cua/words.js";

const RULER_HEIGHT = 26;
const PATH_HEIGHT = 24;
/** How wide a folded bar is, and how near the pointer must come to a bar. */
const STEP_PX = 2;
const PATIENCE_MS = 30;

/** Sends an event when its "style" (palette or size), "layout", "pick" or search "mark" changes. */
export class Timeline extends EventTarget {
    /**
     * @param {Source} source
     * @param {Run[]} runs from top to bottom
     * @param {Store} store
     */
    constructor(source, runs, store) {
        super();
        this.source = source;
        this.runs = runs;
        this.store = store;
        this.element = byId("timeline");
        this.scroller = byId("tree");
        this.canvas = /** @type {HTMLCanvasElement} */ (byId("lanes"));
        this.painter = new Painter(this.canvas);
        this.palette = new Palette([], []);
        this.openAtFirst = openAtFirst(runs);
        this.layout = new Layout([], () => false, 1);
        /** @type {Row[]} the critical paths, which do not scroll */
        this.pinned = [];
        this.rulerHeight = 0;
        this.headHeight = 0;
        /** @type {Item | undefined} */
        this.picked = undefined;
        /** @type {Map<Run, TileRequest>} what each run's tile was asked for with */
        this.held = new Map();
        this.loading = false;
        this.frame = 0;
        this.patience = 0;
        /** @type {(() => void)[]} */
        this.waiting = [];
    }

    start() {
        this.store.watch(["toggled"], () => this.arrange());
        this.store.watch(["hidden"], () => this.restyle());
        this.store.watch(["view", "query", "scroll"], () => this.refresh());
        this.store.watch(["selection"], () => this.redraw());
        new ResizeObserver(() => this.restyle()).observe(this.canvas);
    }

    restyle() {
        const { scale } = this.palette;
        this.palette = new Palette(this.runs[0].document.categories, this.store.state.hidden);
        if (this.palette.scale !== scale || !this.layout.rows.length) this.arrange();
        this.dispatchEvent(new Event("style"));
        this.refresh();
    }

    /** @param {string} key */
    isOpen(key) {
        return this.openAtFirst.has(key) !== this.store.state.toggled.includes(key);
    }

    /** @param {string[]} keys of rows to open, if they are not */
    open(keys) {
        const closed = keys.filter((key) => !this.isOpen(key));
        this.store.set({ toggled: closed.reduce(toggle, this.store.state.toggled) });
    }

    arrange() {
        const { scale } = this.palette;
        this.layout = new Layout(this.runs, (key) => this.isOpen(key), scale);
        this.headHeight = this.rulerHeight = Math.round(RULER_HEIGHT * scale);
        const height = Math.round(PATH_HEIGHT * scale);
        const inset = Math.round(SIZES.path * scale);
        const withWaits = this.runs.filter((run) => run.document.has_waits);
        this.pinned = withWaits.map((run) => {
            /** @type {Row["strips"]} */
            const strips = [{ kind: "spans", index: 0, top: inset / 2, height: height - inset }];
            const top = (this.headHeight += height) - height;
            return { key: `path${run.index}`, kind: "run", run, level: 0, top, height, strips };
        });
        this.dispatchEvent(new Event("layout"));
        this.refresh();
    }

    /**
     * The rows that are in sight, or nearly.
     * @param {number} [margin]
     */
    visibleRows(margin = 0) {
        const { rows } = this.layout;
        const top = this.store.state.scroll - margin;
        const bottom = top + this.scroller.clientHeight + 2 * margin;
        return rows.slice(
            firstIndex(rows.length, (i) => rows[i].top + rows[i].height > top),
            firstIndex(rows.length, (i) => rows[i].top >= bottom),
        );
    }

    /** @param {Row} row */
    topOf(row) {
        return this.pinned.includes(row)
            ? row.top
            : this.headHeight + row.top - this.store.state.scroll;
    }

    /** @param {number} x on the canvas */
    timeAt(x) {
        const { from, to } = this.store.state.view;
        return from + (x / this.canvas.clientWidth) * (to - from);
    }

    /**
     * @param {number} x
     * @param {number} y
     */
    itemAt(x, y) {
        const reach = this.timeAt(STEP_PX * this.palette.scale) - this.timeAt(0);
        for (const row of y < this.headHeight ? this.pinned : this.visibleRows()) {
            const within = y - this.topOf(row);
            const strip = row.strips.find(
                ({ top, height }) => within >= top && within < top + height,
            );
            if (strip) return itemAt(row, strip, this.timeAt(x), reach);
        }
        return undefined;
    }

    /**
     * @param {Run} run
     * @param {number[]} ids of the processes that the search matches
     */
    markProcesses(run, ids) {
        run.found = new Set(ids);
        this.dispatchEvent(new Event("mark"));
        this.redraw();
    }

    /** @param {Item | undefined} item */
    pick(item) {
        this.picked = item;
        this.dispatchEvent(new Event("pick"));
        this.redraw();
    }

    /**
     * Opens what hides a thread, and returns its row.
     * @param {Run} run
     * @param {Thread} thread
     * @param {boolean} calls whether the row of its calls is wanted
     */
    uncover(run, thread, calls) {
        const keys = [rowKey(run, "run", 0), ...(calls ? [rowKey(run, "calls", thread.id)] : [])];
        const inside = calls || thread !== thread.process.threads[0];
        for (let up = inside ? thread.process : thread.process.parent; up; up = up.parent)
            keys.push(rowKey(run, "process", up.id));
        this.open(keys);
        return this.layout.rows.find(
            (row) => row.thread === thread && (row.kind === "calls") === calls,
        );
    }

    /**
     * Scrolls no more than it takes to show a part of the rows.
     * @param {number} top
     * @param {number} height
     */
    scrollTo(top, height) {
        const room = this.scroller.clientHeight;
        const margin = Math.min(room / 4, Math.max(0, room - height) / 2);
        const least = top + Math.min(height, room) + margin - room;
        const scroll = Math.min(Math.max(this.store.state.scroll, least), top - margin);
        this.scroll(scroll);
    }

    /** @param {number} scroll */
    scroll(scroll) {
        const most = this.layout.height - this.scroller.clientHeight;
        this.store.set({ scroll: Math.max(0, Math.round(Math.min(scroll, most))) });
    }

    /**
     * What to ask for, or nothing if the tile at hand will do.
     * @param {Run} run
     * @returns {TileRequest | undefined}
     */
    need(run) {
        const { view, query: q } = this.store.state;
        const width = view.to - view.from;
        const ideal = (width * STEP_PX * this.palette.scale) / Math.max(this.canvas.clientWidth, 1);
        const step = 2 ** Math.max(0, Math.round(Math.log2(ideal)));
        /** @param {number} margin */
        const threadsWithin = (margin) =>
            this.visibleRows(margin).flatMap((row) => (row.run === run && row.thread?.id) || []);
        const held = this.held.get(run);
        const covers = held && held.from <= view.from && held.to >= view.to && held.step === step;
        if (covers && held.q === q && threadsWithin(0).every((id) => held.threads.includes(id)))
            return undefined;
        const margin = Math.ceil(width / 8);
        const threads = [0, ...new Set(threadsWithin(this.scroller.clientHeight / 4))];
        return { from: Math.max(0, view.from - margin), to: view.to + margin, step, threads, q };
    }

    /** One request is out at a time, so a fast wheel asks only for where it has got to. */
    async load() {
        this.loading = true;
        for (let run; (run = this.runs.find((run) => this.need(run)));) {
            const request = /** @type {TileRequest} */ (this.need(run));
            run.tile = await this.source.tile(run.index, request);
            this.held.set(run, request);
            this.redraw();
        }
    }

    refresh() {
        this.element.ariaBusy = "true";
        if (!this.runs.some((run) => this.need(run))) return this.redraw();
        this.patience ||= setTimeout(() => this.redraw(), PATIENCE_MS);
        if (this.loading) return;
        this.load()
            .catch(complain)
            .finally(() => (this.loading = false));
    }

    redraw() {
        clearTimeout(this.patience);
        this.patience = 0;
        this.frame ||= requestAnimationFrame(() => {
            this.frame = 0;
            this.draw();
            if (this.loading) return;
            this.element.ariaBusy = "false";
            for (const resolve of this.waiting.splice(0)) resolve();
        });
    }

    /** @returns {Promise<void>} when the view has been drawn in full detail */
    settled() {
        this.redraw();
        return new Promise((resolve) => this.waiting.push(resolve));
    }

    draw() {
        const { painter, palette } = this;
        const { view, query } = this.store.state;
        const bottom = this.canvas.clientHeight;
        painter.begin(palette, view);
        const marks = ticks(painter);
        for (const { time } of marks) painter.box(palette.grid, time, time, 0, bottom);
        const sceneries = new Map(
            this.runs.map((run) => [run, new Scenery(painter, palette, run, query)]),
        );
        for (const row of this.visibleRows()) {
            const top = this.topOf(row);
            if (row.kind === "run")
                painter.box(palette.raised, view.from, view.to, top, row.height);
            if (row.kind !== "calls") painter.box(palette.grid, view.from, view.to, top, 0);
            sceneries.get(row.run)?.drawRow(row, top, bottom);
        }
        this.drawPicked(this.visibleRows());

        painter.box(palette.raised, view.from, view.to, 0, this.headHeight);
        painter.box(palette.line, view.from, view.to, this.headHeight - 1, 1);
        const [tickTop, textHeight] = [this.rulerHeight / 4, painter.y(this.rulerHeight)];
        for (const { time, text } of marks) {
            painter.box(palette.line, time, time, tickTop, this.rulerHeight - tickTop);
            painter.text(text, palette.muted, painter.x(time), 0, Infinity, textHeight);
        }
        for (const row of this.pinned) sceneries.get(row.run)?.drawRow(row, row.top, bottom);
        this.drawPicked(this.pinned);
        this.drawSelection();
    }

    /** @param {Row[]} rows */
    drawPicked(rows) {
        const row = rows.find(({ key }) => key === this.picked?.key);
        if (!this.picked || !row) return;
        const { start, end, strip } = this.picked;
        if (strip.top < row.height)
            this.painter.outline(
                this.palette.ink,
                start,
                end,
                this.topOf(row) + strip.top,
                strip.height,
            );
    }

    drawSelection() {
        const { painter, palette } = this;
        const { selection } = this.store.state;
        if (!selection) return;
        const { from, to } = selection;
        const bottom = this.canvas.clientHeight;
        painter.context.globalAlpha = 0.13;
        painter.box(palette.accent, from, to, 0, bottom);
        painter.context.globalAlpha = 1;
        for (const edge of [from, to]) painter.box(palette.accent, edge, edge, 0, bottom);
        painter.box(palette.accent, from, to, 0, this.rulerHeight - 2);
        const [x, height] = [painter.x(from), painter.y(this.rulerHeight - 2)];
        painter.text(duration(to - from), palette.surface, x, 0, painter.x(to) - x, height);
    }
}
