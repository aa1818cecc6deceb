// Puts the page together.
import { byId, complain } from "cua/dom.js";
import { Gestures } from "cua/gestures.js";
import { showHeader } from "cua/header.js";
import { startOverview } from "cua/overview.js";
import { Panels } from "cua/panels.js";
import { Run } from "cua/run.js";
import { Search } from "cua/search.js";
import { openSource } from "cua/source.js";
import { Store } from "cua/state.js";
import { Timeline } from "cua/timeline.js";
import { Tree } from "cua/tree.js";

/** @param {Timeline} timeline */
function followTheme(timeline) {
    const { store } = timeline;
    const root = document.documentElement;
    const system = matchMedia("(prefers-color-scheme: dark)");
    const apply = () => {
        root.dataset.theme = store.state.theme || (system.matches ? "dark" : "light");
        timeline.restyle();
    };
    store.watch(["theme"], apply);
    system.addEventListener("change", apply);
    byId("theme").addEventListener("click", () =>
        store.set({ theme: root.dataset.theme === "dark" ? "light" : "dark" }),
    );
}

async function start() {
    const source = await openSource();
    const runs = source.model.runs.map((document, index) => new Run(document, index));
    const [run] = runs;
    runs.reverse();
    const store = new Store(Math.max(...runs.map(({ document }) => document.wall_ns)));
    const summaries = await Promise.all(runs.map(({ index }) => source.summary(index, null, 0)));
    showHeader(store, runs, summaries, source.model.diff);
    document.body.classList.remove("starting");

    const timeline = new Timeline(source, runs, store);
    new Tree(timeline);
    followTheme(timeline);
    new Gestures(timeline);
    new Panels(timeline, new Search(timeline, run), run, summaries[runs.length - 1]);
    timeline.start();
    const help = /** @type {HTMLDialogElement} */ (byId("help"));
    byId("show-help").addEventListener("click", () => help.showModal());
    byId("close-help").addEventListener("click", () => help.close());
    await startOverview(timeline);
}

start().catch(complain);
