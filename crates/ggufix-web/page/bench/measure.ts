// Measures the page for `cargo xtask bench web`, which holds the figures to their targets. It needs Linux.

import { readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { chromium, expect, test } from "@playwright/test";
import { Server } from "../tests/server";
import { launchOptions, models } from "../tests/setting";
import { replaceSystemDialogs, User } from "../tests/user";

const ROUNDS = 7;

interface Run {
  milliseconds: number;
  memory: number;
}

/** Marks when a file is chosen, and when a verdict is in the page. */
function markMoments(): void {
  addEventListener("change", () => performance.mark("chosen"), { capture: true });
  new MutationObserver(() => {
    if (document.querySelector('[aria-label="Verdict"]')) performance.mark("verdict");
  }).observe(document, { childList: true, subtree: true });
}

/** Runs `work` in a new browser that keeps its files on disk. `work` gives the milliseconds that it has measured. */
async function inNewBrowser(server: Server, work: (user: User) => Promise<number>): Promise<Run> {
  const profile = join(models, "profile");
  const context = await chromium.launchPersistentContext(profile, { ...launchOptions, downloadsPath: profile });
  const page = context.pages()[0] ?? (await context.newPage());
  await page.addInitScript(replaceSystemDialogs);
  await page.addInitScript(markMoments);
  await page.goto(server.url("/"));
  const milliseconds = await work(new User(page));

  // A worker runs in the process of its tab.
  const devtools = await context.browser()?.newBrowserCDPSession();
  const processes = (await devtools?.send("SystemInfo.getProcessInfo"))?.processInfo ?? [];
  const peaks = processes.filter(({ type }) => type === "renderer").map(({ id }) => peakMemory(id));
  expect(peaks).not.toHaveLength(0);
  await context.close();
  rmSync(profile, { recursive: true });
  return { milliseconds, memory: Math.max(...peaks) };
}

function peakMemory(process: number): number {
  return 1024 * Number(/VmHWM:\s*(\d+)/.exec(readFileSync(`/proc/${process}/status`, "utf8"))?.[1]);
}

/** From the request for the page until its core can answer. */
function start(user: User): Promise<number> {
  return user.page.evaluate(() => {
    const [ready] = performance.getEntriesByName("ggufix is ready");
    return ready?.startTime ?? NaN;
  });
}

async function untilReady(user: User): Promise<void> {
  await user.page.waitForFunction(() => performance.getEntriesByName("ggufix is ready").length > 0);
}

/** From the choice of a file until its verdict, in a page that has started and has checked nothing yet. */
async function verdictOn(name: string, user: User): Promise<number> {
  await untilReady(user);
  await user.choose("Choose files", name);
  await user.page.waitForFunction(() => performance.getEntriesByName("verdict").length > 0, null, { polling: 500 });
  await expect(user.verdict).toHaveText("This file runs in llama.cpp.");
  return user.page.evaluate(() => {
    const first = (mark: string) => performance.getEntriesByName(mark)[0]?.startTime ?? NaN;
    return first("verdict") - first("chosen");
  });
}

async function repair(way: "folder" | "download", user: User): Promise<number> {
  await user.open("broken.gguf");
  await user.field("Program").selectOption("diffusers");
  await expect(user.field("Command")).toContainText("diffusers");
  await user.button("Repair").click();
  const begun = performance.now();
  if (way === "folder") {
    await user.button("Save to a folder…").click();
    await expect(user.dialog).toContainText("Saved and verified", { timeout: 0 });
  } else {
    const downloading = user.page.waitForEvent("download", { timeout: 0 });
    await user.button("Download").click();
    expect(await (await downloading).failure()).toBeNull();
  }
  return performance.now() - begun;
}

/** The best time, with the largest memory. */
function best(runs: Run[]): Run {
  return {
    milliseconds: Math.min(...runs.map((run) => run.milliseconds)),
    memory: Math.max(...runs.map((run) => run.memory)),
  };
}

test("measure", async () => {
  const server = new Server();
  await server.start();
  const starts: Run[] = [];
  const small: Run[] = [];
  const huge: Run[] = [];
  for (let round = 0; round < ROUNDS; round++) {
    starts.push(await inNewBrowser(server, (user) => untilReady(user).then(() => start(user))));
    small.push(await inNewBrowser(server, (user) => verdictOn("small.gguf", user)));
    huge.push(await inNewBrowser(server, (user) => verdictOn("huge.gguf", user)));
  }
  const folder = await inNewBrowser(server, (user) => repair("folder", user));
  const download = await inNewBrowser(server, (user) => repair("download", user));
  server.stop();
  const figures = { start: best(starts), small: best(small), huge: best(huge), folder, download };
  writeFileSync(join(models, "figures.json"), JSON.stringify(figures));
});
