# yaml-language-server: $schema=../dist/schemas/scenario.json
# Hours of modest load from clients that come and go, for: mcp-soak soak soak.yaml
target:
  url: http://127.0.0.1:3000/mcp
  protocol: 2025-11-25
load:
  clients: 20
  rate: 20
  duration: 4h
  sessionFlows: 10
  abandon: 50%
  cancel: 1%
tool: progress
args: { steps: 2, intervalMs: 50 }
assert:
  - p99 < 1s
