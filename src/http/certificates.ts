import { readFile } from "node:fs/promises";
import { createSecureContext, type SecureContext } from "node:tls";
import { StartError } from "../core/start-error.ts";
import type { HttpTarget } from "./target.ts";

export async function secureContextFor({
  cacert,
  cert,
  key = cert,
}: HttpTarget): Promise<SecureContext> {
  const options = {
    ca: cacert && (await readPem(cacert, "--cacert")),
    cert: cert && (await readPem(cert, "--cert")),
    key: key && (await readPem(key, "--key")),
  };
  try {
    return createSecureContext(options);
  } catch (error) {
    const { reason, message } = error as Error & { reason?: string };
    throw new StartError(
      `Cannot use the client certificate: ${reason ?? message}. Give --cert and its unencrypted --key.`,
    );
  }
}

/** PEM text, which is given whole or as a file. */
export async function readPem(given: string, what: string): Promise<string> {
  if (given.includes("-----BEGIN")) return given;
  const text = await readFile(given, "utf8").catch((error: Error) => {
    throw new StartError(`Cannot read the ${what} file: ${error.message}`);
  });
  if (!text.includes("-----BEGIN")) throw new StartError(`The ${what} file ${given} holds no PEM.`);
  return text;
}
