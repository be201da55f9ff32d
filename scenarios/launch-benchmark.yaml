# yaml-language-server: $schema=../dist/schemas/scenario.json
# The load expected on launch day, at a fixed rate, against the targets that you promised.
target: http://127.0.0.1:3000/mcp
load:
  clients: 50
  rate: 200
  arrivals: poisson
  warmup: 10s
  duration: 2m
flows:
  - steps:
      - tool: sleep
        args:
          ms: ${random(5, 50)}
assert:
  - p99 < 500ms
  - errors < 0.1%
