// The analyzer's diff of two runs, as one table.
/** @import {Column} from "cua/table.js" */
/** @import {Change, Diff} from "cua/types.js" */
import { make } from "cua/dom.js";
import { swatch } from "cua/palette.js";
import { figure } from "cua/rankings.js";
import { duration, percent } from "cua/words.js";

/** @typedef {Change & {kind: string}} Entry */

/**
 * The total, then what changed by more than noise, then the rest; each by the size of its change.
 * @param {Diff} diff
 * @returns {Entry[]}
 */
export function listChanges({ wall, hotspots, apis, commands, categories, phases }) {
    const entries = [
        ...hotspots.map((change) => ({ ...change, kind: "hot spot" })),
        ...apis.map((change) => ({ ...change, kind: "function" })),
        ...commands.map((change) => ({ ...change, kind: "command" })),
        ...categories.map((change) => ({ ...change, kind: "category", category: change.name })),
        ...phases.map((change) => ({ ...change, kind: "phase" })),
    ].filter((change) => change.base_ns || change.new_ns);
    entries.sort(
        (a, b) =>
            Number(b.significant) - Number(a.significant) ||
            Math.abs(b.delta_ns) - Math.abs(a.delta_ns),
    );
    return [{ ...wall, kind: "total" }, ...entries];
}

/** @param {Entry} change */
function showDelta({ delta_ns, base_ns, significant }) {
    const [sign, size] = [delta_ns < 0 ? "−" : "+", Math.abs(delta_ns)];
    const share = base_ns ? sign + percent(size, base_ns) : "new";
    const style = significant ? (delta_ns > 0 ? "slower" : "faster") : "remark";
    return [make("span", style, size ? `${sign}${duration(size)} (${share})` : "none")];
}

/** @param {Entry} change */
function judge({ regressed, significant, delta_ns }) {
    if (!significant) return "within noise";
    return regressed ? "regression" : delta_ns > 0 ? "slower" : "faster";
}

/** @type {Column<Entry>[]} */
export const CHANGE_COLUMNS = [
    { title: "Kind", kind: "text", value: (change) => change.kind },
    {
        title: "What",
        kind: "wide",
        value: (change) => change.name,
        show: ({ category, name, detail, kind }) => [
            category && swatch(category),
            kind === "hot spot" ? detail : name,
            kind !== "hot spot" && make("span", "remark", ` ${detail}`),
        ],
    },
    figure("Baseline", (change) => change.base_ns),
    figure("New", (change) => change.new_ns),
    { title: "Change", kind: "figure", value: (change) => change.delta_ns, show: showDelta },
    { title: "Finding", kind: "text", value: judge },
];
