// Real proxies on loopback. A configuration is a flat list of directives, which a printed fix can edit.
import { randomInt } from "node:crypto";
import { once } from "node:events";
import { writeFileSync } from "node:fs";
import { createServer } from "node:net";
import { scratch } from "./context.js";
import { installed } from "./installed.js";
import { startProgram } from "./programs.js";

/** HAProxy learns each session from the response that opens it. */
export const STICK_TABLE = [
  "stick-table type string len 128 size 10k expire 1h",
  "stick store-response res.hdr(mcp-session-id)",
  "stick match req.hdr(mcp-session-id)",
];

/** Takes the directives that belong in one block out of the list. */
function take(lines, pattern) {
  const taken = lines.filter((line) => pattern.test(line));
  for (const line of taken) lines.splice(lines.indexOf(line), 1);
  return taken.join("\n");
}

const PRODUCTS = {
  nginx: {
    args: (file) => ["-p", file(), "-e", "stderr", "-c", file("config")],
    config: (lines, { port, backends, file, tls }) => `
      daemon off; master_process off; pid ${file("pid")}; events {}
      http {
        access_log off;
        ${["client_body", "proxy", "fastcgi", "uwsgi", "scgi"].map((name) => `${name}_temp_path ${file(name)};`).join(" ")}
        upstream backends {
          ${take(lines, /^(ip_)?hash/)}
          ${backends.map((address) => `server ${address};`).join(" ")}
        }
        server {
          listen 127.0.0.1:${port} ${take(lines, /^http2$/)} ${tls ? `ssl; ssl_certificate ${file("pem")}; ssl_certificate_key ${file("pem")}` : ""};
          ${take(lines, /^(keepalive_requests|http2_)/)}
          location / {
            proxy_pass http://backends;
            ${lines.join("\n")}
          }
        }
      }`,
  },
  HAProxy: {
    args: (file) => ["-db", "-f", file("config")],
    config: (lines, { port, backends, file, tls }) => `
      global
        maxconn 400
        noreuseport
        nbthread 1
      defaults
        mode http
        timeout connect 5s
        timeout client 50s
        timeout server 50s
      listen front
        bind 127.0.0.1:${port} ${tls ? `ssl crt ${file("pem")}` : ""}
        ${lines.join("\n")}
        ${backends.map((address, at) => `server s${at} ${address} cookie s${at}`).join("\n")}
      \n`,
  },
  Caddy: {
    args: (file) => ["run", "--adapter", "caddyfile", "--config", file("config")],
    config: (lines, { port, backends, file, tls }) => `{
        admin off
        auto_https off
        servers {
          ${take(lines, /^protocols/)}
          ${take(lines, /^timeouts/).replace(/\{ (.*) \}/, "{\n$1\n}")}
        }
      }
      ${tls ? "https://" : "http://127.0.0.1"}:${port} {
        bind 127.0.0.1
        ${tls ? `tls ${file("pem")} ${file("pem")}` : ""}
        ${take(lines, /^encode/)}
        reverse_proxy ${backends.join(" ")} {
          transport http {
            ${take(lines, /_timeout/)}
          }
          ${lines.join("\n")}
        }
      }`,
  },
};

// Below the range that the kernel hands to clients, one of which could take the port before the proxy does.
async function reservedPort() {
  // At random, since two test files that counted from one place would race for every port.
  const port = randomInt(10_000, 32_000);
  const server = createServer().listen(port, "127.0.0.1");
  const isFree = await once(server, "listening").catch(() => false);
  if (!isFree) return reservedPort();
  await once(server.close(), "close");
  return port;
}

/** `backends` have a `port`, and `tls` is a certificate with its key. */
export async function startProxy(context, product, lines, backends, tls) {
  const program = installed(product.toLowerCase(), context);
  const [file, port] = [scratch(), await reservedPort()];
  const { args, config } = PRODUCTS[product];
  const addresses = backends.map((backend) => `127.0.0.1:${backend.port}`);
  if (tls) writeFileSync(file("pem"), `${tls.cert}\n${tls.key}`);
  writeFileSync(file("config"), config([...lines], { port, backends: addresses, file, tls }));
  const home = { HOME: file(), XDG_CONFIG_HOME: file(), XDG_DATA_HOME: file() };
  await startProgram([program, ...args(file)], port, home);
  return { port, url: `${tls ? "https" : "http"}://127.0.0.1:${port}/mcp` };
}

/** The indented lines of a fix under the heading that holds `word`. */
export function linesUnder(word, fix) {
  const block = new RegExp(`^(?! ).*${word}.*:\\n((?: .*\\n?)+)`, "m").exec(fix)?.[1];
  if (block === undefined) throw new Error(`The fix has no lines for ${word}:\n${fix}`);
  return block.trim().split(/\n +/);
}

/** Edits a configuration as a reader of the fix would. */
export function applyFix(product, lines, fix) {
  return linesUnder(product, fix).reduce((edited, line) => {
    const removed = /^# remove: (.*)/.exec(line)?.[1].split(" ");
    if (removed) return edited.filter((old) => !removed.every((word) => old.includes(word)));
    // HAProxy lets the later of two settings win. The others refuse a repeated directive.
    const isReplaced = (old) => product !== "HAProxy" && old.split(" ")[0] === line.split(" ")[0];
    return [...edited.filter((old) => !isReplaced(old)), line];
  }, lines);
}
