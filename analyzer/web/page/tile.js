// Reads a tile: the bars of some threads, and their labels. See analyzer/web/tile.h and bar.h.
/** @import {Label} from "cua/types.js" */

export const SPANS = 0;
export const CALLS = 1;
export const PATH = 2;
export const MATCHES = 3;

export const FOLDED = 1;
export const UNFINISHED = 2;
const FLAG_VALUES = 4;

/** The bars of one row, in order and without overlap. */
export class Bars {
    /**
     * @param {number} length
     * @param {number} [categories] how many parts each bar has
     */
    constructor(length, categories = 0) {
        this.length = length;
        this.categories = categories;
        this.start = new Float64Array(length);
        this.end = new Float64Array(length);
        this.busy = new Float64Array(length);
        this.count = new Float64Array(length);
        this.label = new Uint32Array(length);
        this.flags = new Uint8Array(length);
        this.parts = new Float64Array(length * categories);
    }

    /**
     * The index of the first bar that ends at `time` or later, or the length.
     * @param {number} time
     */
    find(time) {
        return firstIndex(this.length, (index) => this.end[index] >= time);
    }

    /**
     * The index of the bar nearest to `time`, or -1 if none is within `reach`.
     * @param {number} time
     * @param {number} reach
     */
    nearest(time, reach) {
        const next = this.find(time);
        const ahead = next < this.length ? Math.max(0, this.start[next] - time) : Infinity;
        const behind = next > 0 ? time - this.end[next - 1] : Infinity;
        if (Math.min(ahead, behind) > reach) return -1;
        return ahead <= behind ? next : next - 1;
    }

    /**
     * Some of the bars, without their parts.
     * @param {(label: number) => boolean} wanted
     */
    filter(wanted) {
        const kept = [];
        for (let i = 0; i < this.length; i++) if (wanted(this.label[i])) kept.push(i);
        const bars = new Bars(kept.length);
        for (const key of /** @type {const} */ (["start", "end", "busy", "count", "label"]))
            kept.forEach((from, to) => (bars[key][to] = this[key][from]));
        return bars;
    }
}

/**
 * Bisects for the first index at which `holds`, which stays true from there; else `length`.
 * @param {number} length
 * @param {(index: number) => boolean} holds
 */
export function firstIndex(length, holds) {
    let low = 0;
    for (let high = length; low < high;) {
        const middle = (low + high) >>> 1;
        if (holds(middle)) high = middle;
        else low = middle + 1;
    }
    return low;
}

class Reader {
    /**
     * @param {Uint8Array} bytes
     * @param {number} offset
     */
    constructor(bytes, offset) {
        this.bytes = bytes;
        this.offset = offset;
    }

    /** Multiplies, as shifts would stop at 32 bits. */
    number() {
        let byte = this.bytes[this.offset++];
        let number = byte & 0x7f;
        for (let scale = 128; byte >= 0x80; scale *= 128) {
            byte = this.bytes[this.offset++];
            number += (byte & 0x7f) * scale;
        }
        return number;
    }

    /** @param {Bars} bars */
    fill(bars) {
        for (let i = 0, time = 0; i < bars.length; i++) {
            bars.start[i] = time + this.number();
            const length = this.number();
            bars.end[i] = time = bars.start[i] + length;
            const tag = this.number();
            bars.label[i] = tag / FLAG_VALUES;
            bars.flags[i] = tag % FLAG_VALUES;
            bars.busy[i] = length - this.number();
            bars.count[i] = bars.flags[i] & FOLDED ? this.number() : 1;
            let mask = bars.categories ? this.number() : 0;
            for (let part = i * bars.categories; mask; part++, mask >>= 1)
                if (mask & 1) bars.parts[part] = this.number();
        }
        return bars;
    }
}

/**
 * @typedef {object} Track
 * @property {number} thread
 * @property {number} kind
 * @property {number} row
 * @property {() => Bars} read
 */

export const NO_BARS = new Bars(0);

/** A track is decoded when it is first drawn, as an exported file holds many that never are. */
export class Tile {
    /**
     * @param {Uint8Array} bytes
     * @param {number} categories
     */
    constructor(bytes, categories) {
        /** @type {Map<string, Track>} */
        this.tracks = new Map();
        const reader = new Reader(bytes, 0);
        const size = reader.number();
        const text = new TextDecoder().decode(bytes.subarray(reader.offset, reader.offset + size));
        /** @type {Record<number, Label>} */
        this.labels = JSON.parse(text);
        reader.offset += size;

        while (reader.offset < bytes.length) {
            const [thread, kind, row, length, size] = [0, 0, 0, 0, 0].map(() => reader.number());
            const own = new Reader(bytes, reader.offset);
            const parts = kind === SPANS ? categories : 0;
            this.set(thread, kind, row, () => own.fill(new Bars(length, parts)));
            reader.offset += size;
        }
    }

    /**
     * @param {number} thread
     * @param {number} kind
     * @param {number} row
     * @param {() => Bars} make
     */
    set(thread, kind, row, make) {
        /** @type {Bars | undefined} */
        let bars;
        const read = () => (bars ??= make());
        this.tracks.set(`${thread} ${kind} ${row}`, { thread, kind, row, read });
    }

    /**
     * @param {number} thread
     * @param {number} kind
     * @param {number} [row]
     */
    bars(thread, kind, row = 0) {
        return this.tracks.get(`${thread} ${kind} ${row}`)?.read() ?? NO_BARS;
    }
}
