# yaml-language-server: $schema=../dist/schemas/scenario.json
# Does it answer at all? A handful of calls, none of which may fail.
target: http://127.0.0.1:3000/mcp
load:
  clients: 2
  count: 10
flows:
  - steps:
      - list: tools
      - tool: echo
        args:
          message: ${uuid}
assert:
  - errors < 1
