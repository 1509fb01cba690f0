import { join } from "node:path";
import { expect } from "@playwright/test";
import { writtenBy, writtenByLine } from "./command";
import { test } from "./user";

const TEMPLATE = `{% for message in messages %}<|im_start|>{{ message['role'] }} says:
{{ message['content'] }}<|im_end|>
{% endfor %}{% if add_generation_prompt %}<|im_start|>assistant says:
{% endif %}`;

test.beforeEach(async ({ user }) => {
  await user.open("sound.gguf");
});

test("a key from the table is edited as --set edits it", async ({ user }) => {
  await user.goTo("Keys");
  await user.field("Search keys").fill("context_length");
  await user.button("llama.context_length").click();
  await user.button("Edit").click();
  await expect(user.field("Value")).toHaveValue("8192");
  await user.field("Value").fill("4096");
  await expect(user.region("Changes")).toContainText("4096");
  const expected = writtenBy(["edit", "sound.gguf", "--set", "llama.context_length=4096"], "sound.edited.gguf");
  expect(await user.download()).toEqual(expected);
});

test("several edits have a live preview, and the copied command gives the same bytes", async ({ user, page }) => {
  await user.goTo("Edit");
  await user.field("Key").fill("general.name");
  await user.field("Value").fill(`It's "$(mine)" \\ here`);
  await user.button("A special token").click();
  await user.field("Token").fill("<|im_start|>");
  await page.getByRole("combobox", { name: "Role" }).selectOption("padding");
  await user.button("Add another edit").click();
  await user.field("Token").fill("#1023");
  await page.getByRole("combobox", { name: "Role" }).selectOption("eot");
  await user.button("The chat template").click();
  await expect(user.field("Template")).toHaveValue(/You are helpful/);
  await user.field("Template").fill(TEMPLATE);
  await expect(user.field("Prompt")).toContainText("<|im_start|>user says:");
  await expect(user.region("Changes")).toContainText("4 changes");

  const expected = await writtenByLine(await user.command(), async (folder) => {
    const button = user.button("Download chat_template.jinja");
    const [download] = await Promise.all([page.waitForEvent("download"), button.click()]);
    await download.saveAs(join(folder, "chat_template.jinja"));
  });
  expect(await user.download()).toEqual(expected);
});

test("a mistyped key, a wrong value and an unknown token are refused", async ({ user }) => {
  await user.goTo("Edit");
  await user.field("Key").fill("llama.context_lenght");
  await user.field("Value").fill("many");
  await expect(user.alert).toContainText("did you mean llama.context_length?");
  await user.field("Key").fill("llama.context_length");
  await expect(user.alert).toContainText("does not fit the type u32");
  await user.button("Discard").click();
  await user.button("A special token").click();
  await user.field("Token").fill("<|im_ende|>");
  await expect(user.alert).toContainText("did you mean <|im_end|>?");
  await expect(user.button("Download")).toHaveCount(0);
});

test("an edit that would break the model is saved only on request", async ({ user, page }) => {
  await user.goTo("Edit");
  await user.field("Key").fill("llama.block_count");
  await page.getByRole("checkbox", { name: "Remove this key" }).check();
  await expect(user.alert).toContainText("This would break the model");
  await expect(user.button("Download")).toBeDisabled();

  await page.getByRole("checkbox", { name: /even though/ }).check();
  const args = ["edit", "sound.gguf", "--remove", "llama.block_count", "--allow-errors"];
  expect(await user.download()).toEqual(writtenBy(args, "sound.edited.gguf"));
});
