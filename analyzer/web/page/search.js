// The search box, which counts the matches of calls, waits and processes, and steps through them.
/** @import {Run} from "cua/run.js" */
/** @import {Timeline} from "cua/timeline.js" */
/** @import {Place} from "cua/types.js" */
import { byId, complain } from "cua/dom.js";
import { reveal, revealProcess } from "cua/reveal.js";
import { nextMatch } from "cua/source.js";
import { counted } from "cua/words.js";

const TYPING_DELAY_MS = 120;
/** Puts a process after all else that starts with it on its main thread. */
const PROCESS_ROW = 1e6;
const BEGINNING = { start: 0, thread: 0, row: 0 };

export class Search {
    /**
     * @param {Timeline} timeline
     * @param {Run} run
     */
    constructor(timeline, run) {
        this.timeline = timeline;
        this.store = timeline.store;
        this.run = run;
        this.input = /** @type {HTMLInputElement} */ (byId("query"));
        /** @type {Place | undefined} the match that was last gone to */
        this.place = undefined;
        this.timer = 0;

        this.input.addEventListener("input", () => {
            clearTimeout(this.timer);
            this.timer = setTimeout(() => this.submit(), TYPING_DELAY_MS);
        });
        this.input.addEventListener("keydown", (event) => {
            if (event.key === "Enter") this.go(event.shiftKey).catch(complain);
            if (event.key === "Escape") timeline.scroller.focus();
        });
        byId("next").addEventListener("click", () => this.go(false).catch(complain));
        byId("previous").addEventListener("click", () => this.go(true).catch(complain));
        this.store.watch(["query"], () => this.count().catch(complain));
    }

    submit() {
        this.store.set({ query: this.input.value.trim() });
    }

    async count() {
        const { timeline } = this;
        const { query } = this.store.state;
        if (this.input.value.trim() !== query) this.input.value = query;
        this.place = undefined;
        byId("matches").textContent = "";
        for (const run of timeline.runs) {
            const found = query
                ? await timeline.source.find(run.index, query, BEGINNING, false)
                : undefined;
            if (query !== this.store.state.query) return;
            timeline.markProcesses(run, found?.processes ?? []);
            if (!found || run !== this.run) continue;
            const text = counted(found.count + found.processes.length, "match", "matches");
            byId("matches").textContent = found.atLeast ? `≥ ${text}` : text;
        }
    }

    /**
     * @param {Place} place
     * @param {boolean} back
     */
    find(place, back) {
        return this.timeline.source.find(this.run.index, this.store.state.query, place, back);
    }

    /**
     * @param {Place} place
     * @param {boolean} back
     */
    async after(place, back) {
        const { next, processes } = await this.find(place, back);
        const matches = processes.flatMap((id) => {
            const main = this.run.processes.get(id)?.threads[0];
            return main
                ? { start: main.start, end: main.end, thread: main.id, row: PROCESS_ROW }
                : [];
        });
        return nextMatch(next ? [...matches, next] : matches, place, back);
    }

    /**
     * Goes to the next match, and from the last one round to the first.
     * @param {boolean} back
     */
    async go(back) {
        this.submit();
        if (!this.store.state.query) return;
        const edge = back ? { ...BEGINNING, start: this.store.wall + 1 } : BEGINNING;
        const match =
            (await this.after(this.place ?? edge, back)) ?? (await this.after(edge, back));
        if (!match) return;
        this.place = match;
        const process = this.run.threads.get(match.thread)?.process;
        if (match.row === PROCESS_ROW && process) revealProcess(this.timeline, this.run, process);
        else await reveal(this.timeline, this.run, match);
    }

    async goToLongest() {
        const { longest } = await this.find(BEGINNING, false);
        if (longest) await reveal(this.timeline, this.run, (this.place = longest));
    }
}
