// The bottom of the page: the rankings, for the whole run or the selection, and the details pane.
/** @import {Child} from "cua/dom.js" */
/** @import {Run} from "cua/run.js" */
/** @import {Search} from "cua/search.js" */
/** @import {Timeline} from "cua/timeline.js" */
/** @import {Api, Hotspot, SlowCall, Summary} from "cua/types.js" */
import { detailApi, detailItem } from "cua/details.js";
import { CHANGE_COLUMNS, listChanges } from "cua/diff.js";
import { button, byId, clamp, complain, fill, followDrag, make } from "cua/dom.js";
import * as rankings from "cua/rankings.js";
import { ANY_CALL, reveal } from "cua/reveal.js";
import { makeTable } from "cua/table.js";
import { count, duration, instant, matcher } from "cua/words.js";

/** A selection that is being dragged out is not ranked at every pixel. */
const RANKING_DELAY_MS = 100;

/** @typedef {{name: string, title: string, size: number, make: () => HTMLElement}} Tab */

export class Panels {
    /**
     * @param {Timeline} timeline
     * @param {Search} search
     * @param {Run} run
     * @param {Summary} whole
     */
    constructor(timeline, search, run, whole) {
        this.timeline = timeline;
        this.store = timeline.store;
        this.search = search;
        this.run = run;
        this.whole = whole;
        this.summary = whole;
        this.element = byId("rankings");
        this.hint = [...byId("details").childNodes];
        this.ranking = false;
        /** The text by which functions are narrowed down. */
        this.narrowing = "";

        this.store.watch(["tab", "sort"], () => this.render());
        this.store.watch(["query"], () => this.narrow());
        this.store.watch(["selection", "hidden"], () => this.rank().catch(complain));
        timeline.addEventListener("pick", () => this.showPicked().catch(complain));
        makeResizable(byId("splitter"), byId("panels"));
    }

    /** A whole name in quotes, as a click on a function sets it, leaves the other rows in place. */
    narrow() {
        const { query } = this.store.state;
        if (query.startsWith('"') || query === this.narrowing) return;
        this.narrowing = query;
        this.render();
    }

    /** What the analyzer is to be asked: a range within this run, and a bit mask of categories. */
    question() {
        const { selection, hidden } = this.store.state;
        const { categories, wall_ns } = this.run.document;
        const shown = categories.map((name, bit) => (hidden.includes(name) ? 0 : 1 << bit));
        const only = hidden.length ? shown.reduce((mask, bit) => mask | bit) : 0;
        return { range: selection && selection.from < wall_ns ? selection : null, only };
    }

    async rank() {
        this.showScope();
        if (this.ranking) return;
        this.ranking = true;
        this.element.ariaBusy = "true";
        try {
            for (let asked = ""; asked !== JSON.stringify(this.question());) {
                const { range, only } = this.question();
                asked = JSON.stringify({ range, only });
                if (range || only)
                    await new Promise((resolve) => setTimeout(resolve, RANKING_DELAY_MS));
                if (asked !== JSON.stringify(this.question())) continue;
                this.summary =
                    range || only ? await this.timeline.source.summary(0, range, only) : this.whole;
            }
        } finally {
            this.ranking = false;
            this.element.ariaBusy = "false";
        }
        this.render();
    }

    showScope() {
        const { selection } = this.store.state;
        const served = this.timeline.source.served;
        if (!selection)
            return fill(byId("scope"), served && "Drag along the ruler to rank a range");
        const { from, to } = selection;
        const ends = [from, to].map((time) => instant(time, (to - from) / 100, to)).join(" – ");
        const clear = button("link", () => this.store.set({ selection: null }), "clear");
        fill(byId("scope"), make("b", "", ends), `(${duration(to - from)})`, clear);
    }

