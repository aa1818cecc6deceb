// Where the data comes from: the server of `cua view`, or the exported file itself.
/** @import {Found, Match, Model, Place, ProcessDetails, Range, Summary} from "cua/types.js" */
import { CALLS, firstIndex, MATCHES, SPANS, Tile } from "cua/tile.js";
import { matcher } from "cua/words.js";

/**
 * @typedef {Range & {step: number, threads: number[], q: string}} TileRequest
 * @typedef {Server | Embedded} Source
 */

/**
 * Orders places by start, thread and row.
 * @param {Place} a
 * @param {Place} b
 */
export function comparePlaces(a, b) {
    return a.start - b.start || a.thread - b.thread || a.row - b.row;
}

/**
 * The match that comes first after `place`, or `back` the last before it.
 * @param {Match[]} matches
 * @param {Place} place
 * @param {boolean} back
 */
export function nextMatch(matches, place, back) {
    const sign = back ? -1 : 1;
    const beyond = matches.filter((match) => sign * comparePlaces(match, place) > 0);
    return beyond.sort((a, b) => sign * comparePlaces(a, b))[0] ?? null;
}

/**
 * @param {string} name
 * @param {Record<string, unknown>} parameters
 */
async function ask(name, parameters = {}) {
    const query = Object.entries(parameters).map(([key, value]) => [key, String(value)]);
    const response = await fetch(`${name}?${new URLSearchParams(query)}`).catch(() => {
        throw new Error("cua view has stopped. Start it again, and open the address it prints.");
    });
    if (!response.ok) throw new Error(await response.text());
    return response;
}

class Server {
    served = true;

    /** @param {Model} model */
    constructor(model) {
        this.model = model;
    }

    /**
     * @param {number} run
     * @param {Range | null} range
     * @param {number} only a bit mask of categories, or 0
     * @returns {Promise<Summary>}
     */
    async summary(run, range = null, only = 0) {
        return (await ask("summary", { run, ...range, only })).json();
    }

    /**
     * @param {number} run
     * @param {TileRequest} request
     */
    async tile(run, request) {
        const bytes = await (await ask("tile", { run, ...request })).arrayBuffer();
        return new Tile(new Uint8Array(bytes), this.model.runs[run].categories.length);
    }

    /**
     * @param {number} run
     * @param {string} q
     * @param {Place} place
     * @param {boolean} back
     * @returns {Promise<Found>}
     */
    async find(run, q, { start, thread, row }, back) {
        return (await ask("find", { run, q, start, thread, row, back: Number(back) })).json();
    }

    /**
     * @param {number} run
     * @param {number} id
     * @returns {Promise<ProcessDetails>}
     */
    async process(run, id) {
        return (await ask("process", { run, id })).json();
    }
}

/** One tile holds everything, and one summary is all there is. */
class Embedded {
    served = false;
    query = "";

    /**
     * @param {{model: Model, summary: Summary, processes: Record<number, ProcessDetails>,
     *   folded: boolean}} data
     * @param {Uint8Array} bytes
     */
    constructor(data, bytes) {
        this.data = data;
        this.model = data.model;
        this.whole = new Tile(bytes, data.model.runs[0].categories.length);
        this.searchable = [...this.whole.tracks.values()].filter(
            ({ thread, kind }) => thread && (kind === SPANS || kind === CALLS),
        );
    }

    /** @type {Server["summary"]} */
    async summary() {
        return this.data.summary;
    }

    /** @type {Server["tile"]} */
    async tile(_run, { q }) {
        this.search(q);
        return this.whole;
    }

    /** @param {string} query */
    search(query) {
        if (!query || query === this.query) return;
        this.query = query;
        const matches = matcher(query);
        const wanted = new Set();
        for (const [id, label] of Object.entries(this.whole.labels)) {
            const { name, symbol, call, target, site, library } = label;
            if ((name ? [name, symbol] : [call, target, site, library]).some(matches))
                wanted.add(Number(id));
        }
        for (const { thread, row, read } of this.searchable)
            this.whole.set(thread, MATCHES, row, () => read().filter((label) => wanted.has(label)));
    }

    /** @type {Server["find"]} */
    async find(_run, query, place, back) {
        this.search(query);
        const matches = matcher(query);
        const processes = this.model.runs[0].processes
            .filter(([id, , , , command]) =>
                [command, this.data.processes[id].argv.join(" ")].some(matches),
            )
            .map(([id]) => id);
        /** @type {Found} */
        const found = { count: 0, atLeast: this.data.folded, longest: null, next: null, processes };
        const neighbours = [];
        let longest = -1;
        for (const { thread, row } of this.searchable) {
            const bars = this.whole.bars(thread, MATCHES, row);
            /** @param {number} i */
            const at = (i) => ({ thread, row, start: bars.start[i], end: bars.end[i] });
            for (let i = 0; i < bars.length; i++) {
                /* A folded bar is known to hold only the match that labels it. */
                found.count++;
                if (bars.count[i] === 1 && bars.busy[i] > longest)
                    [longest, found.longest] = [bars.busy[i], at(i)];
            }
            const here = firstIndex(bars.length, (i) => bars.start[i] >= place.start);
            for (let i = Math.max(here - 1, 0); i < Math.min(here + 2, bars.length); i++)
                neighbours.push(at(i));
        }
        return { ...found, next: nextMatch(neighbours, place, back) };
    }

    /** @type {Server["process"]} */
    async process(_run, id) {
        return this.data.processes[id];
    }
}

/** @returns {Promise<Source>} */
export async function openSource() {
    const data = document.getElementById("data")?.textContent;
    if (!data) return new Server(await (await ask("model")).json());
    const text = atob(document.getElementById("tile")?.textContent ?? "");
    const bytes = new Uint8Array(text.length);
    for (let i = 0; i < text.length; i++) bytes[i] = text.charCodeAt(i);
    return new Embedded(JSON.parse(data), bytes);
}
