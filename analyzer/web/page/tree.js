// The names beside the timeline, as an ARIA tree. Only the rows in sight have elements.
/** @import {Row} from "cua/rows.js" */
/** @import {Timeline} from "cua/timeline.js" */
import { byId, clamp, fill, make } from "cua/dom.js";
import { processItem } from "cua/scenery.js";
import { toggle } from "cua/state.js";
import { commandLine, counted } from "cua/words.js";

const MAX_INDENT = 10;

/**
 * @param {Row} row
 * @returns {[string, string]} a name, and a remark
 */
function describe({ kind, run, process, thread, open }) {
    if (kind === "run") return [run.title, commandLine(run.document.command)];
    if (kind === "calls") return ["API calls", ""];
    if (kind === "thread") return [thread?.name || "unnamed", `thread ${thread?.tid}`];
    if (!process) return ["", ""];
    const { command, descendants, threads, pid } = process;
    if (!open && descendants) return [command, `+${counted(descendants, "process", "processes")}`];
    return [command, !open && threads.length > 1 ? counted(threads.length, "thread") : String(pid)];
}

export class Tree {
    /** @param {Timeline} timeline */
    constructor(timeline) {
        this.timeline = timeline;
        this.store = timeline.store;
        this.element = timeline.scroller;
        this.content = byId("tree-rows");
        /** The key of the row that the keyboard is on. */
        this.current = "";

        timeline.addEventListener("layout", () => this.arrange());
        timeline.addEventListener("pick", () => {
            this.current = timeline.picked?.key ?? this.current;
            this.render();
        });
        this.store.watch(["scroll"], () => this.render());
        timeline.addEventListener("mark", () => this.render());
        new ResizeObserver(() => this.render()).observe(this.element);
        this.element.addEventListener("scroll", () => timeline.scroll(this.element.scrollTop));
        this.element.addEventListener("keydown", (event) => {
            if (!event.shiftKey && !event.altKey && this.press(event.key)) event.preventDefault();
        });
    }

    arrange() {
        const { timeline } = this;
        timeline.element.style.setProperty("--ruler", `${timeline.rulerHeight}px`);
        timeline.element.style.setProperty("--head", `${timeline.headHeight}px`);
        this.content.style.height = `${timeline.layout.height}px`;
        const names = timeline.pinned.map(({ run }) => {
            const title =
                timeline.runs.length > 1 ? `${run.title}: critical path` : "Critical path";
            const name = make("div", "pinned", title, make("i", "path-mark"));
            name.title = "What the command was waiting for. The same is underlined in the lanes.";
            return name;
        });
        fill(byId("pinned"), ...names);
        timeline.scroll(this.store.state.scroll);
        this.render();
    }

    render() {
        const { scroll } = this.store.state;
        const rows = this.timeline.visibleRows();
        fill(this.content, ...rows.map((row) => this.makeRow(row)));
        if (Math.abs(this.element.scrollTop - scroll) >= 1) this.element.scrollTop = scroll;
        this.element.setAttribute("aria-activedescendant", `row-${this.current}`);
    }

    /** @param {Row} row */
    makeRow(row) {
        const [name, remark] = describe(row);
        const twisty = make("span", "twisty");
        const text = make(
            row.kind === "process" && row.run.found.has(row.process?.id) ? "mark" : "span",
            "name",
            name,
        );
        const line = make("div", "line", twisty, text, make("span", "remark", remark));
        line.style.paddingLeft = `${0.3 + 0.8 * Math.min(row.level, MAX_INDENT)}rem`;
        const lane = row.strips.find(({ kind }) => kind !== "phases");
        line.style.height = `${lane ? lane.top + lane.height + this.timeline.palette.scale * 3 : row.height}px`;

        const element = make("div", `row ${row.kind}`, line);
        element.id = `row-${row.key}`;
        element.title = name;
        element.role = "treeitem";
        element.ariaLevel = String(row.level + 1);
        element.ariaSelected = String(row.key === this.current);
        if (row.open !== undefined) element.ariaExpanded = String(row.open);
        element.style.top = `${row.top}px`;
        element.style.height = `${row.height}px`;
        element.addEventListener("click", (event) => {
            this.current = row.key;
            const picks = row.kind === "process" || row.kind === "thread";
            if (event.detail > 1 && picks && event.target !== twisty) this.toggle(row);
            else if (picks && event.target !== twisty) this.timeline.pick(processItem(row));
            else this.toggle(row);
        });
        return element;
    }

    /** @param {Row} row */
    toggle(row) {
        if (row.open !== undefined)
            this.store.set({ toggled: toggle(this.store.state.toggled, row.key) });
    }

    /**
     * @param {string} key
     * @returns {boolean} whether the key is one of the tree's
     */
    press(key) {
        const { rows } = this.timeline.layout;
        const index = rows.findIndex((row) => row.key === this.current);
        const row = rows[Math.max(index, 0)];
        if (!row) return false;
        const page = this.timeline.visibleRows().length;
        const parent = rows.findLastIndex((other, i) => i < index && other.level < row.level);
        /** @type {Record<string, number>} */
        const moves = {
            ArrowDown: index + 1,
            ArrowUp: index - 1,
            PageDown: index + page,
            PageUp: index - page,
            Home: 0,
            End: rows.length - 1,
            ArrowRight: row.open ? index + 1 : index,
            ArrowLeft: parent < 0 ? index : parent,
        };
        this.current = row.key;
        if (key === "Enter" || key === " " || key === (row.open ? "ArrowLeft" : "ArrowRight")) {
            this.toggle(row);
        } else if (key in moves) {
            const next = rows[clamp(moves[key], 0, rows.length - 1)];
            this.current = next.key;
            this.timeline.scrollTo(next.top, next.height);
            this.timeline.pick(processItem(next));
        } else {
            return false;
        }
        return true;
    }
}
