// Any two categories stay apart for colour-blind readers, in both themes.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { it } from "node:test";

const read = (path) => readFileSync(new URL(`../../${path}`, import.meta.url), "utf8");
const categories = [...read("format/category.h").matchAll(/X\(\w+, "(\w+)"\)/g)].map(
    (row) => row[1],
);
const [light, dark] = read("analyzer/web/page/style.css")
    .split("}", 2)
    .map((rule) => {
        const pairs = [...rule.matchAll(/--([\w-]+): #(\w{6})/g)];
        return Object.fromEntries(pairs.map(([, name, hex]) => [name, hex]));
    });

/** On linear RGB, by rows: Machado, Oliveira and Fernandes (2009), at full severity. */
const SIGHTS = {
    usual: "1 0 0  0 1 0  0 0 1",
    protanopia: ".152 1.053 -.205  .115 .786 .099  -.004 -.048 1.052",
    deuteranopia: ".367 .861 -.228  .280 .673 .047  -.012 .043 .969",
    tritanopia: "1.256 -.077 -.179  -.078 .931 .148  .005 .691 .304",
};
const TO_XYZ_OVER_WHITE = ".434 .376 .190  .213 .715 .072  .018 .109 .873";
const LEAST_DISTANCE = 12;

function multiply(matrix, vector) {
    const rows = matrix.split("  ").map((row) => row.split(" "));
    return rows.map((row) =>
        Math.max(
            0,
            row.reduce((sum, cell, i) => sum + cell * vector[i], 0),
        ),
    );
}

function toLab(hex, sight) {
    const linear = [...Buffer.from(hex, "hex")].map((byte) => (byte / 255) ** 2.2);
    const [x, y, z] = multiply(TO_XYZ_OVER_WHITE, multiply(sight, linear)).map(Math.cbrt);
    return [116 * y - 16, 500 * (x - y), 200 * (y - z)];
}

for (const [theme, colours] of Object.entries({ light, dark: { ...light, ...dark } })) {
    it(`tells the categories apart in the ${theme} theme`, () => {
        assert.ok(categories.length > 1);
        const alike = [];
        for (const [name, sight] of Object.entries(SIGHTS))
            for (const a of categories)
                for (const b of categories.filter((other) => other > a)) {
                    const [one, two] = [a, b].map((category) => toLab(colours[category], sight));
                    const distance = Math.hypot(...one.map((value, i) => value - two[i]));
                    if (distance < LEAST_DISTANCE) alike.push(`${name}: ${a} ${b} ${distance}`);
                }
        assert.deepEqual(alike, []);
    });
}
