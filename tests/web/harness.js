// Starts `cua view` and Chromium, for the tests and the benchmark.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync } from "node:fs";
import { delimiter, join } from "node:path";
import { createInterface } from "node:readline";
import { chromium } from "playwright-core";

export function launchBrowser() {
    const executablePath = process.env.PATH.split(delimiter)
        .flatMap((folder) => ["chromium", "chromium-browser"].map((name) => join(folder, name)))
        .find(existsSync);
    if (!executablePath) throw new Error("chromium is not on PATH");
    const args = ["--disable-gpu", "--disable-quic", "--disable-background-networking"];
    return chromium.launch({ executablePath, args });
}

/** Resolves once the server listens. `stop` resolves to its exit status. */
export async function startServer(...words) {
    const child = spawn("cua", ["view", "--no-open", ...words]);
    let complaints = "";
    child.stderr.on("data", (text) => (complaints += text));
    const ended = once(child, "close");
    const [url] = await Promise.race([once(createInterface(child.stdout), "line"), ended]);
    if (typeof url !== "string") throw new Error(complaints);
    const stop = async () => {
        child.kill();
        return (await ended)[0];
    };
    return { url, pid: child.pid, stop };
}

/** Waits until the timeline and the rankings show what was last asked for. */
export function settled(page) {
    return page.waitForFunction(() => !document.querySelector("[aria-busy=true]"));
}
