#!/usr/bin/env node
// This runs the binary of the package for this platform, which npm has installed as an optional dependency.
const { spawn } = require("node:child_process");

const name = `chronoguard-${process.platform}-${process.arch}`;
let program;
try {
  program = require.resolve(`${name}/chronoguard${process.platform === "win32" ? ".exe" : ""}`);
} catch {
  console.error(`chronoguard: the package ${name} is missing. Install it too, or install again without --omit=optional.`);
  process.exit(2);
}

const child = spawn(program, process.argv.slice(2), { stdio: "inherit" });
// A terminal sends Ctrl-C to both processes, and a second one would end chronoguard at once.
process.on("SIGINT", () => {});
for (const signal of ["SIGTERM", "SIGHUP"]) {
  process.on(signal, () => child.kill(signal));
}
child.on("exit", (status) => process.exit(status ?? 1));
