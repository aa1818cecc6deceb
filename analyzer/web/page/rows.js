// Lays the tree out as rows, and each row as strips of bars.
/** @import {Process, Run, Thread} from "cua/run.js" */

/** Heights in CSS pixels at the smallest font size. */
export const SIZES = { pad: 2, phases: 10, spans: 17, path: 4, calls: 16, shelf: 15, run: 26 };
/** How much is open at first. */
const FIRST_ROWS = 40;
const FIRST_CALL_CHARTS = 4;

/**
 * @typedef {object} Strip
 * @property {"phases" | "spans" | "path" | "calls" | "shelf"} kind
 * @property {number} index the depth of calls, or the number of a shelf
 * @property {number} top within its row
 * @property {number} height
 */

/**
 * @typedef {object} Row
 * @property {string} key
 * @property {"run" | "process" | "thread" | "calls"} kind
 * @property {Run} run
 * @property {Process} [process]
 * @property {Thread} [thread]
 * @property {number} level
 * @property {boolean} [open] absent if there is nothing to open
 * @property {number} top
 * @property {number} height
 * @property {Strip[]} strips
 */

/**
 * @param {Run} run
 * @param {Row["kind"]} kind
 * @param {number} id
 */
export function rowKey(run, kind, id) {
    return `${run.index ? "b" : ""}${kind[0]}${id}`;
}

/**
 * The keys of the rows that start out open: the upper levels of the tree, as far as they make a
 * screen or two, and the calls of the first threads.
 * @param {Run[]} runs
 */
export function openAtFirst(runs) {
    /** @type {Set<string>} */
    const open = new Set();
    for (const run of runs) {
        open.add(rowKey(run, "run", 0));
        let rows = FIRST_ROWS / runs.length;
        let charts = FIRST_CALL_CHARTS;
        for (let level = run.roots; level.length;) {
            rows -= level.reduce((sum, process) => sum + process.children.length, 0);
            const opened = level.filter((process) => rows >= 0 || !process.children.length);
            for (const process of opened) {
                if (process.parent && process.threads.length > FIRST_ROWS / 4) continue;
                open.add(rowKey(run, "process", process.id));
                for (const thread of process.threads)
                    if (thread.depth && charts-- > 0) open.add(rowKey(run, "calls", thread.id));
            }
            level = opened.flatMap((process) => process.children);
        }
    }
    return open;
}

export class Layout {
    /**
     * @param {Run[]} runs
     * @param {(key: string) => boolean} isOpen
     * @param {number} scale
     */
    constructor(runs, isOpen, scale) {
        this.isOpen = isOpen;
        this.scale = scale;
        /** @type {Row[]} */
        this.rows = [];
        this.height = 0;
        for (const run of runs) {
            if (runs.length > 1 && !this.addRun(run)) continue;
            /* No recursion: a chain of processes can be longer than the stack. */
            const level = runs.length - 1;
            const pending = run.roots.map((process) => ({ process, level })).reverse();
            for (let next; (next = pending.pop());) {
                if (!this.addProcess(run, next.process, next.level)) continue;
                for (const process of [...next.process.children].reverse())
                    pending.push({ process, level: next.level + 1 });
            }
        }
    }

    /**
     * @param {Pick<Row, "kind" | "run" | "level" | "process" | "thread">} fields
     * @param {number} id
     * @param {boolean} opens
     */
    addRow(fields, id, opens) {
        const key = rowKey(fields.run, fields.kind, id);
        const open = opens ? this.isOpen(key) : undefined;
        /** @type {Row} */
        const row = { ...fields, key, open, top: this.height, height: 0, strips: [] };
        this.rows.push(row);
        this.grow(row, SIZES.pad);
        return row;
    }

    /**
     * @param {Row} row
     * @param {number} size
     */
    grow(row, size) {
        const height = Math.round(size * this.scale);
        row.height += height;
        this.height += height;
        return height;
    }

    /**
     * @param {Row} row
     * @param {Strip["kind"]} kind
     * @param {number} [count]
     */
    addStrips(row, kind, count = 1) {
        for (let index = 0; index < count; index++)
            row.strips.push({ kind, index, top: row.height, height: this.grow(row, SIZES[kind]) });
    }

    /** @param {Run} run */
    addRun(run) {
        const row = this.addRow({ kind: "run", run, level: 0 }, 0, true);
        this.grow(row, SIZES.run - SIZES.pad);
        return row.open;
    }

    /**
     * The row of a process is the lane of its main thread.
     * @param {Run} run
     * @param {Process} process
     * @param {number} level
     */
    addProcess(run, process, level) {
        const [thread, ...others] = process.threads;
        const opens = Boolean(process.children.length || others.length || thread?.depth);
        const row = this.addRow(
            { kind: "process", run, process, thread, level },
            process.id,
            opens,
        );
        if (process.phaseStarts.length) this.addStrips(row, "phases");
        this.addStrips(row, "spans");
        this.addStrips(row, "path");
        if (!row.open) {
            this.addStrips(row, "shelf", process.children.length && process.shelves().length);
            if (process.children.length) this.grow(row, SIZES.pad);
            return false;
        }
        if (thread) this.addCalls(run, thread, level + 1);
        for (const thread of others) {
            const fields = { run, process, thread, level: level + 1 };
            const lane = this.addRow({ kind: "thread", ...fields }, thread.id, false);
            this.addStrips(lane, "spans");
            this.addStrips(lane, "path");
            this.addCalls(run, thread, level + 2);
        }
        return true;
    }

    /**
     * An open chart has a strip to spare, for the waits inside its deepest calls.
     * @param {Run} run
     * @param {Thread} thread
     * @param {number} level
     */
    addCalls(run, thread, level) {
        if (!thread.depth) return;
        const depth = thread.depth + Number(run.document.has_waits);
        const fields = { run, process: thread.process, thread, level };
        const row = this.addRow({ kind: "calls", ...fields }, thread.id, depth > 1);
        this.addStrips(row, "calls", row.open ? depth : 1);
        this.grow(row, SIZES.pad);
    }
}
