// The command, to which the page is held.

import { spawnSync } from "node:child_process";
import { createHash } from "node:crypto";
import { mkdirSync, readdirSync, readFileSync, symlinkSync } from "node:fs";
import { delimiter, join } from "node:path";
import { test } from "@playwright/test";
import { binary, models } from "./setting";

/** The SHA-256 of files, by their names. */
export type Hashes = Record<string, string>;

export function sha256(path: string): string {
  return createHash("sha256").update(readFileSync(path)).digest("hex");
}

/** What the command prints in the folder of the models. Finding a fault is no failure. */
export function ggufix(...args: string[]): string {
  const { status, stdout, stderr } = spawnSync(binary, args, { cwd: models, encoding: "utf8" });
  if (status !== 0 && status !== 1) throw new Error(`ggufix ${args.join(" ")}: ${stderr}`);
  return stdout;
}

/** The first line of the same with `--json`. */
export function ggufixJson(...args: string[]): Record<string, unknown> {
  return JSON.parse(ggufix(...args, "--json").split("\n")[0] ?? "") as Record<string, unknown>;
}

/** The files that the command writes when it is told to write `output`. */
export function writtenBy(args: string[], output: string): Hashes {
  const folder = test.info().outputPath("command");
  mkdirSync(folder);
  const printed = ggufix(...args, "-o", join(folder, output));
  const names = readdirSync(folder);
  if (names.length === 0) throw new Error(`the command wrote nothing: ${printed}`);
  return Object.fromEntries(names.map((name) => [name, sha256(join(folder, name))]));
}

/** The files that `line` writes in a shell, in a folder that has the models and whatever `prepare` adds. */
export async function writtenByLine(line: string, prepare?: (folder: string) => Promise<void>): Promise<Hashes> {
  const folder = test.info().outputPath("shell");
  mkdirSync(join(folder, "bin"), { recursive: true });
  symlinkSync(binary, join(folder, "bin/ggufix"));
  for (const name of readdirSync(models)) symlinkSync(join(models, name), join(folder, name));
  await prepare?.(folder);
  const before = readdirSync(folder);
  const env = { ...process.env, PATH: [join(folder, "bin"), process.env.PATH].join(delimiter) };
  const { stderr } = spawnSync("sh", ["-c", line], { cwd: folder, env, encoding: "utf8" });
  const names = readdirSync(folder).filter((name) => !before.includes(name));
  if (names.length === 0) throw new Error(`${line} wrote nothing: ${stderr}`);
  return Object.fromEntries(names.map((name) => [name, sha256(join(folder, name))]));
}
