import { run } from "../../dist/index.js";

const { calls, generator } = await run(JSON.parse(process.argv[2]));
console.log(JSON.stringify({ calls, generator }));
