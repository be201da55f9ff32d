import { expect, test } from "vitest";
import { Secrets } from "../../src/secrets/secrets.ts";

test.each([
  ["Zx81-QwErTy0099", "zX81-qWeRtY0099"],
  ["Hunter22", "Hunter22"],
  ["a/b+c=d&e", "a%2Fb%2Bc%3Dd%26e"],
  ["Zx81-QwErTy0099", Buffer.from("id Zx81-QwErTy0099").toString("base64url")],
])("among a thousand sessions, %s is still masked as %s", (secret, echo) => {
  const secrets = new Secrets();
  for (let nth = 0; nth < 1000; nth++) secrets.hold("session", `S${nth}x7f3a9c01e2`);
  secrets.hold("token", secret);
  expect(secrets.scrub(`Refused ${echo} in S512x7f3a9c01e2`)).toBe("Refused *** in ***");
});
