# yaml-language-server: $schema=../dist/schemas/scenario.json
# Ten times the usual rate, all at once. Does it cope, and does it recover?
target: http://127.0.0.1:3000/mcp
load:
  clients: 50
  rate: 50
  stages: [20s:50, 2s:500, 20s:500, 2s:50, 30s:50]
tool: echo
args:
  message: ${text(1KB)}
assert:
  - p95 < 1s
  - outage < 5s
