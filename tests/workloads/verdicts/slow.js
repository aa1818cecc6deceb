// Spends 600 ms in the way that its first argument names. The second is server.py's port.
"use strict";
const { execFile, execFileSync } = require("node:child_process");
const { pbkdf2, randomBytes } = require("node:crypto");
const { connect } = require("node:net");
const { gzip } = require("node:zlib");

const cpuMs = () => (process.cpuUsage().user + process.cpuUsage().system) / 1000;
const endMs = cpuMs() + 600;
const ask = () => connect(Number(process.argv[3]), "127.0.0.1").resume();

function hashInPool() {
    if (cpuMs() < endMs) pbkdf2("word", "salt", 100000, 32, "sha512", hashInPool);
}

// Each 16 KB is a job of its own, and takes less than a millisecond.
function compressInPool() {
    if (cpuMs() < endMs) gzip(randomBytes(1 << 20), compressInPool);
}

function askWithTicks() {
    const ticks = setInterval(() => {}, 50);
    ask().on("close", () => clearInterval(ticks));
}

({
    sleep: () => setTimeout(() => {}, 600),
    cpu: () => {
        while (cpuMs() < endMs);
    },
    socket: ask,
    ticks: askWithTicks,
    jobs: compressInPool,
    worker: hashInPool,
    child: () => execFile("sleep", ["0.6"]),
    polled: () => execFileSync("sleep", ["0.6"]),
})[process.argv[2]]();
