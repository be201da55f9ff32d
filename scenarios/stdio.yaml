# yaml-language-server: $schema=../dist/schemas/scenario.json
# A local server: each client gets a process of its own.
target:
  command: [mcp-soak, serve, --stdio]
load:
  clients: 2
  duration: 10s
tool: echo
args:
  message: call ${counter}
assert:
  - handshake.max < 10s
