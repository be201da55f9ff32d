import { pathToFileURL } from "node:url";
import { chromium } from "playwright-core";

const QUIET = [
  "--disable-background-networking",
  "--disable-component-update",
  "--disable-sync",
  "--disable-quic",
  "--no-first-run",
];

export const launch = (executablePath) => chromium.launch({ executablePath, args: QUIET });

/** Opens a file offline. `troubles` gathers console errors, dialogs and requests for anything else. */
export async function openPage(browser, file, options = {}) {
  const page = await browser.newPage({ offline: true, ...options });
  const url = pathToFileURL(file).href;
  const troubles = [];
  page.on("console", (message) => troubles.push(message.text()));
  page.on("pageerror", (error) => troubles.push(error.message));
  page.on("dialog", (dialog) => troubles.push("a dialog") && dialog.dismiss());
  page.on("request", (request) => request.url() === url || troubles.push(request.url()));
  await page.goto(url);
  return { page, troubles };
}
