// Usage: node speedscope.js FILE...
// Opens each FILE in speedscope, and prints the rows of its table: total, self and name.
import { launchBrowser } from "../web/harness.js";

const home = new URL("node_modules/speedscope/dist/release/index.html", import.meta.url);
const browser = await launchBrowser();
try {
    for (const file of process.argv.slice(2)) {
        const page = await browser.newPage();
        await page.route(/^https?:/, (route) => route.abort());
        await page.goto(home.href);
        await page.setInputFiles("input[type=file]", file);
        await page.getByText("Sandwich").click();
        await page.getByText("Symbol Name").waitFor();
        await page.locator("td:visible").first().waitFor();
        for (const row of await page.locator("tr:has(td):visible").all())
            console.log((await row.locator("td").allTextContents()).join(" | "));
    }
} finally {
    await browser.close();
}
