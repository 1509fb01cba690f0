// Saving never replaces a file, and a save that fails leaves nothing behind.

import { copyFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import { expect } from "@playwright/test";
import { models } from "./setting";
import { test, type User } from "./user";

test.use({ origin: "server" });

const SHARDS = [1, 2, 3].map((number) => `set-0000${number}-of-00003.gguf`);

/** Lets the closing of the second file go wrong, once. */
async function spoilSecondFile(user: User, accident: "full disk" | "changed byte" | "slow disk"): Promise<void> {
  await user.page.evaluate((accident) => {
    const streams = FileSystemWritableFileStream.prototype;
    let closed = 0;
    streams.close = async function (this: FileSystemWritableFileStream) {
      if (++closed === 2) {
        if (accident === "full disk") throw new DOMException("", "QuotaExceededError");
        if (accident === "changed byte") await this.write({ type: "write", position: 50_000, data: "damage" });
        if (accident === "slow disk") {
          sessionStorage.setItem("waiting", "yes");
          await new Promise((resolve) => addEventListener("click", resolve));
        }
      }
      return WritableStream.prototype.close.call(this);
    };
  }, accident);
}

for (const [accident, message] of [
  ["full disk", "There is not enough free space in that folder."],
  ["changed byte", "reads back differently"],
  ["slow disk", "It was cancelled."],
] as const) {
  test(`after a ${accident} nothing is kept, and the next save succeeds`, async ({ user }) => {
    await user.open(...SHARDS);
    await user.button("Repair").click();
    await spoilSecondFile(user, accident);
    await user.button("Save to a folder…").click();
    if (accident === "slow disk") {
      await user.page.waitForFunction(() => sessionStorage.getItem("waiting"));
      await expect(user.dialog.getByRole("progressbar")).toBeVisible();
      await user.dialog.getByRole("button", { name: "Cancel" }).click();
    }
    await expect(user.alert).toContainText(message);
    await expect(user.alert).toContainText("Nothing was kept.");
    expect(await user.folder()).toEqual({});

    await user.button("Close").click();
    expect(Object.keys(await user.saveToFolder())).toHaveLength(3);
  });
}

test("a file that has the output's name stays as it is", async ({ user }) => {
  await user.page.evaluate(async () => {
    const folder = await navigator.storage.getDirectory();
    const writable = await (await folder.getFileHandle("duplicate.fixed.gguf", { create: true })).createWritable();
    await writable.write("precious");
    await writable.close();
  });
  const before = await user.folder();
  await user.open("duplicate.gguf");
  await user.button("Repair").click();
  expect(await user.saveToFolder()).toEqual({ ...before, "duplicate.fixed-2.gguf": expect.any(String) });
});

for (const button of ["Save to a folder…", "Download"]) {
  test(`${button} fails if the original has gone`, async ({ user }) => {
    const path = test.info().outputPath("model.gguf");
    copyFileSync(join(models, "duplicate.gguf"), path);
    await user.open(path);
    await user.button("Repair").click();
    await expect(user.button(button)).toBeEnabled();
    rmSync(path);
    await user.button(button).click();
    await expect(user.alert).toContainText("changed, moved or deleted");
    expect(await user.folder()).toEqual({});
  });
}
