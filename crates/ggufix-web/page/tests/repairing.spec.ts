import { join } from "node:path";
import { expect } from "@playwright/test";
import { ggufixJson, sha256, writtenBy, writtenByLine } from "./command";
import { models } from "./setting";
import { test, type User } from "./user";

const SHARDS = [1, 2, 3].map((number) => `set-0000${number}-of-00003.gguf`);

interface Case {
  title: string;
  files: string[];
  /** The flags of the command, and what the user does to the same effect. */
  flags?: string[];
  choose?: (user: User) => Promise<unknown>;
  rule: string;
}

const CASES: Case[] = [
  { title: "a tensor that is listed twice", files: ["duplicate.gguf"], rule: "duplicate-tensor" },
  { title: "a short vocabulary", files: ["short-vocabulary.gguf"], rule: "short-vocabulary" },
  {
    title: "merges from a source folder",
    files: ["smollm2-without-merges.gguf"],
    flags: ["--source", "original"],
    choose: (user) => user.choose("Add a folder", "original"),
    rule: "missing-merges",
  },
  {
    title: "quantized norms",
    files: ["quantized-norms.gguf"],
    flags: ["--for", "diffusers"],
    choose: (user) => user.field("Program").selectOption("diffusers"),
    rule: "quantized-norm",
  },
  {
    title: "a draft in the dialect of a fork",
    files: ["draft.gguf"],
    flags: ["--source", "smollm2-00001-of-00003.gguf"],
    choose: (user) => user.choose("Files", "smollm2-00001-of-00003.gguf"),
    rule: "foreign-dialect",
  },
  { title: "a set of shards", files: SHARDS, rule: "short-vocabulary" },
  { title: "a file whose every tensor is converted", files: ["big-endian.gguf"], rule: "big-endian" },
];

for (const way of ["download", "folder"]) {
  test.describe(way, () => {
    test.use({ origin: way === "folder" ? "server" : "disk" });

    for (const { title, files, flags = [], choose, rule } of CASES) {
      test(`${title}: the findings and the bytes are the command's`, async ({ user, server }) => {
        const [first = ""] = files;
        await user.open(...files);
        await choose?.(user);
        await expect(user.field("Command")).toHaveText(["ggufix check", first, ...flags].join(" "));
        await expect(user.page.getByRole("article", { name: rule }).first()).toBeVisible();
        expect(await user.report()).toEqual(ggufixJson("check", first, ...flags));

        await user.button("Repair").click();
        const saved = way === "folder" ? await user.saveToFolder() : await user.download(files.length);
        const output = first.replace(/(-\d{5}-of-\d{5})?\.gguf$/, ".fixed.gguf");
        expect(saved).toEqual(writtenBy(["fix", first, ...flags], output));
        expect(server.requests).toEqual([]);
      });
    }
  });
}

test("a guess waits for its tick", async ({ user }) => {
  await user.open("smollm2-without-merges.gguf");
  await expect(user.verdict).toContainText("with a guess");
  await user.button("Repair").click();
  await expect(user.page.getByRole("checkbox")).not.toBeChecked();
  await expect(user.page.getByText("Tick a repair")).toBeVisible();
  await expect(user.button("Download")).toHaveCount(0);

  await user.page.getByRole("checkbox").check();
  await expect(user.region("Changes")).toContainText("tokenizer.ggml.merges");
  expect(await user.download()).toEqual(
    writtenBy(["fix", "smollm2-without-merges.gguf", "--guess"], "smollm2-without-merges.fixed.gguf"),
  );
});

test("one guess of two is made, and saved only if the user accepts the error that remains", async ({ user }) => {
  await user.open("two-guesses.gguf");
  await user.button("Repair").click();
  await user.page.getByRole("checkbox", { name: /context_length/ }).check();
  await expect(user.page.getByRole("article", { name: "misleading-name" })).toBeVisible();
  await expect(user.button("Download")).toBeDisabled();

  await user.page.getByRole("checkbox", { name: /even though an error remains/ }).check();
  await expect(user.field("Command")).toContainText("--guess-for duplicate-key --partial");
  const line = await user.command();
  expect(await user.download()).toEqual(await writtenByLine(line));
});

test("an exact repair can be left out", async ({ user }) => {
  await user.page.getByRole("button", { name: "Try the sample" }).click();
  await user.button("Repair").click();
  await expect(user.verdict).toHaveText("This file runs in llama.cpp.");
  await user.page.getByRole("checkbox", { name: /listed twice/ }).uncheck();
  await expect(user.verdict).toContainText("does not work");
  await expect(user.region("Changes")).not.toContainText("output.weight");

  for (const tick of await user.region("Repairs").getByRole("checkbox").all()) await tick.uncheck();
  await expect(user.page.getByText("Tick a repair")).toBeVisible();
});

test("a download is called verified only once it has been read back", async ({ user }) => {
  const original = sha256(join(models, "duplicate.gguf"));
  await user.open("duplicate.gguf");
  await user.button("Repair").click();
  await user.download();
  await expect(user.dialog).toContainText("cannot see what the browser then writes");

  await user.choose("Verify the download…", "sound.gguf");
  await expect(user.dialog.getByRole("alert")).toContainText("Verification failed");
  await user.choose("Verify the download…", test.info().outputPath("duplicate.fixed.gguf"));
  await expect(user.dialog).toContainText("Saved and verified");
  expect(sha256(join(models, "duplicate.gguf"))).toBe(original);
});

test("a browser that cannot save to a folder offers the download alone", async ({ user }) => {
  await user.page.evaluate(() => Object.assign(window, { showDirectoryPicker: undefined }));
  await user.open("duplicate.gguf");
  await user.button("Repair").click();
  await expect(user.button("Download")).toBeEnabled();
  await expect(user.button("Save to a folder…")).toHaveCount(0);
});
