// Spends 600 ms in the way that its first argument names. The second is server.py's port.
"use strict";
const { execFile, execFileSync } = require("node:child_process");
const { pbkdf2 } = require("node:crypto");
const { connect } = require("node:net");

const cpuMs = () => (process.cpuUsage().user + process.cpuUsage().system) / 1000;
const endMs = cpuMs() + 600;

function hashInPool() {
    if (cpuMs() < endMs) pbkdf2("word", "salt", 100000, 32, "sha512", hashInPool);
}

({
    sleep: () => setTimeout(() => {}, 600),
    cpu: () => {
        while (cpuMs() < endMs);
    },
    socket: () => connect(Number(process.argv[3]), "127.0.0.1").resume(),
    worker: hashInPool,
    child: () => execFile("sleep", ["0.6"]),
    polled: () => execFileSync("sleep", ["0.6"]),
})[process.argv[2]]();
