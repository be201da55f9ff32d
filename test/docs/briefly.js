// Makes an example's command short and light. A value that is not well formed stays, to be refused.
const DURATION = /^\d+(ms|s|m|h)$/;
const COUNT = /^\d+$/;

const BRIEF = {
  "-d": [DURATION, "500ms"],
  "--warmup": [DURATION, "100ms"],
  "--hold": [DURATION, "1s"],
  "--cool-down": [DURATION, "100ms"],
  "--stage": [/^\d+[smh]:\d+$/, "300ms:20"],
  "-c": [COUNT, "2"],
  "-R": [COUNT, "10"],
  "-n": [COUNT, "5"],
  "--streams": [COUNT, "2"],
  "--workers": [/^(\d+|auto)$/, "1"],
  "--pid": [COUNT, `${process.pid}`],
  "--rounds": [COUNT, "2"],
  "--max-rate": [COUNT, "40"],
  "--max-users": [COUNT, "4"],
  "--expect-instances": [COUNT, "1"],
  "--instance-header": [/^x-/, "x-mcp-soak-instance"],
};

const LOAD = ["-d", "-c", "-R"];
const DEFAULTS_TO_SHORTEN = {
  run: LOAD,
  soak: LOAD,
  compare: [...LOAD, "--rounds"],
  capacity: [...LOAD, "--max-rate"],
  check: ["--hold"],
};

export function briefly([name, ...words]) {
  const brief = words.map((word, at) => {
    const [form, value] = BRIEF[words[at - 1]] ?? [];
    return form?.test(word) ? value : word;
  });
  const startAt = brief.indexOf("--start-at");
  if (startAt >= 0 && !Number.isNaN(Date.parse(brief[startAt + 1]))) brief.splice(startAt, 2);

  const isSaved = words.every((word) => word.endsWith(".json"));
  const missing = (isSaved ? [] : (DEFAULTS_TO_SHORTEN[name] ?? [])).filter(
    (flag) => !words.includes(flag) && !(flag === "-d" && words.includes("--stage")),
  );
  if (name === "capacity" && words.includes("users"))
    return [name, "-d", "500ms", "-c", "2", "--max-users", "4", ...brief];
  if (name === "compare" && words.includes("--check") && !words.includes("--hold"))
    missing.push("--hold");
  return [name, ...missing.flatMap((flag) => [flag, BRIEF[flag][1]]), ...brief];
}
