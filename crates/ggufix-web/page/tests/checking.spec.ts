import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect } from "@playwright/test";
import { ggufix, ggufixJson } from "./command";
import { models } from "./setting";
import { test } from "./user";

const LOG = "llama_model_load: error loading model: done_getting_tensors: wrong number of tensors; expected 76, got 75";

function fileWith(name: string, contents: string | Buffer): string {
  const path = test.info().outputPath(name);
  writeFileSync(path, contents);
  return path;
}

test("the sample is checked and repaired with the keyboard alone", async ({ user, page }) => {
  const tabTo = async (name: string) => {
    await expect(user.button(name)).toBeEnabled();
    for (let presses = 0; presses < 30; presses++) {
      await page.keyboard.press("Tab");
      if (await user.button(name).evaluate((button) => button === document.activeElement)) return;
    }
    throw new Error(`the Tab key does not reach ${name}`);
  };
  await expect(page.getByText("Your model never leaves this computer")).toBeVisible();
  await tabTo("Try the sample");
  await page.keyboard.press("Enter");
  await expect(user.verdict).toHaveText("This file does not work in llama.cpp, and ggufix can repair it.");
  await tabTo("Repair");
  await page.keyboard.press("Enter");
  await tabTo("Download");
  await page.keyboard.press("Enter");
  await expect(user.dialog).toContainText("12 tensors byte-identical");
  await page.keyboard.press("Escape");
  await expect(user.button("Download")).toBeFocused();

  await page.getByRole("tab", { name: "Repair" }).press("End");
  await expect(page.getByRole("tab", { name: "Memory", selected: true })).toBeFocused();
});

test("a dropped model shows its verdict and its builds, and gives the command's report", async ({ user, page }) => {
  const devtools = await page.context().newCDPSession(page);
  const data = { items: [], files: [join(models, "sound.gguf")], dragOperationsMask: 1 };
  await expect(user.button("Choose files")).toBeVisible();
  for (const type of ["dragEnter", "dragOver", "drop"] as const) {
    await devtools.send("Input.dispatchDragEvent", { type, x: 300, y: 300, data });
  }
  await expect(user.verdict).toHaveText("This file runs in llama.cpp.");
  await expect(user.region("Verdict")).toContainText(/Runs in llama\.cpp b\d+/);
  expect((await user.copy("Copy a bug report")).trim()).toBe(ggufix("check", "sound.gguf", "--report").trim());
});

test("a version of a program is judged as --for judges it, and a mistyped one is explained", async ({ user }) => {
  await user.open("sound.gguf");
  await user.field("Program").selectOption("llama.cpp");
  await user.field("Version").fill("soon");
  await user.field("Version").press("Enter");
  await expect(user.alert).toContainText("is not a version of llama.cpp");
  await user.field("Version").fill("9222");
  await user.field("Version").press("Enter");
  await expect(user.verdict).toContainText("llama.cpp@9222");
  expect(await user.report()).toEqual(ggufixJson("check", "sound.gguf", "--for", "llama.cpp@9222"));
});

test("a projector is held to the model that it was chosen with", async ({ user, page }) => {
  await user.open("mmproj.gguf", "sound.gguf");
  const files = page.getByRole("navigation", { name: "Files" }).getByRole("button");
  await expect(files).toHaveText([/sound.gguf\s*runs/, /mmproj.gguf\s*fails/]);
  await files.last().click();
  await expect(page.getByRole("article", { name: "base-model-fit" })).toBeVisible();
  expect(await user.report()).toEqual(ggufixJson("check", "mmproj.gguf", "--base", "sound.gguf"));
});

test("the deep check finds what the header does not show", async ({ user, page }) => {
  await user.open("nan.gguf");
  await user.button("Start the deep check").click();
  await expect(page.getByRole("article", { name: "non-finite-weights" })).toBeVisible();
  expect(await user.report()).toEqual(ggufixJson("check", "nan.gguf", "--deep"));
});

