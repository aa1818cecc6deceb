// The top of the page: the command, the verdict, and the breakdown, whose legend is the filter.
/** @import {Run} from "cua/run.js" */
/** @import {Store} from "cua/state.js" */
/** @import {Diff, Summary} from "cua/types.js" */
import { button, byId, fill, make } from "cua/dom.js";
import { ranked, stackedBar, swatch } from "cua/palette.js";
import { toggle } from "cua/state.js";
import { commandLine, counted, duration, MEANINGS, percent } from "cua/words.js";

/** @param {Run} run */
function showFacts({ document: run, processes, threads }) {
    const command = commandLine(run.command);
    document.title = `${command} · cua`;
    byId("command").textContent = byId("command").title = command;
    const started = new Date(run.started_s * 1000);
    const facts = [
        duration(run.wall_ns),
        counted(processes.size, "process", "processes"),
        threads.size > processes.size && counted(threads.size, "thread"),
        run.calls > 0 && counted(run.calls, "call"),
        run.started_s > 0 &&
            started.toLocaleString([], { dateStyle: "medium", timeStyle: "short" }),
    ];
    byId("facts").textContent = facts.filter(Boolean).join("  ·  ");
}

/** @param {string[]} notes */
function showNotes([first, ...rest]) {
    if (!first) return;
    const more = rest.length > 0 && make("span", "remark", `${rest.length} more`);
    const list = make("div", "", ...rest.map((note) => make("p", "", note)));
    fill(
        byId("notes"),
        more ? make("details", "", make("summary", "", first, " ", more), list) : first,
    );
}

/**
 * @param {Store} store
 * @param {Summary} summary
 * @param {string[]} used
 */
function showLegend(store, { breakdown, wall_ns }, used) {
    const onPath = ranked(breakdown).map(([category]) => category);
    const categories = [...new Set([...onPath, ...used])];
    const chips = categories.map((category) => {
        const ns = breakdown[category];
        const figures =
            ns > 0 && make("span", "remark", `${duration(ns)} · ${percent(ns, wall_ns)}`);
        const chip = make("button", ns ? "chip" : "chip idle", swatch(category), category, figures);
        chip.value = category;
        chip.title = `${MEANINGS[category]}. Click to hide or show; Shift-click to show only this.`;
        chip.addEventListener("click", (event) => {
            const others = categories.filter((other) => other !== category);
            store.set({ hidden: event.shiftKey ? others : toggle(store.state.hidden, category) });
        });
        return chip;
    });
    const reset = button("chip link", () => store.set({ hidden: [] }), "show all");
    fill(byId("legend"), ...chips, reset);
    store.watch(["hidden"], () => {
        for (const chip of chips)
            chip.ariaPressed = String(!store.state.hidden.includes(chip.value));
        reset.hidden = !store.state.hidden.length;
    });
}

/**
 * @param {Store} store
 * @param {Run[]} runs the one under study comes last
 * @param {Summary[]} summaries one for each
 * @param {Diff | undefined} diff
 */
export function showHeader(store, runs, summaries, diff) {
    const [run, summary] = [runs[runs.length - 1], summaries[runs.length - 1]];
    showFacts(run);
    showNotes([...(diff?.notes ?? []), ...runs.flatMap(({ document }) => document.notes)]);
    byId("verdict").textContent = (diff ?? summary).verdict;
    if (!runs.some(({ document }) => document.has_waits)) return;

    const bars = summaries.flatMap(({ breakdown, wall_ns }, i) => {
        const bar = stackedBar(breakdown, store.wall, summary.breakdown);
        return diff
            ? [make("b", "", runs[i].title), bar, make("span", "", duration(wall_ns))]
            : bar;
    });
    byId("breakdown").classList.toggle("compared", Boolean(diff));
    fill(byId("breakdown"), ...bars);
    showLegend(
        store,
        summary,
        runs.flatMap(({ document }) => document.used),
    );
}
