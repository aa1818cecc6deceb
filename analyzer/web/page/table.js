// A table that sorts by any column, and whose rows can be chosen by pointer or keyboard.
/** @import {Child} from "cua/dom.js" */
/** @import {Store} from "cua/state.js" */
import { button, make } from "cua/dom.js";

const PAGE_ROWS = 100;

/**
 * @template Entry
 * @typedef {object} Column
 * @property {string} title
 * @property {"text" | "wide" | "figure" | "graphic"} kind a wide one takes the room that is left
 * @property {(entry: Entry) => number | string} value what it sorts by
 * @property {(entry: Entry) => Child[] | string} [show] its value, if absent
 */

/**
 * Figures sort from the largest at first, and text from A.
 * @template Entry
 * @param {Store} store
 * @param {Column<Entry>} column
 */
function makeHeading(store, { title, kind }) {
    const { sort } = store.state;
    const orders = [title, `+${title}`];
    if (kind === "text" || kind === "wide") orders.reverse();
    const control = button(
        "",
        () => store.set({ sort: orders[Number(sort === orders[0])] }),
        title,
    );
    control.id = `sort-${title}`;
    const heading = make("th", kind, control);
    heading.scope = "col";
    if (orders.includes(sort)) heading.ariaSort = sort === title ? "descending" : "ascending";
    return heading;
}

/**
 * @template Entry
 * @param {Entry[]} entries
 * @param {Column<Entry>[]} columns
 * @param {string} sort
 */
function sorted(entries, columns, sort) {
    const column = columns.find(({ title }) => title === sort.replace(/^\+/, ""));
    if (!column) return entries;
    const sign = sort.startsWith("+") ? 1 : -1;
    return entries
        .map((entry) => ({ entry, key: column.value(entry) }))
        .sort((a, b) => sign * (Number(a.key > b.key) - Number(a.key < b.key)))
        .map(({ entry }) => entry);
}

/**
 * @template Entry
 * @param {Entry} entry
 * @param {Column<Entry>[]} columns
 * @param {((entry: Entry) => void) | undefined} choose
 */
function makeRow(entry, columns, choose) {
    const cells = columns.map(({ kind, value, show }) => {
        const cell = make("td", kind, ...[show?.(entry) ?? String(value(entry))].flat());
        if (kind === "text" || kind === "wide") cell.title = cell.textContent ?? "";
        return cell;
    });
    const row = make("tr", "", ...cells);
    if (!choose) return row;
    row.tabIndex = -1;
    row.addEventListener("click", () => {
        row.parentElement?.querySelector(".chosen")?.classList.remove("chosen");
        row.classList.add("chosen");
        choose(entry);
    });
    row.addEventListener("keydown", (event) => {
        const neighbour = {
            ArrowDown: row.nextElementSibling,
            ArrowUp: row.previousElementSibling,
        }[event.key];
        if (event.key === "Enter") row.click();
        else if (neighbour instanceof HTMLElement) neighbour.focus();
        else return;
        event.preventDefault();
    });
    return row;
}

/**
 * @template Entry
 * @param {Store} store
 * @param {Entry[]} entries in the analyzer's order, which holds until a column is chosen
 * @param {Column<Entry>[]} columns
 * @param {(entry: Entry) => void} [choose]
 */
export function makeTable(store, entries, columns, choose) {
    const ordered = sorted(entries, columns, store.state.sort);
    const body = make("tbody");
    const addPage = () => {
        const page = ordered.slice(body.rows.length, body.rows.length + PAGE_ROWS);
        body.append(...page.map((entry) => makeRow(entry, columns, choose)));
        more.hidden = body.rows.length === ordered.length;
    };
    const more = button("more link", addPage, "Show more");
    addPage();
    if (choose && body.rows.length) body.rows[0].tabIndex = 0;
    const head = make(
        "thead",
        "",
        make("tr", "", ...columns.map((column) => makeHeading(store, column))),
    );
    return make("div", "", make("table", "", head, body), more);
}
