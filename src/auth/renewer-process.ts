// The entry of the process that `renewer.ts` starts.
import { replaceToken } from "./login-refresh.ts";
import { READY, type RenewalReply, type RenewalRequest } from "./renewer.ts";

const orphaned = new AbortController();
process.on("disconnect", () => orphaned.abort());
// It ends when its command has, and never halfway through a renewal.
for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"]) process.on(signal, () => {});

const reply = (message: RenewalReply) => process.send?.(message, () => {});

process.on("message", async ({ id, target, stale }: RenewalRequest) => {
  const secrets: string[] = [];
  const hide = (secret: string) => void secrets.push(secret);
  const problem = await replaceToken(target, stale, hide, orphaned.signal).then(
    () => undefined,
    ({ message }: Error) => message,
  );
  reply({ id, secrets, problem });
});
reply({ id: READY, secrets: [] });
