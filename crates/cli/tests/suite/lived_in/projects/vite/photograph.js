import { chromium } from "playwright-core";

const chromiumSandbox = process.argv.includes("--with-sandbox");
const browser = await chromium.launch({ executablePath: "/usr/bin/chromium", chromiumSandbox });
const page = await browser.newPage();
await page.goto("http://localhost:5173");
console.log(await page.textContent("h1"));
await page.screenshot({ path: "page.png" });
await browser.close();
