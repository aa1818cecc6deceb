// Traces that are larger than a screen, or than an exported file.
import assert from "node:assert/strict";
import { statSync } from "node:fs";
import { resolve } from "node:path";
import { after, describe, it } from "node:test";
import { pathToFileURL } from "node:url";
import { launchBrowser, startServer } from "./harness.js";
import { cua, makeTrace, report, Viewer } from "./viewer.js";

const browser = await launchBrowser();

async function serve(t, trace) {
    const server = await startServer(trace);
    const viewer = await Viewer.open(t, browser, server.url);
    t.after(server.stop);
    return viewer;
}

function openExport(t, trace) {
    const path = resolve(`${trace}.html`);
    cua("export", "--format", "html", "-o", path, trace);
    assert.ok(statSync(path).size < 20e6);
    return Viewer.open(t, browser, pathToFileURL(path).href);
}

describe("the page", () => {
    after(() => browser.close());

    it("hands over no more of many calls than the pixels can show", async (t) => {
        const trace = makeTrace("calls", 4e6);
        const viewer = await serve(t, trace);
        const sizes = await viewer.page.evaluate(() =>
            performance.getEntriesByType("resource").map((entry) => entry.decodedBodySize),
        );
        assert.ok(Math.max(...sizes) < 1e6);
        const { calls } = report(trace).apis.find((api) => api.symbol === "api_300");
        await viewer.page.fill("#query", '"api_300"');
        await viewer.shows("#matches", `${calls.toLocaleString("en")} matches`);

        const exported = await openExport(t, trace);
        await exported.shows("#notes", /under 20 MB, calls and waits shorter than .* were folded/);
        await exported.shows("#facts", /4,000,000 calls/);
        await exported.page.click("#tab-slow");
        const [[duration]] = await exported.table("Duration");
        await exported.page.click("tbody tr");
        await exported.shows("#details b", duration);
    });

    it("finds one of very many processes", async (t) => {
        const trace = makeTrace("processes", 25000);
        const viewer = await serve(t, trace);
        assert.deepEqual(await viewer.names(), ["make -j4"]);
        await viewer.page.fill("#query", "-c unit_24000.c");
        await viewer.page.keyboard.press("Enter");
        await viewer.shows("#details", /Duration 40.0 ms .* -c unit_24000.c .* Makefile:3/);
        assert.equal(await viewer.colour("#row-p24000", 10, 0.23), await viewer.paint("file"));
        assert.ok((await viewer.names()).length < 40);
        assert.equal(await viewer.page.locator("#row-p24000 mark").count(), 1);

        const exported = await openExport(t, trace);
        await exported.shows("#notes", /processes and threads shorter than .* have no lane/);
    });
});
