import { writeFileSync } from "node:fs";
import { generate } from "selfsigned";
import { scratch } from "./context.js";

/** A self-signed certificate for 127.0.0.1 and mcp.test, in memory and as files. */
export async function certificate() {
  const altNames = [
    { type: 2, value: "mcp.test" },
    { type: 7, ip: "127.0.0.1" },
  ];
  const { cert, private: key } = await generate([{ name: "commonName", value: "mcp.test" }], {
    keyType: "ec",
    algorithm: "sha256",
    extensions: [
      { name: "basicConstraints", cA: true },
      { name: "subjectAltName", altNames },
    ],
  });
  const file = scratch();
  writeFileSync(file("cert.pem"), cert);
  writeFileSync(file("key.pem"), key);
  return { tls: { cert, key }, certFile: file("cert.pem"), keyFile: file("key.pem") };
}
