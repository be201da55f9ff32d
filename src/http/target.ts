export interface OAuth {
  kind: "oauth";
  clientId: string;
  clientSecret?: string | undefined;
  /** PEM, or a file of it. */
  privateKey?: string | undefined;
  refreshToken?: string | undefined;
  /** The authorization server that these credentials belong to. */
  issuer?: string | undefined;
  /** Found from the issuer's metadata unless given. */
  tokenUrl?: string | undefined;
  /** What tokens are asked for. Found from the target's metadata unless given. */
  resource?: string | undefined;
  scope?: string | undefined;
  audience?: string | undefined;
}

/** What `mcp-soak login` has saved for the target's URL. The tokens stay in their file. */
export interface Login {
  kind: "login";
  /** Tells it from an earlier login, whose token this process may still hold. */
  loggedInAt: number;
  /** On the wall clock, if it cannot be renewed. */
  endsAt: number | undefined;
}

/** A way to get tokens. A fixed one is just a header. */
export type Auth = { kind: "command"; command: string[] } | OAuth | Login;

export interface FreshHeader {
  name: string;
  sample: string;
  /** Text, and the generators between it. */
  pieces: (string | { name: string; args: string[] })[];
}

/** How to reach an HTTP target. Plain data. */
export interface HttpTarget {
  kind: "http";
  url: string;
  headers: Record<string, string>;
  /** Those of them that have a new value in each request. `headers` holds a sample. */
  freshHeaders?: FreshHeader[] | undefined;
  cookies: boolean;
  insecure: boolean;
  /** Over TLS by ALPN, and in cleartext by prior knowledge. */
  http2?: boolean | undefined;
  /** A file of PEM certificates to trust in place of the usual ones. */
  cacert?: string | undefined;
  /** A client certificate and its key: PEM, or files of it. */
  cert?: string | undefined;
  key?: string | undefined;
  auth?: Auth | undefined;
  proxy?: string | undefined;
  /** A response header, in lower case, that names the backend which answered. */
  instanceHeader?: string | undefined;
  resolve: { host: string; port: number; address: string }[];
}