test("the deep check shows its progress, and can be cancelled", async ({ user, page }) => {
  await user.open("huge.gguf");
  await user.button("Start the deep check").click();
  await expect(page.getByRole("progressbar")).toHaveAttribute("value", /^[1-9]/);
  await user.button("Cancel").click();
  await expect(user.verdict).toHaveText("This file runs in llama.cpp.");
  expect(await user.report()).toEqual(ggufixJson("check", "huge.gguf"));
});

test("a pasted log is explained, and then decided by its model", async ({ user }) => {
  const summaryOf = (...flags: string[]) => {
    const [first] = ggufixJson("explain", LOG, ...flags).causes as { summary: string }[];
    return first?.summary.replaceAll("`", "") ?? "no cause";
  };
  await user.field("Error log").fill(LOG);
  await user.button("Explain").click();
  await expect(user.region("Explanation")).toContainText(summaryOf());
  await user.choose("Choose the model", "duplicate.gguf");
  await expect(user.region("Explanation")).toContainText(summaryOf("--model", "duplicate.gguf"));
});

test("a log file as PowerShell saves it is explained, and an unknown text is not", async ({ user, page }) => {
  await user.choose("Choose files", fileWith("server.log", Buffer.from(`\ufeff${LOG}\r\n`, "utf16le")));
  await expect(user.region("Explanation")).toContainText("wrong number of tensors");
  await user.button("Open another").click();
  await user.field("Error log").fill("good morning");
  await user.button("Explain").click();
  await expect(page.getByText("ggufix knows no error message")).toBeVisible();
});

test("what is not a whole GGUF file ends in a clear message, and the page goes on", async ({ user, page }) => {
  const sound = readFileSync(join(models, "sound.gguf"));
  for (const [name, contents, headline] of [
    ["page.gguf", "<!doctype html><title>Not found</title>", "This is not a GGUF file."],
    ["empty.gguf", "", /This (is not a GGUF file|file does not work)/],
    ["cut-in-the-header.gguf", sound.subarray(0, 5000), "This file does not work in llama.cpp."],
    ["cut-in-the-weights.gguf", sound.subarray(0, 500_000), "This file does not work in llama.cpp."],
  ] as const) {
    const path = fileWith(name, contents);
    await user.open(path);
    await expect(user.verdict).toHaveText(headline);
    const [expected] = ggufixJson("check", path).findings as { message: string }[];
    await expect(page.getByRole("article").first()).toContainText(expected?.message ?? "no finding");
    await expect(user.button("Repair")).toHaveCount(0);
    for (const tab of await page.getByRole("tab", { disabled: false }).all()) await tab.click();
    await user.button("Open another").click();
  }
  await user.open("sound.gguf");
  await expect(user.verdict).toHaveText("This file runs in llama.cpp.");
});

test("a missing shard is named, and can be added", async ({ user, page }) => {
  await user.open("set-00001-of-00003.gguf", "set-00003-of-00003.gguf");
  await expect(user.verdict).toHaveText("This is only a part of a model.");
  await expect(page.getByRole("article").first()).toContainText("set-00002-of-00003.gguf");
  await user.choose("Add the missing files", "set-00002-of-00003.gguf");
  await expect(user.verdict).toContainText("ggufix can repair it");
});

test("a folder shows its models, or says that it has none", async ({ user, page }) => {
  await user.choose("Choose a folder", "original");
  await expect(user.alert).toContainText("There is no .gguf file in original.");
  await user.button("Open another").click();

  const folder = test.info().outputPath("quants");
  mkdirSync(join(folder, "deep"), { recursive: true });
  writeFileSync(join(folder, "README.md"), "");
  writeFileSync(join(folder, "deep/model.gguf"), readFileSync(join(models, "sound.gguf")));
  await user.choose("Choose a folder", folder);
  await expect(page.getByRole("heading", { level: 1 })).toHaveText("deep/model.gguf");
  await expect(user.verdict).toHaveText("This file runs in llama.cpp.");
});
