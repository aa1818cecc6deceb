// Times the page on a trace, and prints the figures as JSON.
//
//   node tests/web/bench.js TRACE [WIDTHxHEIGHT]      with cua on PATH
//
// The first picture counts from the start of `cua view`, with the browser already running. A redraw
// counts from a key press until the frame with the full detail of the new view has been painted.
import { readFileSync } from "node:fs";
import { launchBrowser, settled, startServer } from "./harness.js";

const KEYS = "wwwwwddwwwwwaawwwwwddwwwwwaawwwwwssssssssssssssssssssssss";

/** Runs in the page. */
async function timeKeys(keys) {
    const timeline = document.getElementById("timeline");
    const times = [];
    for (const key of keys) {
        await new Promise((resolve) => setTimeout(resolve, 40));
        const start = performance.now();
        dispatchEvent(new KeyboardEvent("keydown", { key }));
        if (timeline.ariaBusy !== "true") continue;
        do await new Promise((resolve) => requestAnimationFrame(() => setTimeout(resolve)));
        while (timeline.ariaBusy === "true");
        times.push(performance.now() - start);
    }
    return times;
}

const [trace, size = "1920x1080"] = process.argv.slice(2);
const [width, height] = size.split("x").map(Number);
const browser = await launchBrowser();
const page = await browser.newPage({ viewport: { width, height } });

const start = performance.now();
const server = await startServer(trace);
try {
    const listening = performance.now();
    await page.goto(server.url);
    await settled(page);
    const shown = performance.now();
    const times = (await page.evaluate(timeKeys, KEYS)).sort((a, b) => a - b);
    const status = readFileSync(`/proc/${server.pid}/status`, "utf8");
    const figures = {
        read_ms: listening - start,
        first_picture_ms: shown - start,
        redraw_median_ms: times[Math.floor(times.length / 2)],
        redraw_p95_ms: times[Math.floor(times.length * 0.95)],
        redraw_max_ms: times.at(-1),
        server_peak_mb: /VmHWM:\s*(\d+)/.exec(status)[1] / 1024,
    };
    console.log(JSON.stringify(figures, (key, value) => (key ? Math.round(value) : value)));
} finally {
    await Promise.all([server.stop(), browser.close()]);
}
