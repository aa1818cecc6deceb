// A recording's tree of processes and threads.
/** @import {ProcessRow, RunDocument} from "cua/types.js" */
/** @import {Tile} from "cua/tile.js" */
import { Bars } from "cua/tile.js";

const MAX_SHELVES = 20;

/**
 * @typedef {object} Thread
 * @property {number} id
 * @property {number} tid
 * @property {string} name
 * @property {number} start
 * @property {number} end
 * @property {number} depth how many rows its calls take
 * @property {boolean} critical whether it is ever on the critical path
 * @property {Process} process
 */

export class Process {
    /**
     * @param {ProcessRow} row
     * @param {Process | undefined} parent
     */
    constructor([id, , pid, name, command, start, end, category, phases, threads], parent) {
        this.id = id;
        this.parent = parent;
        this.pid = pid;
        this.name = name;
        this.command = command || name;
        this.start = start;
        this.end = end;
        /** The one that took most of its main thread's time. */
        this.category = category;
        this.phaseStarts = phases;
        /** @type {Thread[]} */
        this.threads = threads.map(([id, tid, name, start, end, depth, critical]) => {
            return { id, tid, name, start, end, depth, critical, process: this };
        });
        /** @type {Process[]} */
        this.children = [];
        this.descendants = 0;
        /** @type {Bars[] | undefined} */
        this.packed = undefined;
    }

    /** Its phases as bars, labelled by their kind. */
    phases() {
        const marks = this.phaseStarts;
        const bars = new Bars(marks.length / 2);
        for (let i = 0; i < bars.length; i++)
            setBar(bars, i, marks[2 * i + 1], marks[2 * i + 3] ?? this.end, marks[2 * i]);
        return bars;
    }

    /**
     * Its descendants on a few shelves, each below its parent, labelled by their ids. This is what
     * a collapsed process shows. One that finds no free shelf shows only when it is expanded.
     */
    shelves() {
        if (this.packed) return this.packed;
        const family = [...this.children];
        for (const member of family) for (const child of member.children) family.push(child);
        family.sort((a, b) => a.start - b.start);

        /** @type {Process[][]} */
        const shelves = [];
        /** @type {Map<Process | undefined, number>} */
        const places = new Map();
        for (const member of family) {
            /** @param {number} index */
            const taken = (index) => (shelves[index]?.at(-1)?.end ?? 0) > member.start;
            let index = (places.get(member.parent) ?? -1) + 1;
            while (taken(index)) index++;
            if (index >= MAX_SHELVES) for (index = 0; taken(index);) index++;
            if (index >= MAX_SHELVES) continue;
            (shelves[index] ??= []).push(member);
            places.set(member, index);
        }
        this.packed = shelves.map((shelf) => {
            const bars = new Bars(shelf.length);
            shelf.forEach(({ start, end, id }, i) => setBar(bars, i, start, end, id));
            return bars;
        });
        return this.packed;
    }
}

/**
 * @param {Bars} bars
 * @param {number} index
 * @param {number} start
 * @param {number} end
 * @param {number} label
 */
function setBar(bars, index, start, end, label) {
    bars.start[index] = start;
    bars.end[index] = end;
    bars.busy[index] = end - start;
    bars.count[index] = 1;
    bars.label[index] = label;
}

export class Run {
    /**
     * @param {RunDocument} document
     * @param {number} index 1 for a baseline
     */
    constructor(document, index) {
        this.document = document;
        this.index = index;
        this.title = index ? "Baseline" : "New";
        /** @type {Map<number, Process>} */
        this.processes = new Map();
        /** @type {Map<number, Thread>} */
        this.threads = new Map();
        /** @type {Process[]} */
        this.roots = [];
        /** @type {Tile | undefined} the latest, which may be for another view */
        this.tile = undefined;
        /** @type {Set<number | undefined>} the processes whose command the search matches */
        this.found = new Set();

        for (const row of document.processes) {
            const process = new Process(row, this.processes.get(row[1]));
            this.processes.set(process.id, process);
            for (const thread of process.threads) this.threads.set(thread.id, thread);
            (process.parent?.children ?? this.roots).push(process);
        }
        for (const process of [...this.processes.values()].reverse()) {
            process.children.sort((a, b) => a.start - b.start);
            if (process.parent) process.parent.descendants += 1 + process.descendants;
        }
    }
}
