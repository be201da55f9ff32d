# yaml-language-server: $schema=../dist/schemas/scenario.json
# Users who are in mid-conversation while you deploy. Start it, wait ten seconds, and roll out. See docs/deploys.md.
target:
  url: http://127.0.0.1:3000/mcp
  # A response header that has another value in each process.
  instanceHeader: x-mcp-soak-instance
load:
  clients: 50
  duration: 3m
flows:
  - name: conversation
    steps:
      - tool: echo
        args:
          message: hello
      - think: 100ms..1s
      # As long as your slowest usual call, so that some are in flight when an instance stops.
      - tool: progress
        args: { steps: 4, intervalMs: 250 }
      - think: 100ms..1s
assert:
  - errors < 1
