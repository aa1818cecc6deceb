// The style sheet's colours and sizes, for the canvases, and the same as small pieces of HTML.
/** @import {Breakdown} from "cua/types.js" */
import { make } from "cua/dom.js";
import { duration } from "cua/words.js";

const SMALLEST_FONT_PX = 13;
const CALL_COLOURS = 10;

/** @typedef {{fill: string, ink: string}} Paint */

/**
 * A fill, with an ink that can be read on it.
 * @param {string} fill as #rrggbb
 * @returns {Paint}
 */
function paint(fill) {
    const [red, green, blue] = [1, 3, 5].map((at) => parseInt(fill.slice(at, at + 2), 16) / 255);
    const luminance = 0.2126 * red ** 2.2 + 0.7152 * green ** 2.2 + 0.0722 * blue ** 2.2;
    return { fill, ink: luminance > 0.2 ? "#10141a" : "#ffffff" };
}

/** What holds now. After a change of theme, window or filter, make another. */
export class Palette {
    /**
     * @param {string[]} categories
     * @param {string[]} hidden
     */
    constructor(categories, hidden) {
        const style = getComputedStyle(document.documentElement);
        /** @param {string} name */
        const colour = (name) => style.getPropertyValue(`--${name}`).trim();
        this.scale = parseFloat(style.fontSize) / SMALLEST_FONT_PX;
        this.font = style.fontFamily;
        this.surface = colour("surface");
        this.raised = colour("raised");
        this.line = colour("line");
        this.grid = colour("grid");
        this.ink = colour("ink");
        this.muted = colour("muted");
        this.accent = colour("accent");
        this.faint = { fill: colour("faint"), ink: this.muted };
        this.match = paint(colour("match"));
        this.phases = [0, 1, 2, 3].map((phase) => paint(colour(`phase-${phase}`)));
        this.calls = Array.from({ length: CALL_COLOURS }, (_, i) => paint(colour(`call-${i}`)));
        this.categories = categories.map((name) =>
            hidden.includes(name) ? this.faint : paint(colour(name)),
        );
    }

    /**
     * A function keeps its colour from run to run.
     * @param {string} name
     */
    ofCall(name) {
        let hash = 0;
        for (let i = 0; i < name.length; i++)
            hash = Math.imul(hash ^ name.charCodeAt(i), 0x1000193);
        return this.calls[(hash >>> 8) % CALL_COLOURS];
    }
}

/** @param {string} category */
export function swatch(category) {
    const element = make("i", "swatch");
    element.style.background = `var(--${category})`;
    return element;
}

/**
 * The categories that have any time, the largest first.
 * @param {Breakdown} breakdown
 */
export function ranked(breakdown) {
    return Object.entries(breakdown)
        .filter(([, ns]) => ns > 0)
        .sort((a, b) => b[1] - a[1]);
}

/**
 * @param {Breakdown} breakdown
 * @param {number} whole what the full width stands for
 * @param {Breakdown} [model] whose order to follow
 */
export function stackedBar(breakdown, whole, model = breakdown) {
    const ordered = ranked(breakdown).sort((a, b) => model[b[0]] - model[a[0]]);
    const parts = ordered.map(([category, ns]) => {
        const part = swatch(category);
        part.style.width = `${(100 * ns) / whole}%`;
        part.title = `${category}: ${duration(ns)}`;
        return part;
    });
    return make("span", "stacked", ...parts);
}
