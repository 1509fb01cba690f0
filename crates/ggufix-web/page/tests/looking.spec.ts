import { expect } from "@playwright/test";
import { ggufixJson } from "./command";
import { test } from "./user";

const TABS = ["Check", "Repair", "Edit", "Overview", "Keys", "Tensors", "Tokens", "Chat", "Memory"];

test("the overview has the lines of `show`, and a picture of the types", async ({ user, page }) => {
  await user.open("sound.gguf");
  await user.goTo("Overview");
  const rows = ggufixJson("show", "sound.gguf").rows as { text: string }[];
  await expect(user.region("Overview").getByRole("definition")).toHaveText(rows.map((row) => row.text));
  await expect(page.getByRole("figure").getByTitle(/^blk\.\d\.ffn_down\.weight: F16/)).toHaveCount(4);
  await expect(page.getByRole("figure").getByTitle(/^blk\.\d\.ffn_down\.weight: Q8_0/)).toHaveCount(4);
});

test("keys and tensors are searched, and a key shows its whole value", async ({ user, page }) => {
  await user.open("sound.gguf");
  await user.goTo("Tensors");
  await user.field("Search tensors").fill("ffn_down f16");
  await expect(page.getByText("4 tensors", { exact: true })).toBeVisible();
  await user.field("Search tensors").fill("nothing");
  await expect(page.getByText("No tensor matches")).toBeVisible();

  await user.goTo("Keys");
  await user.field("Search keys").fill("template");
  await user.button("tokenizer.chat_template").click();
  await expect(user.dialog).toContainText("{% if add_generation_prompt %}");
});

test("262,144 tokens are searched and scrolled, with only a few rows drawn", async ({ user, page }) => {
  await user.open("huge.gguf");
  await user.goTo("Tokens");
  await expect(page.getByText("262,144 tokens")).toBeVisible();
  await page.getByRole("table").evaluate((table) => table.scrollTo(0, table.scrollHeight));
  await expect(page.getByRole("row").last()).toHaveText(/^262143<\|im_end\|>.*eos$/);
  expect(await page.getByRole("row").count()).toBeLessThan(30);

  await user.field("Search tokens").fill("im_start");
  await expect(page.getByRole("row")).toHaveText([/^Id/, /^262142<\|im_start\|>/]);
});

test("the chat shows its special tokens", async ({ user, page }) => {
  await user.open("sound.gguf");
  await user.goTo("Chat");
  await expect(user.field("Prompt").locator("mark").first()).toHaveText("<|im_start|>");
  await expect(page.getByText("<|im_end|> is token 1023, which stops generation")).toBeVisible();
});

test("memory follows the context and the GPU, as the command counts it", async ({ user }) => {
  await user.open("huge.gguf");
  await user.goTo("Memory");
  await user.field("Length of the context").fill("2");
  await expect(user.region("Needs")).toContainText("2,048 tokens");
  await user.field("Context, in tokens").fill("4k");
  await user.field("GPU memory, in GB").fill("24");
  const expected = ggufixJson("memory", "huge.gguf", "--context", "4k", "--gpu", "24G");
  await expect(user.region("Fit")).toContainText((expected.fit as { flags: string }).flags);
  await expect(user.region("Fit")).toContainText("does not fit");
  await expect(user.region("Needs")).toContainText(`${((expected.total as number) / 2 ** 30).toFixed(2)} GiB`);

  await user.field("Context, in tokens").fill("plenty");
  await expect(user.alert).toContainText("is not a number of tokens");
});

test.describe(() => {
  test.use({ origin: "server" });

  test("markup in a model stays text", async ({ user, page, server }) => {
    await user.open("markup.gguf");
    for (const tab of ["Overview", "Keys", "Chat"]) {
      await user.goTo(tab);
      await expect(page.getByRole("tabpanel", { name: tab })).toContainText("<img src=/picture");
      await expect(page.locator("img")).toHaveCount(0);
    }
    expect(server.requests).toEqual([]);
  });
});

test("no tab is wider than a narrow window", async ({ user, page }) => {
  await page.setViewportSize({ width: 360, height: 700 });
  const overflow = () => page.evaluate(() => document.documentElement.scrollWidth - innerWidth);
  expect(await overflow()).toBeLessThanOrEqual(0);
  await user.open("short-vocabulary.gguf");
  for (const tab of TABS) {
    await user.goTo(tab);
    await expect(page.locator(".working")).toHaveCount(0);
    expect(await overflow(), tab).toBeLessThanOrEqual(0);
  }
});
