// The overview strip: the whole recording, and the part of it that is in view.
/** @import {Run} from "cua/run.js" */
/** @import {Tile} from "cua/tile.js" */
/** @import {Timeline} from "cua/timeline.js" */
import { byId, followDrag } from "cua/dom.js";
import { Painter } from "cua/painter.js";
import { SPANS } from "cua/tile.js";

const BINS = 600;

/**
 * How many calls began when, as a skyline.
 * @param {Painter} painter
 * @param {Run} run
 * @param {string} colour
 * @param {number} top
 * @param {number} height
 */
function drawCalls(painter, { document }, colour, top, height) {
    const most = Math.max(...document.call_density);
    const step = Math.floor(document.wall_ns / document.call_density.length) + 1;
    document.call_density.forEach((calls, bin) => {
        const size = Math.max(1, (height * calls) / most);
        if (calls) painter.box(colour, bin * step, (bin + 1) * step, top + height - size, size);
    });
}

/**
 * @param {Timeline} timeline
 * @param {Painter} painter
 * @param {Tile[]} tiles one for each run
 */
function draw({ palette, runs, store }, painter, tiles) {
    painter.begin(palette, { from: 0, to: store.wall });
    const height = painter.canvas.clientHeight / runs.length;
    const look = { paint: palette.faint, text: "" };
    runs.forEach((run, i) => {
        const { has_waits, call_density } = run.document;
        const calls = call_density.length ? (has_waits ? height / 2 : height) : 0;
        drawCalls(painter, run, palette.phases[3].fill, i * height + 1, calls - 2);
        if (has_waits)
            painter.spans(
                tiles[i].bars(0, SPANS),
                i * height + calls,
                height - calls,
                palette.categories,
                () => look,
            );
    });
}

/**
 * Dragging the window moves it; dragging elsewhere marks out a new one.
 * @param {Timeline} timeline
 * @param {PointerEvent} press
 */
function press({ store }, press) {
    const box = byId("overview").getBoundingClientRect();
    /** @param {PointerEvent} event */
    const timeAt = (event) => ((event.clientX - box.left) / box.width) * store.wall;
    const { from, to } = store.state.view;
    const time = timeAt(press);
    const moves = time > from && time < to && to - from < store.wall;
    followDrag(
        press,
        (event) => {
            const now = Math.max(0, Math.min(store.wall, timeAt(event)));
            if (moves) store.show(from + now - time, to + now - time);
            else store.show(Math.min(time, now), Math.max(time, now));
        },
        () => store.show(time - (to - from) / 2, time + (to - from) / 2),
    );
}

/** @param {Timeline} timeline */
export async function startOverview(timeline) {
    const { store, source, runs } = timeline;
    const element = byId("overview");
    element.addEventListener("pointerdown", (event) => press(timeline, event));
    element.addEventListener("dblclick", () => store.show(0, store.wall));
    store.watch(["view"], () => {
        const { from, to } = store.state.view;
        byId("window").style.left = `${(100 * from) / store.wall}%`;
        byId("window").style.width = `${(100 * (to - from)) / store.wall}%`;
    });

    const request = {
        from: 0,
        to: store.wall,
        step: Math.ceil(store.wall / BINS),
        threads: [0],
        q: "",
    };
    const tiles = await Promise.all(runs.map((run) => source.tile(run.index, request)));
    const painter = new Painter(/** @type {HTMLCanvasElement} */ (element.firstElementChild));
    const redraw = () => draw(timeline, painter, tiles);
    timeline.addEventListener("style", redraw);
    redraw();
}
