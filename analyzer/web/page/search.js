// The search box. The source finds calls and waits; processes are found here, by their command.
/** @import {Run} from "cua/run.js" */
/** @import {Timeline} from "cua/timeline.js" */
/** @import {Match, Place} from "cua/types.js" */
import { byId, complain } from "cua/dom.js";
import { reveal, revealProcess } from "cua/reveal.js";
import { nextMatch } from "cua/source.js";
import { counted, matcher } from "cua/words.js";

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

    /** @returns {Match[]} */
    processes() {
        const matches = matcher(this.store.state.query);
        return [...this.run.processes.values()]
            .filter((process) => process.threads.length && matches(process.command))
            .map(({ start, end, threads }) => ({
                start,
                end,
                thread: threads[0].id,
                row: PROCESS_ROW,
            }));
    }

    async count() {
        const { query } = this.store.state;
        if (this.input.value.trim() !== query) this.input.value = query;
        this.place = undefined;
        byId("matches").textContent = "";
        if (!query) return;
        const { count, atLeast } = await this.timeline.source.find(query, BEGINNING, false);
        const text = counted(count + this.processes().length, "match", "matches");
        if (query === this.store.state.query)
            byId("matches").textContent = atLeast ? `≥ ${text}` : text;
    }

    /**
     * @param {Place} place
     * @param {boolean} back
     */
    async after(place, back) {
        const { next } = await this.timeline.source.find(this.store.state.query, place, back);
        return nextMatch([...this.processes(), ...(next ? [next] : [])], place, back);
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
        const { longest } = await this.timeline.source.find(
            this.store.state.query,
            BEGINNING,
            false,
        );
        if (longest) await reveal(this.timeline, this.run, (this.place = longest));
    }
}
