// Draws bars on a canvas whose width is a range of time.
//
// Callers count in CSS pixels and nanoseconds; the painter snaps both to the device's pixels. Bars
// too narrow to tell apart are summed into columns, so the cost of drawing follows the width.
/** @import {Paint, Palette} from "cua/palette.js" */
/** @import {Bars} from "cua/tile.js" */
/** @import {Range} from "cua/types.js" */
import { FOLDED } from "cua/tile.js";

const FONT_PX = 11;
const SHADES = 4;

/** @typedef {{paint: Paint, text: string}} Look */

export class Painter {
    /** @param {HTMLCanvasElement} canvas */
    constructor(canvas) {
        this.canvas = canvas;
        this.context = /** @type {CanvasRenderingContext2D} */ (
            canvas.getContext("2d", { alpha: false })
        );
        /** @type {Map<string, number>} at a font size of one pixel */
        this.textWidths = new Map();
        this.ratio = 1;
        this.unit = 1;
        this.from = 0;
        this.to = 1;
        this.pixelsPerNs = 1;
        this.font = "";
        this.surface = "";
        /** The colour behind text that may lie across several. */
        this.plate = "";
        this.fontPx = 0;
        this.colour = "";
        this.columnWidth = 1;
        this.columnCount = 0;
        this.cover = new Float32Array(0);
        this.weights = new Float32Array(0);
        this.leaders = new Uint32Array(0);
    }

    /**
     * Sizes and clears the canvas.
     * @param {Palette} palette
     * @param {Range} view
     */
    begin(palette, view) {
        const { canvas } = this;
        this.ratio = devicePixelRatio;
        this.unit = this.ratio * palette.scale;
        const width = Math.max(1, Math.round(canvas.clientWidth * this.ratio));
        const height = Math.max(1, Math.round(canvas.clientHeight * this.ratio));
        if (canvas.width !== width) canvas.width = width;
        if (canvas.height !== height) canvas.height = height;
        this.from = view.from;
        this.to = view.to;
        this.pixelsPerNs = width / (view.to - view.from);

        this.columnWidth = Math.max(1, Math.round(this.unit));
        this.columnCount = Math.ceil(width / this.columnWidth);
        if (this.leaders.length !== this.columnCount) {
            this.cover = new Float32Array(this.columnCount * palette.categories.length);
            this.weights = new Float32Array(this.columnCount);
            this.leaders = new Uint32Array(this.columnCount);
        }
        this.font = palette.font;
        this.surface = palette.surface;
        this.fontPx = 0;
        this.colour = "";
        this.context.textBaseline = "middle";
        this.fill(palette.surface, 0, 0, width, height);
    }

    /**
     * The device pixel of an instant, kept near the canvas.
     * @param {number} time
     */
    x(time) {
        const x = Math.round((time - this.from) * this.pixelsPerNs);
        return Math.max(-4, Math.min(this.canvas.width + 4, x));
    }

    /** @param {number} y in CSS pixels */
    y(y) {
        return Math.round(y * this.ratio);
    }

    /** @param {string} colour */
    use(colour) {
        if (colour !== this.colour) this.context.fillStyle = this.colour = colour;
    }

    /** @type {(colour: string, x: number, y: number, width: number, height: number) => void} */
    fill(colour, x, y, width, height) {
        this.use(colour);
        this.context.fillRect(x, y, width, height);
    }

    /**
     * A rectangle between two instants, at least a pixel wide.
     * @type {(colour: string, start: number, end: number, top: number, height: number) => void}
     */
    box(colour, start, end, top, height) {
        const x = this.x(start);
        const y = this.y(top);
        const width = Math.max(this.columnWidth, this.x(end) - x);
        this.fill(colour, x, y, width, Math.max(1, this.y(top + height) - y));
    }

    /** @type {(colour: string, start: number, end: number, top: number, height: number) => void} */
    outline(colour, start, end, top, height) {
        const line = Math.round(2 * this.unit);
        const x = this.x(start);
        this.context.strokeStyle = colour;
        this.context.lineWidth = line;
        this.context.strokeRect(
            x,
            this.y(top),
            Math.max(line, this.x(end) - x),
            this.y(height - 1),
        );
    }

    /**
     * Text in a box of device pixels, cut short to fit it.
     * @type {(text: string, ink: string, x: number, y: number, width: number, height: number) => void}
     */
    text(text, ink, x, y, width, height) {
        const size = Math.min(FONT_PX * this.unit, height - this.unit / 2);
        const left = Math.max(x, 0) + 4 * this.unit;
        const room = Math.min(x + width, this.canvas.width) - left - 2 * this.unit;
        if (!text || room < 2 * size) return;
        if (size !== this.fontPx) this.context.font = `${(this.fontPx = size)}px ${this.font}`;
        let full = this.textWidths.get(text);
        if (full === undefined)
            this.textWidths.set(text, (full = this.context.measureText(text).width / size));
        const fits = Math.floor((text.length * (room - size)) / (full * size));
        if (full * size > room && fits < 3) return;
        const shown = full * size <= room ? text : `${text.slice(0, fits)}…`;
        if (this.plate) {
            const margin = Math.round(height / 7);
            const wide = Math.min(full * size, room) + 2 * margin;
            this.fill(
                this.plate,
                Math.round(left - margin),
                y + margin,
                Math.round(wide),
                height - 2 * margin,
            );
        }
        this.use(ink);
        this.context.fillText(shown, left, y + height / 2 + this.unit / 2, room);
    }

