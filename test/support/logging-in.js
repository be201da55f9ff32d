// A user who logs in, with no browser: follows redirects, keeps cookies and fills in the one form.
import { inProcessWith } from "./in-process.js";

/** Gives the last page. `change` may alter each address before it is visited. */
export async function browse(start, { form = "user=someone", change = () => {} } = {}) {
  const cookies = new Map();
  for (let [url, body] = [new URL(start)]; ; ) {
    await change(url);
    const headers = { cookie: [...cookies.values()].join("; ") };
    const method = body ? "POST" : "GET";
    const response = await fetch(url, { method, body, headers, redirect: "manual" });
    for (const line of response.headers.getSetCookie())
      cookies.set(line.split("=")[0], line.split(";")[0]);
    const [page, location] = [await response.text(), response.headers.get("location")];
    if (location) [url, body] = [new URL(location, url)];
    else if (page.includes("<form") && !body) body = form;
    else return page;
  }
}

/** Runs `mcp-soak login --no-browser`, and visits the address that it prints. */
export async function logIn(url, flags = [], visit = browse) {
  let [address, page] = [];
  const onStderr = (text) => {
    address ??= /^http\S+$/m.exec(text)?.[0];
    if (address) page ??= visit(address);
  };
  const ended = await inProcessWith(onStderr, "login", url, "--no-browser", ...flags);
  return { ...ended, address: address && new URL(address), page: await page };
}
