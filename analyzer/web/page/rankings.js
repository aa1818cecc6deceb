// The columns of each ranking.
/** @import {Column} from "cua/table.js" */
/** @import {Api, Command, Hotspot, SlowCall, Summary} from "cua/types.js" */
import { make } from "cua/dom.js";
import { ranked, stackedBar, swatch } from "cua/palette.js";
import { count, counted, duration, instant, percent } from "cua/words.js";

/**
 * @template Entry
 * @param {string} title
 * @param {(entry: Entry) => number} value
 * @param {(value: number) => string} [format]
 * @returns {Column<Entry>}
 */
export function figure(title, value, format = duration) {
    return { title, kind: "figure", value, show: (entry) => format(value(entry)) };
}

/**
 * @param {Summary} summary
 * @returns {Column<Hotspot>[]}
 */
export function hotspotColumns({ wall_ns }) {
    return [
        figure("Total", (spot) => spot.total_ns),
        {
            title: "Share",
            kind: "graphic",
            value: (spot) => spot.total_ns,
            show: ({ category, total_ns }) => [
                make("span", "share", percent(total_ns, wall_ns)),
                stackedBar({ [category]: total_ns }, wall_ns),
            ],
        },
        {
            title: "Category",
            kind: "text",
            value: (spot) => spot.category,
            show: (spot) => [swatch(spot.category), spot.category],
        },
        {
            title: "Target",
            kind: "wide",
            value: (spot) => spot.target,
            show: (spot) => [
                spot.target,
                spot.function && make("span", "remark", ` in ${spot.function}`),
                spot.sampled && make("span", "remark", " (sampled)"),
            ],
        },
        { title: "Site", kind: "text", value: (spot) => spot.site },
        { title: "Phase", kind: "text", value: (spot) => spot.phase },
        figure("Count", (spot) => spot.count, count),
        figure("Longest", (spot) => spot.max_ns),
    ];
}

/** @param {Api["histogram"][number]} bin */
function octaveOf(bin) {
    return Math.floor(Math.log2(Math.max(bin.from_ns, 1)));
}

/**
 * The first octave in which any of the functions has a call, and the one past the last.
 * @param {Api[]} apis
 * @returns {[number, number]}
 */
export function octaveRange(apis) {
    let [first, end] = [Infinity, 0];
    for (const bin of apis.flatMap((api) => api.histogram))
        [first, end] = [Math.min(first, octaveOf(bin)), Math.max(end, octaveOf(bin) + 1)];
    return [Math.min(first, end), end];
}

/**
 * Latencies on a logarithmic axis. An octave with any call at all shows.
 * @param {Api} api
 * @param {[number, number]} range of octaves
 */
export function histogram(api, [first, end]) {
    const most = Math.max(...api.histogram.map((bin) => bin.count));
    const bars = api.histogram.map((bin) => {
        const bar = make("i");
        const octave = octaveOf(bin);
        bar.style.left = `${(100 * (octave - first)) / (end - first)}%`;
        bar.style.width = `${100 / (end - first)}%`;
        bar.style.height = `${(100 * bin.count) / most}%`;
        bar.title = `${duration(bin.from_ns)} to ${duration(2 ** (octave + 1))}: ${counted(bin.count, "call")}`;
        return bar;
    });
    return make("span", "histogram", ...bars);
}

/**
 * @param {Summary} summary
 * @returns {Column<Api>[]}
 */
export function apiColumns({ apis }) {
    const range = octaveRange(apis);
    return [
        { title: "Function", kind: "wide", value: (api) => api.name },
        { title: "Library", kind: "text", value: (api) => api.library },
        figure("Calls", (api) => api.calls, count),
        figure("Total", (api) => api.total_ns),
        figure("Self", (api) => api.self_ns),
        figure("p50", (api) => api.p50_ns),
        figure("p99", (api) => api.p99_ns),
        figure("Max", (api) => api.max_ns),
        {
            title: "Latency",
            kind: "graphic",
            value: (api) => api.total_ns / (api.calls || 1),
            show: (api) => [histogram(api, range)],
        },
    ];
}

/** @type {Column<SlowCall>[]} */
export const SLOW_CALL_COLUMNS = [
    figure("Duration", (call) => call.duration_ns),
    { title: "Function", kind: "wide", value: (call) => call.name },
    figure(
        "Start",
        (call) => call.start_ns,
        (ns) => instant(ns, ns / 1e4),
    ),
    figure("Process", (call) => call.pid, String),
    figure("Thread", (call) => call.tid, String),
];

/**
 * @param {Summary} summary
 * @returns {Column<Command>[]}
 */
export function commandColumns({ commands }) {
    const longest = Math.max(...commands.map((command) => command.total_ns));
    return [
        figure("Total", (command) => command.total_ns),
        figure("Runs", (command) => command.runs, count),
        { title: "Command", kind: "wide", value: (command) => command.command },
        { title: "Started from", kind: "text", value: (command) => command.site },
        {
            title: "Breakdown",
            kind: "graphic",
            value: (command) => ranked(command.breakdown)[0]?.[0] ?? "",
            show: (command) => [stackedBar(command.breakdown, longest)],
        },
    ];
}
