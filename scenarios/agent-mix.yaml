# yaml-language-server: $schema=../dist/schemas/scenario.json
# Agents that connect, list, call several tools, think, and leave. One in ten is still on legacy SSE.
target: http://127.0.0.1:3000/mcp
load:
  clients: 20
  duration: 1m
  sessionFlows: 5
  abandon: 50%
data:
  cities: cities.csv
flows:
  - name: research
    weight: 9
    steps:
      - list: tools
      - tool: echo
        name: search
        args:
          message: hotels in ${cities.name}
        capture:
          found: content.0.text
      - think: 200ms..1s
      - parallel:
          - tool: echo
            name: read
            args:
              message: ${found}
            expect:
              contains: ${cities.name}
          - tool: sleep
            args:
              ms: ${cities.delayMs}
  - name: old-client
    target: /sse
    steps:
      - tool: progress
        args: { steps: 3, intervalMs: 50 }
      - think: 500ms
assert:
  - p99{step:search} < 1s
  - errors{flow:research} < 0.5%
