import { z } from "zod";
import { amount } from "../core/saved.ts";

export const LISTS = ["tools", "prompts", "resources"] as const;
export const SESSION_SPANS = ["kept", "flow", "call"] as const;

/** Null where the client is known to have no such limit. */
const limit = amount.nullable();

/** What a client tolerates and does. A fact that is absent is unknown. */
const factsSchema = z
  .object({
    startMs: limit.describe("For the handshake"),
    firstByteMs: limit.describe("Until a call's response begins, over HTTP"),
    silenceMs: limit.describe("Between the messages of a call, over HTTP"),
    totalMs: limit.describe("For a whole call"),
    progressExtends: z.boolean().describe("Whether progress starts `totalMs` anew"),
    resultChars: limit.describe("Of a tool's result; the rest is cut"),
    resultTokens: limit,
    resultCharsKey: z.string().describe("Where in its `_meta` a tool may set its own limit"),
    session: z.enum(SESSION_SPANS).describe("Whether it opens one for each flow or call"),
    lists: z.array(z.enum(LISTS)).describe("What it lists in each new session, if offered"),
    listsEachFlow: z.boolean().describe("Whether it lists the tools again before each flow"),
    oneAtATime: z.boolean().describe("Whether a session's calls wait for each other, over HTTP"),
    handshakeOnly: z.boolean().describe("Whether it speaks only revisions with `initialize`"),
    progressToken: z.boolean(),
    getStream: z.boolean(),
    deletes: z.boolean().describe("Whether it ends its session with DELETE"),
    cancels: z.boolean().describe("Whether it tells the server when it gives up on a call"),
    renewsSession: z.boolean().describe("Whether it opens another when its session is lost"),
    survivesHttpError: z.boolean().describe("Whether it goes on after a status such as 429 or 500"),
    survivesCutCall: z.boolean().describe("Whether a call whose reply is cut short ever ends"),
    reopensStream: z.boolean().describe("Whether it reopens its GET stream after every cut"),
    survivesDownMs: limit.describe("How long the server may be out of reach while it is in use"),
  })
  .partial();
export type Facts = z.infer<typeof factsSchema>;
export type Fact = keyof Facts;

export const profileSchema = factsSchema.extend({ name: z.string() });
/** A named client. Plain data. */
export type Profile = z.infer<typeof profileSchema>;