    /** @returns {Tab[]} */
    tabs() {
        const { store, summary, whole } = this;
        const { diff } = this.timeline.source.model;
        const changes = diff ? listChanges(diff) : [];
        const [spots, background] = [summary.hotspots, summary.background].map((list) =>
            list.filter((spot) => !store.state.hidden.includes(spot.category)),
        );
        /** @param {Hotspot[]} list */
        const spotTable = (list) =>
            makeTable(store, list, rankings.hotspotColumns(summary), (spot) =>
                this.chooseHotspot(spot),
            );
        const matches = matcher(this.narrowing);
        const apis = summary.apis.filter((api) => matches(api.name) || matches(api.symbol));
        const slow = summary.slowest_calls;
        const { has_waits } = this.run.document;
        /** @type {(name: string, title: string, rows: unknown[], make: Tab["make"]) => Tab} */
        const tab = (name, title, rows, make) => ({ name, title, size: rows.length, make });
        return [
            diff &&
                tab("diff", "Changes", changes, () => makeTable(store, changes, CHANGE_COLUMNS)),
            has_waits && tab("hotspots", "Hot spots", spots, () => spotTable(spots)),
            has_waits &&
                background.length > 0 &&
                tab("background", "Off the path", background, () => spotTable(background)),
            (whole.apis.length > 0 || !has_waits) &&
                tab("apis", "APIs", apis, () =>
                    makeTable(store, apis, rankings.apiColumns(summary), (api) =>
                        this.chooseApi(api),
                    ),
                ),
            whole.slowest_calls.length > 0 &&
                tab("slow", "Slowest calls", slow, () =>
                    makeTable(store, slow, rankings.SLOW_CALL_COLUMNS, (call) =>
                        this.chooseCall(call),
                    ),
                ),
            has_waits &&
                tab("commands", "Commands", summary.commands, () =>
                    makeTable(
                        store,
                        summary.commands,
                        rankings.commandColumns(summary),
                        ({ command }) => store.set({ query: command }),
                    ),
                ),
        ].flatMap((entry) => entry || []);
    }

    render() {
        const focused = document.activeElement?.id;
        const tabs = this.tabs();
        const current = tabs.find(({ name }) => name === this.store.state.tab) ?? tabs[0];
        const controls = tabs.map(({ name, title, size }) => {
            const choose = () => this.store.set({ tab: name, sort: "" });
            const control = button("", choose, title, make("span", "remark", count(size)));
            control.id = `tab-${name}`;
            control.role = "tab";
            control.ariaSelected = String(name === current.name);
            return control;
        });
        fill(byId("tabs"), ...controls);
        const empty =
            !current.size &&
            make("p", "remark", "Nothing here, with this range and these filters.");
        fill(
            this.element,
            current.name !== "diff" && this.makeRangeVerdict(),
            empty || current.make(),
        );
        if (focused) document.getElementById(focused)?.focus({ preventScroll: true });
    }

    /** @returns {Child} */
    makeRangeVerdict() {
        if (!this.question().range) return undefined;
        const offline =
            "These figures are for the whole run. To rank a range, open the trace with cua view.";
        return make(
            "p",
            "range-verdict",
            this.timeline.source.served ? this.summary.verdict : offline,
        );
    }

    /** @param {Hotspot} spot */
    chooseHotspot({ thread, start_ns: start, duration_ns }) {
        const match = { thread, row: 0, start, end: start + duration_ns };
        reveal(this.timeline, this.run, match).catch(complain);
    }

    /** @param {SlowCall} call */
    chooseCall({ thread, start_ns: start, duration_ns }) {
        const match = { thread, row: ANY_CALL, start, end: start + duration_ns };
        reveal(this.timeline, this.run, match).catch(complain);
    }

    /** @param {Api} api */
    chooseApi(api) {
        const highlight = () => this.store.set({ query: `"${api.name}"` });
        highlight();
        this.timeline.pick(undefined);
        const go = () => {
            highlight();
            this.search.goToLongest().catch(complain);
        };
        fill(byId("details"), ...detailApi(api), button("link", go, "Go to the longest call"));
    }

    async showPicked() {
        const item = this.timeline.picked;
        fill(byId("details"), ...(item ? detailItem(item, undefined) : this.hint));
        if (!item?.process) return;
        const process = await this.timeline.source.process(item.run.index, item.process.id);
        if (item === this.timeline.picked) fill(byId("details"), ...detailItem(item, process));
    }
}

/**
 * @param {HTMLElement} handle
 * @param {HTMLElement} element which lies below it
 */
function makeResizable(handle, element) {
    /** @param {number} height */
    const resize = (height) => (element.style.height = `${clamp(height, 0, innerHeight * 0.6)}px`);
    handle.addEventListener("pointerdown", (press) => {
        const height = element.offsetHeight;
        followDrag(press, (event) => resize(height + press.clientY - event.clientY));
    });
    handle.addEventListener("keydown", (event) => {
        const change = { ArrowUp: 40, ArrowDown: -40 }[event.key];
        if (change) resize(element.offsetHeight + change);
    });
}
