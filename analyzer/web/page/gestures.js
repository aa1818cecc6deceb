// The wheel, the pointer and the keys, on the timeline.
/** @import {Timeline} from "cua/timeline.js" */
import { describeItem } from "cua/details.js";
import { byId, clamp, fill, followDrag } from "cua/dom.js";
import { revealProcess } from "cua/reveal.js";
import { makeItem, stripBars } from "cua/scenery.js";
import { firstIndex } from "cua/tile.js";

const KEY_ZOOM = 1.5;
const KEY_PAN = 0.15;
const WHEEL_PX_PER_DOUBLING = 250;
const WHEEL_PX_PER_LINE = 32;

export class Gestures {
    /** @param {Timeline} timeline */
    constructor(timeline) {
        this.timeline = timeline;
        this.store = timeline.store;
        this.tooltip = byId("tooltip");
        /** Where the keys zoom, as a share of the width: at the pointer, if that is there. */
        this.anchor = 0.5;

        const { canvas } = timeline;
        canvas.addEventListener("wheel", (event) => this.wheel(event), { passive: false });
        canvas.addEventListener("pointerdown", (event) => this.press(event));
        canvas.addEventListener("pointermove", (event) => this.hover(event));
        canvas.addEventListener("dblclick", () => this.framePicked());
        canvas.addEventListener("pointerleave", () => {
            this.anchor = 0.5;
            this.tooltip.hidden = true;
        });
        this.store.watch(["view", "scroll", "selection"], () => (this.tooltip.hidden = true));
        this.bindKeys();
    }

    /** @param {WheelEvent} event */
    wheel(event) {
        event.preventDefault();
        const scale = event.deltaMode === event.DOM_DELTA_PIXEL ? 1 : WHEEL_PX_PER_LINE;
        const [across, down] = [event.deltaX * scale, event.deltaY * scale];
        const width = this.timeline.canvas.clientWidth;
        if (event.shiftKey) this.timeline.scroll(this.store.state.scroll + (down || across));
        else if (Math.abs(across) > Math.abs(down)) this.store.pan(across / width);
        else this.store.zoom(2 ** (-down / WHEEL_PX_PER_DOUBLING), event.offsetX / width);
    }

    /** @param {PointerEvent} press */
    press(press) {
        if (press.button) return;
        const { timeline, store } = this;
        const { view, scroll } = store.state;
        const time = timeline.timeAt(press.offsetX);
        const selects = press.shiftKey || press.offsetY < timeline.rulerHeight;
        /** @param {PointerEvent} event */
        const drag = (event) => {
            const moved = (event.clientX - press.clientX) / timeline.canvas.clientWidth;
            const ns = moved * (view.to - view.from);
            if (selects) return store.select(time, time + ns);
            store.show(view.from - ns, view.to - ns);
            timeline.scroll(scroll + press.clientY - event.clientY);
        };
        followDrag(press, drag, () => {
            if (selects) store.set({ selection: null });
            else timeline.pick(timeline.itemAt(press.offsetX, press.offsetY));
        });
    }

    /** @param {PointerEvent} event */
    hover(event) {
        const { timeline, tooltip } = this;
        this.anchor = event.offsetX / timeline.canvas.clientWidth;
        const item = event.buttons ? undefined : timeline.itemAt(event.offsetX, event.offsetY);
        const selects = event.shiftKey || event.offsetY < timeline.rulerHeight;
        timeline.canvas.style.cursor = selects ? "col-resize" : item ? "pointer" : "grab";
        tooltip.hidden = !item;
        if (!item) return;
        fill(tooltip, ...describeItem(item));
        const below = event.clientY + 18;
        const fits = below + tooltip.offsetHeight < innerHeight;
        tooltip.style.left = `${clamp(event.clientX + 12, 0, innerWidth - tooltip.offsetWidth - 8)}px`;
        tooltip.style.top = `${fits ? below : event.clientY - tooltip.offsetHeight - 10}px`;
    }

    framePicked() {
        const { picked } = this.timeline;
        const { selection } = this.store.state;
        if (picked?.strip.kind === "shelf" && picked.process)
            revealProcess(this.timeline, picked.run, picked.process);
        else if (picked) this.store.frame(picked.start, picked.end);
        else if (selection) this.store.frame(selection.from, selection.to);
    }

    /**
     * Picks the next bar on the strip of the picked thing, or the one before.
     * @param {number} direction
     */
    step(direction) {
        const { timeline, store } = this;
        const { picked } = timeline;
        const row = [...timeline.pinned, ...timeline.layout.rows].find(
            ({ key }) => key === picked?.key,
        );
        if (!picked || !row) return;
        const { from, to } = store.state.view;
        const bars = stripBars(row, picked.strip);
        const onBar = picked.kind !== "process" || picked.strip.kind === "shelf";
        const after = firstIndex(bars.length, (i) => bars.start[i] > picked.start);
        const before = firstIndex(bars.length, (i) => bars.start[i] >= picked.start) - 1;
        const index = onBar ? (direction > 0 ? after : before) : bars.find(from);
        if (index < 0 || index >= bars.length) return store.pan(direction * KEY_PAN);
        const item = makeItem(row, picked.strip, bars, index);
        timeline.pick(item);
        if (item.start > to || item.end < from) store.pan((item.start - from) / (to - from) - 0.5);
    }

    bindKeys() {
        const { timeline, store } = this;
        /** @type {Record<string, () => void>} */
        const actions = {
            w: () => store.zoom(KEY_ZOOM, this.anchor),
            s: () => store.zoom(1 / KEY_ZOOM, this.anchor),
            a: () => store.pan(-KEY_PAN),
            d: () => store.pan(KEY_PAN),
            0: () => store.show(0, store.wall),
            f: () => this.framePicked(),
            r: () => {
                const { from, to } = store.state.view;
                store.select(timeline.picked?.start ?? from, timeline.picked?.end ?? to);
            },
            ".": () => this.step(1),
            ",": () => this.step(-1),
            "/": () => byId("query").focus(),
            "?": () => byId("show-help").click(),
            escape: () => {
                if (timeline.picked) timeline.pick(undefined);
                else store.set(store.state.selection ? { selection: null } : { query: "" });
            },
        };
        addEventListener("keydown", (event) => {
            const action = actions[event.key.toLowerCase()];
            const taken = event.target instanceof Element && event.target.closest("input, dialog");
            if (!action || taken || event.ctrlKey || event.metaKey || event.altKey) return;
            event.preventDefault();
            action();
        });
        for (const element of timeline.element.querySelectorAll("button"))
            element.addEventListener("click", actions[element.value]);
    }
}
