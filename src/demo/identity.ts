export const SERVER_NAME = "mcp-soak-server";
