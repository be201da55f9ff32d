"""A server on the Python SDK that is its own authorization server, and lets everyone in."""

import secrets
import sys
import time

from mcp.server.auth.provider import AccessToken, AuthorizationCode, RefreshToken, construct_redirect_uri
from mcp.server.auth.settings import AuthSettings, ClientRegistrationOptions
from mcp.server.fastmcp import FastMCP
from mcp.shared.auth import OAuthToken

port = int(sys.argv[1])
origin = f"http://127.0.0.1:{port}"
clients, codes, access_tokens, refresh_tokens = {}, {}, {}, {}


def issue(client, scopes):
    access, refresh = secrets.token_hex(16), secrets.token_hex(16)
    access_tokens[access] = AccessToken(token=access, client_id=client.client_id, scopes=scopes)
    refresh_tokens[refresh] = RefreshToken(token=refresh, client_id=client.client_id, scopes=scopes)
    return OAuthToken(access_token=access, refresh_token=refresh, expires_in=600)


class Provider:
    async def register_client(self, client):
        clients[client.client_id] = client

    async def get_client(self, client_id):
        return clients.get(client_id)

    async def authorize(self, client, params):
        code = secrets.token_hex(16)
        codes[code] = AuthorizationCode(
            code=code, client_id=client.client_id, expires_at=time.time() + 60, **params.model_dump()
        )
        return construct_redirect_uri(str(params.redirect_uri), code=code, state=params.state)

    async def load_authorization_code(self, client, code):
        return codes.pop(code, None)

    async def exchange_authorization_code(self, client, code):
        return issue(client, code.scopes)

    async def load_refresh_token(self, client, token):
        return refresh_tokens.pop(token, None)

    async def exchange_refresh_token(self, client, token, scopes):
        return issue(client, scopes)

    async def load_access_token(self, token):
        return access_tokens.get(token)


auth = AuthSettings(
    issuer_url=origin,
    resource_server_url=f"{origin}/mcp",
    required_scopes=["user"],
    client_registration_options=ClientRegistrationOptions(enabled=True, valid_scopes=["user"]),
)
server = FastMCP("login", port=port, log_level="ERROR", auth=auth, auth_server_provider=Provider())


@server.tool()
def echo() -> str:
    return ""


server.run("streamable-http")
