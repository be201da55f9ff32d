// A real authorization server, and an SDK server that accepts only its live tokens.
import { generateKeyPairSync } from "node:crypto";
import { createServer } from "node:http";
import { text } from "node:stream/consumers";
import Provider from "oidc-provider";
import MemoryAdapter from "oidc-provider/lib/adapters/memory_adapter.js";
import { listen, serveHttp } from "./context.js";
import { HANDLERS } from "./sdk-handlers.js";
import { newSeen } from "./sdk-tools.js";

export const CLIENT = { clientId: "load-test", clientSecret: "s3cret-value+/=" };
export const DESKTOP = { clientId: "desktop", clientSecret: "desktop-s3cret-value" };

const FORM = `<!doctype html><link rel="icon" href="data:,"><form method="post">
<input name="user"><button>Allow</button><button name="deny" value="yes">Deny</button></form>`;

/** The provider's own pages load a font from the internet. */
async function interact(provider, request, response) {
  const { params } = await provider.interactionDetails(request, response);
  if (request.method === "GET") return response.setHeader("content-type", "text/html").end(FORM);
  const form = new URLSearchParams(await text(request));
  if (form.has("deny"))
    return provider.interactionFinished(request, response, { error: "access_denied" });
  const accountId = form.get("user");
  const grant = new provider.Grant({ accountId, clientId: params.client_id });
  grant.addOIDCScope("offline_access");
  grant.addResourceScope(params.resource, params.scope);
  const consent = { grantId: await grant.save() };
  return provider.interactionFinished(request, response, { login: { accountId }, consent });
}

export async function startProtected(
  kind,
  { lifetimeS, onRequest, onIssuerRequest, issuerPath = "", listed = (own) => [own] } = {},
) {
  const { origin: loginOrigin, server } = await listen(createServer());
  const issuer = loginOrigin + issuerPath;
  const signer = generateKeyPairSync("ec", { namedCurve: "P-256" });
  const { privateKey } = generateKeyPairSync("ec", { namedCurve: "P-256" });
  const provider = new Provider(issuer, {
    // It warns of its own class.
    adapter: class extends MemoryAdapter {},
    clients: [
      {
        client_id: CLIENT.clientId,
        client_secret: CLIENT.clientSecret,
        grant_types: ["client_credentials", "refresh_token", "authorization_code"],
        id_token_signed_response_alg: "ES256",
        redirect_uris: [`${issuer}/done`],
      },
      {
        client_id: DESKTOP.clientId,
        client_secret: DESKTOP.clientSecret,
        application_type: "native",
        grant_types: ["refresh_token", "authorization_code"],
        redirect_uris: ["http://127.0.0.1/signed-in"],
      },
      {
        client_id: "signer",
        token_endpoint_auth_method: "private_key_jwt",
        jwks: { keys: [signer.publicKey.export({ format: "jwk" })] },
        grant_types: ["client_credentials"],
        response_types: [],
        redirect_uris: [],
        id_token_signed_response_alg: "ES256",
      },
    ],
    jwks: { keys: [privateKey.export({ format: "jwk" })] },
    clientDefaults: { id_token_signed_response_alg: "ES256" },
    cookies: { keys: ["test"] },
    features: {
      devInteractions: { enabled: false },
      registration: { enabled: true },
      clientCredentials: { enabled: true },
      resourceIndicators: {
        getResourceServerInfo: () => ({ scope: "mcp write", accessTokenFormat: "opaque" }),
      },
    },
    findAccount: (_context, accountId) => ({ accountId, claims: () => ({ sub: accountId }) }),
    rotateRefreshToken: true,
    ttl: {
      AccessToken: lifetimeS,
      ClientCredentials: lifetimeS,
      RefreshToken: 600,
      Grant: 600,
      IdToken: 600,
      Interaction: 600,
      Session: 600,
    },
  });
  const issued = [];
  const [refreshTokens, refusals] = [[], []];
  provider.on("grant.success", ({ body }) => {
    issued.push(body.access_token);
    if (body.refresh_token) refreshTokens.push(body.refresh_token);
  });
  provider.on("grant.error", (_context, error) => refusals.push(error.error_detail));
  const answer = provider.callback();
  server.on("request", async (request, response) => {
    if (await onIssuerRequest?.(request, response)) return;
    if (request.url.includes("/interaction/")) return interact(provider, request, response);
    if (!request.url.startsWith(`${issuerPath}/`)) return response.writeHead(404).end();
    // As a framework does that mounts it under a path.
    Object.assign(request, { originalUrl: request.url, url: request.url.slice(issuerPath.length) });
    answer(request, response);
  });

  const seen = newSeen();
  const handle = HANDLERS[kind](seen);
  const { origin } = await serveHttp(async (request, response) => {
    if (request.url === "/metadata")
      return response.end(JSON.stringify({ resource: url, authorization_servers: listed(issuer) }));
    const token = request.headers.authorization?.slice("Bearer ".length);
    const known =
      (await provider.ClientCredentials.find(token)) ?? (await provider.AccessToken.find(token));
    if (known === undefined || known.isExpired || known.aud !== url) {
      return response
        .writeHead(401, {
          "www-authenticate": `Bearer resource_metadata="${origin}/metadata", scope="mcp"`,
        })
        .end();
    }
    if (!onRequest?.(request, response, known)) await handle(request, response);
  });
  const url = `${origin}/mcp`;

  /** What a user's earlier login would have left behind. */
  async function refreshToken() {
    const owner = { accountId: "someone", clientId: CLIENT.clientId };
    const grant = new provider.Grant(owner);
    grant.addOIDCScope("openid offline_access");
    grant.addResourceScope(url, "mcp");
    const client = await provider.Client.find(CLIENT.clientId);
    return new provider.RefreshToken({
      ...owner,
      client,
      grantId: await grant.save(),
      scope: "openid offline_access mcp",
      resource: url,
    }).save();
  }
  const signing = {
    clientId: "signer",
    privateKey: signer.privateKey.export({ type: "pkcs8", format: "pem" }),
  };
  return { url, issuer, issued, refreshTokens, refusals, refreshToken, signing, provider };
}
