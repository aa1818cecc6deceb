// Drives the page as a user would, and reads back what it shows.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { settled } from "./harness.js";

export const MS = 1e6;
export const HOSTILE = `</script><img src=x onerror="document.title='owned'"><!--\ufffd`;

export const cua = (...words) => execFileSync("cua", words, { encoding: "utf8", maxBuffer: 1e8 });
export const report = (...words) => JSON.parse(cua("report", "--json", ...words));

/** See make_trace.c for what each kind holds. */
export function makeTrace(kind, number, path = `${kind}-${number}.trace`) {
    execFileSync(`${process.env.CUA_BUILD}/tests/make_trace`, [kind, String(number), path]);
    return path;
}

export class Viewer {
    /** The test fails if the page logs an error or asks for anything but `url` and its parts. */
    static async open(test, browser, url, fragment = "", options = {}) {
        const page = await browser.newPage({ viewport: { width: 1280, height: 900 }, ...options });
        page.setDefaultTimeout(60000);
        const faults = [];
        page.on("console", (message) => message.type() === "error" && faults.push(message.text()));
        page.on("pageerror", (error) => faults.push(error.message));
        page.on("request", (request) => {
            if (![url, "data:"].some((start) => request.url().startsWith(start)))
                faults.push(request.url());
        });
        test.after(async () => {
            const failure = await page.textContent("#failure");
            await page.close();
            assert.deepEqual([...faults, failure], [""]);
        });
        await page.goto(`${url}#${fragment}`);
        await settled(page);
        return new Viewer(page);
    }

    constructor(page) {
        this.page = page;
    }

    /** Waits until `read` gives `expected`, or text that matches it. */
    async until(read, expected) {
        for (const deadline = Date.now() + 60000; ; await this.page.waitForTimeout(30)) {
            const value = await read();
            try {
                if (expected instanceof RegExp) return assert.match(value, expected);
                return assert.deepEqual(value, expected);
            } catch (error) {
                if (Date.now() > deadline) throw error;
            }
        }
    }

    /** Runs of white space read as one space. */
    shows(selector, expected) {
        const read = async () => (await this.page.innerText(selector)).replace(/\s+/g, " ");
        return this.until(read, expected);
    }

    async parameter(name) {
        const fragment = await this.page.evaluate(() => location.hash.slice(1));
        return new URLSearchParams(fragment).get(name);
    }

    /** Waits until the URL holds this range, in ms, to within `slack`. */
    holds(name, from, to, slack = 0) {
        const read = async () => {
            const ends = ((await this.parameter(name)) ?? "").split("-").map((ns) => ns / MS);
            const near = Math.abs(ends[0] - from) <= slack && Math.abs(ends[1] - to) <= slack;
            return near ? [from, to] : ends;
        };
        return this.until(read, [from, to]);
    }

    names() {
        return this.page.locator("#tree .name").allTextContents();
    }

    /** The cells of some columns of the table, for each row. */
    table(...titles) {
        return this.page.evaluate((titles) => {
            const [head, ...rows] = [...document.querySelectorAll("tr")].map((row) =>
                [...row.cells].map((cell) => cell.textContent),
            );
            return rows.map((cells) => titles.map((title) => cells[head.indexOf(title)]));
        }, titles);
    }

    /** The point `down` pixels into a row (or an element), at a share of the timeline's width. */
    async point(selector, down, share) {
        const row = await this.page.locator(selector).boundingBox();
        const lanes = await this.page.locator("#lanes").boundingBox();
        return [lanes.x + share * lanes.width, row.y + down];
    }

    async hover(...place) {
        await settled(this.page);
        await this.page.mouse.move(...(await this.point(...place)));
    }

    async drag(from, to) {
        await this.page.mouse.move(...from);
        await this.page.mouse.down();
        await this.page.mouse.move(...to, { steps: 3 });
        await this.page.mouse.up();
    }

    /** The canvas's colour at a point, as #rrggbb. */
    async colour(...place) {
        await settled(this.page);
        return this.page.evaluate(
            ([x, y]) => {
                const canvas = document.getElementById("lanes");
                const box = canvas.getBoundingClientRect();
                const { data } = canvas.getContext("2d").getImageData(x - box.x, y - box.y, 1, 1);
                return `#${((1 << 24) | (data[0] << 16) | (data[1] << 8) | data[2]).toString(16).slice(1)}`;
            },
            await this.point(...place),
        );
    }

    paint(name) {
        return this.page.evaluate(
            (name) => getComputedStyle(document.documentElement).getPropertyValue(`--${name}`),
            name,
        );
    }
}
