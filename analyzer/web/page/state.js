// What the user is looking at. It is kept in the URL's fragment, so a reload or a link returns to it.
/** @import {Range} from "cua/types.js" */
import { clamp } from "cua/dom.js";

const NARROWEST_NS = 20;
const SAVE_DELAY_MS = 150;

/**
 * @typedef {object} State
 * @property {Range} view
 * @property {Range | null} selection
 * @property {string} query
 * @property {string[]} hidden the categories that are filtered out
 * @property {string[]} toggled the keys of rows that were opened or closed
 * @property {number} scroll
 * @property {string} tab "" is the first that has rows
 * @property {string} sort a column, with "+" before it for rising order
 * @property {string} theme "" follows the system
 */

export class Store {
    /** @param {number} wall how long the longest run took */
    constructor(wall) {
        this.wall = Math.max(wall, NARROWEST_NS);
        /** @type {{keys: (keyof State)[], action: () => void}[]} */
        this.watchers = [];
        this.state = this.parse();
        this.timer = 0;
        addEventListener("hashchange", () => this.set(this.parse()));
    }

    /**
     * Runs `action` now, and whenever one of `keys` changes.
     * @param {(keyof State)[]} keys
     * @param {() => void} action
     */
    watch(keys, action) {
        this.watchers.push({ keys, action });
        action();
    }

    /** @param {Partial<State>} changes */
    set(changes) {
        const before = this.state;
        const after = (this.state = { ...before, ...changes });
        /** @param {keyof State} key */
        const changed = (key) =>
            key in changes && JSON.stringify(before[key]) !== JSON.stringify(after[key]);
        for (const { keys, action } of this.watchers) if (keys.some(changed)) action();
        clearTimeout(this.timer);
        this.timer = setTimeout(() => history.replaceState(null, "", this.format()), SAVE_DELAY_MS);
    }

    /**
     * The nearest view that lies within the recording.
     * @param {number} from
     * @param {number} to
     */
    confine(from, to) {
        const width = clamp(Math.round(to - from), NARROWEST_NS, this.wall);
        const start = clamp(Math.round((from + to - width) / 2), 0, this.wall - width);
        return { from: start, to: start + width };
    }

    /**
     * @param {number} from
     * @param {number} to
     */
    show(from, to) {
        this.set({ view: this.confine(from, to) });
    }

    /**
     * Shows a span with some room around it.
     * @param {number} start
     * @param {number} end
     */
    frame(start, end) {
        const margin = (end - start) / 4;
        this.show(start - margin, end + margin);
    }

    /**
     * @param {number} factor above 1 zooms in
     * @param {number} [anchor] the share of the view's width that stays where it is
     */
    zoom(factor, anchor = 0.5) {
        const { from, to } = this.state.view;
        const shrink = to - from - clamp((to - from) / factor, NARROWEST_NS, this.wall);
        this.show(from + shrink * anchor, to - shrink * (1 - anchor));
    }

    /** @param {number} share of the view's width */
    pan(share) {
        const { from, to } = this.state.view;
        this.show(from + share * (to - from), to + share * (to - from));
    }

    /**
     * @param {number} a
     * @param {number} b
     */
    select(a, b) {
        const [from, to] = [Math.min(a, b), Math.max(a, b)].map((time) =>
            clamp(Math.round(time), 0, this.wall),
        );
        this.set({ selection: from < to ? { from, to } : null });
    }

    /** @returns {State} */
    parse() {
        const parameters = new URLSearchParams(location.hash.slice(1));
        /** @param {string} key */
        const text = (key) => parameters.get(key) ?? "";
        /** @param {string} key */
        const list = (key) => text(key).split(".").filter(Boolean);
        /** @param {string} key */
        const range = (key) => {
            const [, from, to] = /^(\d{1,16})-(\d{1,16})$/.exec(text(key))?.map(Number) ?? [];
            return from < to && from < this.wall ? { from, to: Math.min(to, this.wall) } : null;
        };
        const { from, to } = range("view") ?? { from: 0, to: this.wall };
        return {
            view: this.confine(from, to),
            selection: range("selection"),
            query: text("query"),
            hidden: list("hidden"),
            toggled: list("toggled"),
            scroll: Math.max(0, Number(text("scroll")) || 0),
            tab: text("tab"),
            sort: text("sort"),
            theme: text("theme"),
        };
    }

    /** What is as at first is left out. */
    format() {
        const { view, selection, hidden, toggled, scroll, ...texts } = this.state;
        const fields = {
            view: view.to - view.from < this.wall ? `${view.from}-${view.to}` : "",
            selection: selection ? `${selection.from}-${selection.to}` : "",
            hidden: hidden.join("."),
            toggled: toggled.join("."),
            scroll: scroll ? String(scroll) : "",
            ...texts,
        };
        return `#${new URLSearchParams(Object.entries(fields).filter(([, value]) => value))}`;
    }
}

/**
 * A list with `item` if it lacked it, and without if it had it.
 * @param {string[]} list
 * @param {string} item
 */
export function toggle(list, item) {
    return list.includes(item) ? list.filter((other) => other !== item) : [...list, item];
}
