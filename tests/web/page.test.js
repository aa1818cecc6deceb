// The page on the one-second story of make_trace.c, served and exported. A share of the timeline's
// width is so many seconds, and rows are #row-p3 (process 3), -t4 (thread 4), -c3 (its calls).
import assert from "node:assert/strict";
import { resolve } from "node:path";
import { after, before, describe, it } from "node:test";
import { pathToFileURL } from "node:url";
import { launchBrowser, settled, startServer } from "./harness.js";
import { cua, HOSTILE, makeTrace, MS, report, Viewer } from "./viewer.js";

const trace = makeTrace("story", 350);
const browser = await launchBrowser();
const server = await startServer(trace);

function testBothForms(open) {
    it("agrees with the terminal, and keeps names as text", async (t) => {
        const viewer = await open(t);
        const { page } = viewer;
        assert.equal(await page.textContent("#verdict"), report(trace).verdict);
        await viewer.shows("#legend", /dns ?350 ms · 35% sleep ?280 ms · 28%/);
        await viewer.shows("#facts", /^1.00 s · 3 processes · 4 threads · 1,003 calls/);
        await page.click("#row-p3 .name");
        await viewer.shows("#details", /Started from job.sh:8 Ended status 0/);
        await viewer.shows("#details code", /^client '<\/script><img src=x onerror/);
        await page.click("#tab-apis");
        assert.ok((await viewer.table("Function")).flat().includes(HOSTILE));
        assert.equal(await page.locator("img").count(), 0);
        assert.equal(await page.title(), "job.sh · cua");
    });

    it("draws waits, the critical path and calls with their waits inside", async (t) => {
        const viewer = await open(t);
        const [dns, sleep, ink] = await Promise.all(
            ["dns", "sleep", "ink"].map((name) => viewer.paint(name)),
        );
        assert.equal(await viewer.colour("#row-p2", 10, 0.35), sleep);
        assert.equal(await viewer.colour("#row-p3", 10, 0.75), dns);
        assert.equal(await viewer.colour(".pinned", 10, 0.75), dns);
        assert.equal(await viewer.colour("#row-c3", 25, 0.75), dns);
        assert.equal(await viewer.colour("#row-p3", 19, 0.75), ink);
        assert.notEqual(await viewer.colour("#row-p1", 29, 0.75), ink);

        await viewer.hover("#row-c3", 9, 0.5);
        await viewer.shows("#tooltip", /^fetch Duration 430 ms Start 420 ms Library libapi.so/);
        await viewer.hover("#row-p1", 6, 0.06);
        await viewer.shows("#tooltip", /^Phase: init Duration 80.0 ms/);
        await viewer.page.mouse.click(...(await viewer.point("#row-c3", 25, 0.5)));
        await viewer.shows(
            "#details",
            /Duration 350 ms .* Target config.internal Site client.c:88/,
        );
        await viewer.shows("#details ol", "resolve (client.c:88) main (client.c:120)");
    });

    it("searches calls, waits and processes", async (t) => {
        const viewer = await open(t);
        const { page } = viewer;
        await page.keyboard.press("/");
        await page.keyboard.type("TICK");
        await viewer.shows("#matches", "1,000 matches");
        await page.keyboard.press("Enter");
        await viewer.shows("#details", /^tick Duration 50.0 µs Start 850.000 0 ms/);
        assert.equal(await viewer.colour("#row-c3", 9, 0.7), await viewer.paint("match"));
        await page.keyboard.press("Enter");
        await viewer.shows("#details", /Start 850.100 0 ms/);
        await page.keyboard.press("Shift+Enter");
        await viewer.shows("#details", /Start 850.000 0 ms/);
        await page.keyboard.press("Shift+Enter");
        await viewer.shows("#details", /Start 949.900 0 ms/);

        await page.fill("#query", "</script>");
        await viewer.shows("#matches", "3 matches");
        await page.fill("#query", '"tic"');
        await viewer.shows("#matches", "0 matches");
        await page.fill("#query", "0.28");
        await page.keyboard.press("Enter");
        await viewer.shows("#details", /^sleep 0.28 Duration 300 ms/);
    });

    it("sorts the APIs, and zooms to a hot spot or a slow call", async (t) => {
        const viewer = await open(t);
        const { page } = viewer;
        await page.click("td:text-is('config.internal')");
        await viewer.holds("view", 362.5, 887.5);
        await viewer.shows("#details", /^Looking up a name Duration 350 ms/);

        await page.click("#tab-apis");
        await page.click("#sort-Calls");
        assert.deepEqual((await viewer.table("Function", "Calls", "Total"))[0], [
            "tick",
            "1,000",
            "50.0 ms",
        ]);
        await page.click("#sort-Max");
        await page.click("#sort-Max");
        assert.deepEqual((await viewer.table("Max")).flat(), [
            "90.0 µs",
            "5.00 ms",
            "10.0 ms",
            "430 ms",
        ]);
        await page.click("td:text-is('tick')");
        const bins = await page.$$eval("#details .histogram i", (bars) => bars.map((i) => i.title));
        assert.deepEqual(bins, ["32.8 µs to 65.5 µs: 999 calls", "65.5 µs to 131 µs: 1 call"]);
        await page.click("text=Go to the longest call");
        await viewer.holds("view", 899.9775, 900.1125);

        await page.click("#tab-slow");
        await page.click("td:text-is('parse')");
        await viewer.holds("view", 427.5, 442.5);
        await viewer.shows("#details", /^parse Duration 10.0 ms/);
    });

    it("filters by category", async (t) => {
        const viewer = await open(t);
        await viewer.page.click(".chip[value=sleep]", { modifiers: ["Shift"] });
        await viewer.until(() => viewer.table("Category", "Total"), [["sleep", "280 ms"]]);
        assert.equal(await viewer.colour("#row-p3", 10, 0.75), await viewer.paint("faint"));
        await viewer.page.click("text=show all");
        assert.equal(await viewer.colour("#row-p3", 10, 0.75), await viewer.paint("dns"));
    });
}

function testExported() {
    const url = pathToFileURL(resolve("story.html")).href;
    const open = (t, fragment) => Viewer.open(t, browser, url, fragment, { offline: true });
    before(() => cua("export", "--format", "html", "-o", "story.html", trace));
    testBothForms(open);

    it("says that a range needs the server", async (t) => {
        const viewer = await open(t, "selection=100-200");
        await viewer.shows(".range-verdict", /whole run.*cua view/);
    });
}

function testServed() {
    const open = (t, ...rest) => Viewer.open(t, browser, server.url, ...rest);
    testBothForms(open);

    it("zooms and pans by keys, wheel, drag and overview", async (t) => {
        const viewer = await open(t, `view=${400 * MS}-${700 * MS}`);
        const { page } = viewer;
        const moves = { w: [450, 650], d: [480, 680], a: [450, 650], s: [400, 700] };
        for (const [key, view] of Object.entries(moves)) {
            await page.keyboard.press(key);
            await viewer.holds("view", ...view);
        }
        await viewer.hover("#row-t4", 10, 0.5);
        await page.mouse.wheel(0, -250);
        await viewer.holds("view", 475, 625, 1);
        await viewer.drag(
            await viewer.point("#row-t4", 10, 0.7),
            await viewer.point("#row-t4", 10, 0.2),
        );
        await viewer.holds("view", 550, 700, 1);
        await viewer.drag(
            await viewer.point("#overview", 10, 0.1),
            await viewer.point("#overview", 10, 0.3),
        );
        await viewer.holds("view", 100, 300, 2);
        await page.keyboard.press("0");
        await viewer.until(() => viewer.parameter("view"), null);
    });

    it("folds short calls until they are wide enough", async (t) => {
        const viewer = await open(t);
        await viewer.hover("#row-c3", 9, 0.88);
        await viewer.shows("#tooltip", /^2[01] short calls Duration 1.0[05] ms/);
        await viewer.page.evaluate(
            (view) => (location.hash = view),
            `view=${900 * MS}-${901 * MS}`,
        );
        await viewer.until(async () => {
            await viewer.hover("#row-c3", 9, 0.04 + Math.random() / 100);
            return viewer.page.textContent("#tooltip");
        }, /^tickDuration90.0 µs/);
    });

    it("ranks a selected range as cua report does", async (t) => {
        const viewer = await open(t, `selection=${700 * MS}-${900 * MS}`);
        await viewer.shows(
            ".range-verdict",
            report("--from", "700ms", "--to", "900ms", trace).verdict,
        );
        assert.deepEqual((await viewer.table("Category", "Total")).sort(), [
            ["cpu", "100 ms"],
            ["dns", "100 ms"],
        ]);
        await viewer.page.click("#tab-apis");
        assert.deepEqual((await viewer.table("Function", "Total")).slice(0, 2), [
            ["fetch", "150 ms"],
            ["tick", "25.0 ms"],
        ]);

        await viewer.drag(
            await viewer.point(".zoom", 10, 0.35),
            await viewer.point(".zoom", 10, 0.15),
        );
        await viewer.holds("selection", 150, 350, 2);
        await viewer.shows(".range-verdict", /100%.*sleep/);
        await viewer.page.keyboard.press("Escape");
        await viewer.shows("#tab-apis", /4$/);
    });

    it("works by keyboard alone, and comes back to the same view", async (t) => {
        const viewer = await open(t);
        const { page } = viewer;
        const press = async (...keys) => {
            for (const key of keys) await page.keyboard.press(key);
        };
        await press("/", "Escape", "ArrowDown", "ArrowDown", ".", ".");
        await viewer.shows("#details", /^Sleeping Duration 280 ms/);
        await press("f", "r", "ArrowDown", "ArrowLeft");
        const names = ["job.sh", "sleep 0.28", (await viewer.names())[2]];
        assert.deepEqual(await viewer.names(), names);
        await viewer.until(() => viewer.parameter("toggled"), "p3");
        await page.reload();
        await settled(page);
        assert.deepEqual(await viewer.names(), names);
        await viewer.holds("view", 40, 460);
        await viewer.shows("#scope", /110 ms – 390 ms/);
    });

    it("shows the children of a collapsed process, and opens them", async (t) => {
        const viewer = await open(t);
        await viewer.page.click("#row-p1 .twisty");
        assert.deepEqual(await viewer.names(), ["job.sh"]);
        await viewer.page.mouse.dblclick(...(await viewer.point("#row-p1", 40, 0.2)));
        await viewer.holds("view", 25, 475);
        assert.equal((await viewer.names()).length, 5);
    });

    it("follows the system's theme, and survives a nonsensical URL", async (t) => {
        const nonsense = "view=9-1&selection=x&scroll=1e9&tab=%&sort=?&toggled=..&hidden=no";
        const viewer = await open(t, nonsense, { colorScheme: "dark" });
        const dark = await viewer.colour("#row-t4", 10, 0.95);
        await viewer.page.click("#theme");
        assert.deepEqual([dark, await viewer.colour("#row-t4", 10, 0.95)], ["#14171d", "#ffffff"]);
    });

    it("shows a real recording, with a wait inside its call", async (t) => {
        const script = "sleep 1; true";
        cua("run", "-q", "-o", "real.trace", "-x", "nanosleep@libc.so*", "sh", "-c", script);
        const real = await startServer("real.trace");
        const viewer = await Viewer.open(t, browser, real.url);
        t.after(real.stop);
        assert.equal(await viewer.page.textContent("#verdict"), report("real.trace").verdict);
        assert.deepEqual((await viewer.names()).slice(1), ["sleep 1", "API calls"]);
        await viewer.page.click("#tab-slow");
        await viewer.page.click("tbody tr");
        await viewer.shows("#details", /^nanosleep .* Process sleep/);
        assert.equal(await viewer.colour(".row.calls", 25, 0.4), await viewer.paint("sleep"));
    });

    it("shows a baseline on the same scale, with the diff, from a JSON trace", async (t) => {
        const slow = makeTrace("story", 1350, "slow.json");
        const both = await startServer("--baseline", trace, slow);
        const viewer = await Viewer.open(t, browser, both.url);
        t.after(both.stop);
        await viewer.shows("#verdict", /^1.00 s slower.*DNS.*config.internal/);
        const [total] = await viewer.table("Baseline", "New", "Change", "Finding");
        assert.deepEqual(total, ["1.00 s", "2.00 s", "+1.00 s (+100%)", "regression"]);
        const dns = await viewer.paint("dns");
        assert.equal(await viewer.colour("#row-bp3", 10, 0.39), dns);
        assert.notEqual(await viewer.colour("#row-bp3", 10, 0.41), dns);
        assert.equal(await viewer.colour("#row-p3", 10, 0.89), dns);
    });
}

describe("the page", () => {
    after(() => Promise.all([server.stop(), browser.close()]));
    describe("exported", testExported);
    describe("served", testServed);
});
