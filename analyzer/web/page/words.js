// Figures and labels, as people read them.
/** @import {Label} from "cua/types.js" */

export const PHASES = ["load", "init", "main", "exit"];

/** @type {Record<string, string>} */
export const MEANINGS = {
    cpu: "Running on a core",
    runqueue: "Ready, but no core was free",
    load: "Loading libraries",
    sleep: "Sleeping",
    file: "Waiting for a file",
    pipe: "Waiting for a pipe",
    socket: "Waiting for a socket",
    dns: "Looking up a name",
    lock: "Waiting for a lock",
    child: "Waiting for a child",
    terminal: "Waiting for the terminal",
    other: "Not explained",
};

/**
 * @param {number} ns
 * @returns {[number, string]} the largest unit that fits, in ns, and its name
 */
export function unitOf(ns) {
    if (ns < 999.5) return [1, "ns"];
    if (ns < 999.5e3) return [1e3, "µs"];
    return ns < 999.5e6 ? [1e6, "ms"] : [1e9, "s"];
}

/**
 * Three digits and a unit, as in the terminal.
 * @param {number} ns
 */
export function duration(ns) {
    const [size, unit] = unitOf(ns);
    const value = ns / size;
    const decimals = size === 1 || value >= 99.95 ? 0 : value >= 9.995 ? 1 : 2;
    return `${value.toFixed(decimals)} ${unit}`;
}

/**
 * An instant, with the digits that tell it from one `precision` away.
 * @param {number} ns
 * @param {number} precision
 * @param {number} [largest] of the instants that share its unit
 */
export function instant(ns, precision, largest = ns) {
    const [size, unit] = unitOf(largest);
    const decimals = Math.ceil(Math.log10(size / Math.max(precision, 1)) - 1e-9);
    const [whole, fraction] = (ns / size).toFixed(Math.max(0, decimals)).split(".");
    const grouped = fraction?.replace(/(\d{3})(?=\d)/g, "$1\u2009");
    return `${whole}${grouped ? "." + grouped : ""} ${unit}`;
}

/** @param {number} number */
export function count(number) {
    return String(number).replace(/\B(?=(\d{3})+$)/g, ",");
}

/**
 * @param {number} number
 * @param {string} one
 * @param {string} [many]
 */
export function counted(number, one, many = one + "s") {
    return `${count(number)} ${number === 1 ? one : many}`;
}

/**
 * @param {number} part
 * @param {number} whole
 */
export function percent(part, whole) {
    const value = whole ? (100 * part) / whole : 0;
    if (value > 0 && value < 0.1) return "<0.1%";
    return `${value.toFixed(value && value < 9.95 ? 1 : 0)}%`;
}

/** @param {number} bytes */
export function size(bytes) {
    const power = Math.min(4, Math.floor(Math.log2(Math.max(bytes, 1)) / 10));
    const unit = ["B", "KiB", "MiB", "GiB", "TiB"][power];
    return `${(bytes / 1024 ** power).toFixed(power ? 1 : 0)} ${unit}`;
}

/**
 * Words as a shell would need them.
 * @param {string[]} argv
 */
export function commandLine(argv) {
    /** @param {string} word */
    const quote = (word) =>
        /^[\w@%+=:,./-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`;
    return argv.map(quote).join(" ");
}

/**
 * Where a call site or a frame lies.
 * @param {Label} label
 */
export function codePlace(label) {
    const address = `${label.module ?? ""}+0x${(label.offset ?? 0).toString(16)}`;
    const place = label.file ? `${label.file}:${label.line ?? 0}` : label.module && address;
    return label.caller && place ? `${label.caller} (${place})` : label.caller || place || "";
}

/**
 * The rule of cua_query_matches(): text in either case, or in double quotes the whole of it.
 * @param {string} query
 * @returns {(text: string | undefined) => boolean}
 */
export function matcher(query) {
    const whole = /^"(.+)"$/s.exec(query)?.[1];
    const part = query.toLowerCase();
    return (text) => (whole ? text === whole : Boolean(text?.toLowerCase().includes(part)));
}
