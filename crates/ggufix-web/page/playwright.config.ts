// `cargo xtask conformance web` and `cargo xtask bench web` set the variables that tests/setting.ts reads.

import { defineConfig } from "@playwright/test";
import { launchOptions } from "./tests/setting";

export default defineConfig({
  fullyParallel: true,
  forbidOnly: true,
  workers: 2,
  reporter: "list",
  // No test measures time. These limits only end a test that hangs, so they leave room for a very busy machine.
  timeout: 300_000,
  expect: { timeout: 120_000 },
  use: { launchOptions },
  projects: [
    { name: "tests", testDir: "tests" },
    { name: "bench", testDir: "bench", testMatch: "measure.ts", timeout: 1_800_000 },
  ],
});