    /**
     * Calls `drawWide` for the bars that get a box of their own, and `addNarrow` for each column
     * that another one touches, with the share of that bar that lies in the column.
     * @param {Bars} bars
     * @param {(index: number, x: number, width: number) => void} drawWide
     * @param {(index: number, column: number, share: number) => void} addNarrow
     */
    sweep(bars, drawWide, addNarrow) {
        const perNs = this.pixelsPerNs / this.columnWidth;
        for (let i = bars.find(this.from); i < bars.length && bars.start[i] <= this.to; i++) {
            const left = (bars.start[i] - this.from) * perNs;
            const right = (bars.end[i] - this.from) * perNs;
            if (right - left >= 3 && !(bars.flags[i] & FOLDED)) {
                const x = this.x(bars.start[i]);
                drawWide(i, x, this.x(bars.end[i]) - x);
                continue;
            }
            const last = Math.min(Math.floor(right), this.columnCount - 1);
            for (let column = Math.max(0, Math.floor(left)); column <= last; column++) {
                const inside = Math.min(right, column + 1) - Math.max(left, column);
                addNarrow(i, column, right > left ? inside / (right - left) : 1);
            }
        }
    }

    /**
     * Bars of one colour each. A column takes the colour of its longest, and is paler the less of
     * it they fill.
     * @param {Bars} bars
     * @param {number} top
     * @param {number} size
     * @param {(label: number) => Look} lookOf
     * @param {number} [palest] the opacity of a column that is nearly empty
     */
    bars(bars, top, size, lookOf, palest = 0.4) {
        if (!bars.length) return;
        const { cover, weights, leaders } = this;
        const y = this.y(top);
        const height = Math.max(1, this.y(top + size - 1) - y);
        const perNs = this.pixelsPerNs / this.columnWidth;
        cover.fill(0, 0, this.columnCount);
        weights.fill(0);
        this.sweep(
            bars,
            (i, x, width) => {
                const { paint, text } = lookOf(bars.label[i]);
                this.fill(paint.fill, x, y, width - (width > 4 ? 1 : 0), height);
                this.text(text, paint.ink, x, y, width, height);
            },
            (i, column, share) => {
                const weight = (bars.end[i] - bars.start[i] + 1e-3) * share * perNs;
                cover[column] +=
                    bars.flags[i] & FOLDED ? (bars.busy[i] + 1) * share * perNs : weight;
                if (weight <= weights[column]) return;
                weights[column] = weight;
                leaders[column] = bars.label[i];
            },
        );

        /** @param {number} column */
        const shadeOf = (column) => Math.min(SHADES, Math.ceil(cover[column] * SHADES * 1.5));
        for (let first = 0, end; first < this.columnCount; first = end) {
            const shade = shadeOf(first);
            end = first + 1;
            if (!shade) continue;
            while (
                end < this.columnCount &&
                leaders[end] === leaders[first] &&
                shadeOf(end) === shade
            )
                end++;
            const { paint, text } = lookOf(leaders[first]);
            const [x, width] = [first * this.columnWidth, (end - first) * this.columnWidth];
            this.context.globalAlpha = palest + ((1 - palest) * (shade - 1)) / (SHADES - 1);
            this.fill(paint.fill, x, y, width, height);
            if (shade === SHADES) this.text(text, paint.ink, x, y, width, height);
        }
        this.context.globalAlpha = 1;
    }

    /**
     * Spans, each a stack of its categories by their shares.
     * @param {Bars} bars
     * @param {number} top
     * @param {number} size
     * @param {Paint[]} paints by category
     * @param {(label: number) => Look} lookOf
     */
    spans(bars, top, size, paints, lookOf) {
        if (!bars.length) return;
        const { cover } = this;
        const { categories, parts } = bars;
        const y = this.y(top);
        const height = this.y(top + size - 1) - y;
        /** @type {{label: number, x: number, end: number}[]} neighbours that are alike share one */
        const captions = [];
        cover.fill(0);
        this.sweep(
            bars,
            (i, x, width) => {
                this.stack(parts, i * categories, paints, x, y, width, height);
                const last = captions.at(-1);
                if (last?.label === bars.label[i] && last.end === x) last.end = x + width;
                else captions.push({ label: bars.label[i], x, end: x + width });
            },
            (i, column, share) => {
                for (let k = 0; k < categories; k++)
                    cover[column * categories + k] += parts[i * categories + k] * share;
            },
        );
        for (let column = 0; column < this.columnCount; column++) {
            const x = column * this.columnWidth;
            this.stack(cover, column * categories, paints, x, y, this.columnWidth, height);
        }
        for (const { label, x, end } of captions) {
            const { paint, text } = lookOf(label);
            if (end - x < 6 * this.unit) continue;
            for (const edge of [x, end]) this.fill(this.surface, edge - 1, y, 1, height);
            this.plate = paint.fill;
            this.text(text, paint.ink, x, y, end - x, height);
        }
        this.plate = "";
    }

    /**
     * @type {(parts: Float32Array | Float64Array, first: number, paints: Paint[], x: number,
     *   y: number, width: number, height: number) => void}
     */
    stack(parts, first, paints, x, y, width, height) {
        let total = 0;
        for (let k = 0; k < paints.length; k++) total += parts[first + k];
        for (let k = 0, sum = 0, below = 0; total && below < height && k < paints.length; k++) {
            sum += parts[first + k];
            const upTo = Math.round((height * sum) / total);
            if (upTo > below) this.fill(paints[k].fill, x, y + height - upTo, width, upTo - below);
            below = upTo;
        }
    }
}
