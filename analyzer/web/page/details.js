// What there is to say about one thing: briefly for a tooltip, and in full for the details pane.
/** @import {Child} from "cua/dom.js" */
/** @import {Item} from "cua/scenery.js" */
/** @import {Api, Breakdown, Label, ProcessDetails} from "cua/types.js" */
import { make } from "cua/dom.js";
import { ranked, swatch } from "cua/palette.js";
import { histogram, octaveRange } from "cua/rankings.js";
import { FOLDED, UNFINISHED } from "cua/tile.js";
import * as words from "cua/words.js";

const { count, counted, duration } = words;

/** @typedef {[string, Child | 0]} Fact one without a value is left out */

/** @param {Fact[]} facts */
function makeFacts(facts) {
    const pairs = facts.flatMap(([name, value]) =>
        value ? [make("dt", "", name), make("dd", "", value)] : [],
    );
    return make("dl", "", ...pairs);
}

/**
 * @param {Breakdown} breakdown
 * @param {number} whole
 */
function makeParts(breakdown, whole) {
    const lines = ranked(breakdown).map(([category, ns]) => {
        const figures = make("span", "remark", ` ${duration(ns)} · ${words.percent(ns, whole)}`);
        return make("div", "", swatch(category), category, figures);
    });
    return lines.length > 0 && make("div", "", ...lines);
}

/**
 * @param {Item} item
 * @param {number[]} parts
 */
function makeItemParts({ run, busy }, parts) {
    const named = parts.map((ns, category) => [run.document.categories[category], ns]);
    return run.document.has_waits && makeParts(Object.fromEntries(named), busy);
}

/**
 * @param {Item} item
 * @param {Label} label
 * @returns {[Child[], Fact[]]}
 */
function describeSpan(item, { category = "", call, target, site, library, ...label }) {
    const peer = item.run.processes.get(label.peer ?? 0);
    const folded = item.flags & FOLDED;
    /** @type {Fact[]} */
    const facts = [
        [folded ? "Longest" : "Call", call && `${call}${label.timed_out ? ", timed out" : ""}`],
        ["Target", target],
        ["Library", library],
        [
            "Note",
            library && "constructors are timed; shares of mapping and relocation are estimates",
        ],
        ["Site", site],
        ["Peer", peer && `${peer.name} (${peer.pid})`],
        ["Made of", item.parts.filter(Boolean).length > 1 && makeItemParts(item, item.parts)],
        ["Source", label.sampled && "sampled, so its ends are approximate"],
    ];
    const title = folded
        ? [counted(item.count, "short span")]
        : [swatch(category), words.MEANINGS[category]];
    return [title, facts];
}

/**
 * @param {Item} item
 * @param {Label} label
 * @returns {[Child[], Fact[]]}
 */
function describeCall(item, label) {
    if (item.flags & FOLDED)
        return [[counted(item.count, "short call")], [["Longest", label.name]]];
    const removed = item.end - item.start - item.busy;
    /** @type {Fact[]} */
    const facts = [
        ["Outcome", item.flags & UNFINISHED && "did not return"],
        ["Probes", removed && `${duration(removed)}, not counted`],
        ["Library", label.library],
        ["Called from", words.codePlace(label)],
    ];
    return [[label.name], facts];
}

/**
 * @param {Item} item
 * @returns {[Child[], Fact[]]} a title, and facts
 */
function describe(item) {
    if (item.kind === "span") return describeSpan(item, item.labels[item.label]);
    if (item.kind === "call") return describeCall(item, item.labels[item.label]);
    if (item.kind === "process") return [[item.process?.command], []];
    const phase = words.PHASES[item.label];
    return [
        [`Phase: ${phase}`],
        [["Note", phase === "init" && "its end is a guess: the first sign of work"]],
    ];
}

/**
 * @param {Item} item
 * @param {Fact[]} [more]
 */
export function describeItem(item, more = []) {
    const { process, thread, start, end } = item;
    const [title, facts] = describe(item);
    const other = thread !== process?.threads[0] && thread;
    const all = makeFacts([
        ["Duration", make("b", "", duration(item.busy))],
        ["Start", words.instant(start, (end - start) / 100)],
        ...facts,
        ["Process", process && `${process.name} (${process.pid})`],
        ["Thread", other && `${other.name} (${other.tid})`],
        ...more,
    ]);
    return [make("h2", "", ...title), all];
}

/**
 * @param {Item} item
 * @param {ProcessDetails} details
 * @returns {Fact[]}
 */
function processFacts(item, { argv, argc, cwd, site, end, totals, parts }) {
    const missing = argc > argv.length ? ` … and ${count(argc - argv.length)} more` : "";
    /** @type {Fact} */
    const command = ["Arguments", argc && make("code", "", words.commandLine(argv), missing)];
    if (item.kind !== "process" || (item.thread && item.thread !== item.process?.threads[0]))
        return [command];
    const [user, system, read, written, faults, rss] = totals ?? [0, 0, 0, 0, 0, 0];
    return [
        command,
        ["Folder", cwd],
        ["Started from", site],
        ["Ended", end],
        ["Made of", makeItemParts(item, parts)],
        ["CPU", totals && `${duration(user)} user, ${duration(system)} system`],
        ["I/O", read + written && `${words.size(read)} read, ${words.size(written)} written`],
        ["Memory", rss && `${words.size(rss)} at most, ${counted(faults, "fault")}`],
    ];
}

/**
 * @param {Item} item
 * @param {ProcessDetails | undefined} process
 */
export function detailItem(item, process) {
    const label = item.kind === "span" || item.kind === "call" ? item.labels[item.label] : {};
    const frames = [];
    for (let frame = label.frame; frame; frame = item.labels[frame].frame)
        frames.push(make("li", "", words.codePlace(item.labels[frame]) || "?"));
    return describeItem(item, [
        ["Symbol", label.symbol && make("code", "", label.symbol)],
        ["Stack", frames.length && make("ol", "", ...frames)],
        ...(process ? processFacts(item, process) : []),
    ]);
}

/** @param {Api} api */
export function detailApi(api) {
    const [first, end] = octaveRange([api]);
    const [low, high] = [Math.max(0, first - 1), end + 1];
    const ends = [low, (low + high) / 2, high].map((octave) =>
        make("span", "", duration(2 ** octave)),
    );
    const chart = make("figure", "", histogram(api, [low, high]), make("figcaption", "", ...ends));
    const facts = makeFacts([
        [
            "Calls",
            `${count(api.calls)}${api.unfinished ? `, ${count(api.unfinished)} unfinished` : ""}`,
        ],
        ["Time", `${duration(api.total_ns)} total, ${duration(api.self_ns)} self`],
        [
            "Latency",
            `${duration(api.min_ns)} to ${duration(api.max_ns)}, median ${duration(api.p50_ns)}`,
        ],
        ["Waits", makeParts(api.waits, api.total_ns)],
        ["Probes", api.overhead_ns && `${duration(api.overhead_ns)}, not counted`],
        ["Library", api.library],
        ["Symbol", api.symbol !== api.name && make("code", "", api.symbol)],
    ]);
    return [make("h2", "", api.name), api.histogram.length > 0 && chart, facts];
}
