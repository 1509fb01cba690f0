import { expect } from "@playwright/test";
import { ggufixJson, writtenBy } from "./command";
import { test } from "./user";

for (const manner of ["files", "hidden-headers"]) {
  test(`a huge model is checked by a few requests to a server (${manner})`, async ({ user, server }) => {
    await user.openAddress(server.url(`/${manner}/huge.gguf?signature=secret`));
    await expect(user.verdict).toHaveText("This file runs in llama.cpp.");
    expect((await user.report()).findings).toEqual(ggufixJson("check", "huge.gguf").findings);
    expect(await user.copy("Copy a bug report")).not.toMatch(/secret|127\.0\.0\.1/);
    expect(new Set(server.requests)).toEqual(new Set([`/${manner}/huge.gguf`]));
    expect(server.requests.length).toBeLessThan(40);
    expect(server.sent).toBeLessThan(30e6);
  });
}

test("a repository lists its models, and a set of shards in it is repaired", async ({ user, page, server }) => {
  await user.useMirror(server.url("/hub"));
  await user.openAddress("https://huggingface.co/owner/quants");
  await expect(page.getByRole("listitem")).toHaveText(["Q8_0/set-00001-of-00003.gguf", "a model.gguf"]);
  await user.button("Q8_0/set-00001-of-00003.gguf").click();
  await user.button("Repair").click();
  expect(await user.download(3)).toEqual(writtenBy(["fix", "set-00001-of-00003.gguf"], "set.fixed.gguf"));
});

test("a file on the Hub is opened by the address of its page", async ({ user, server }) => {
  await user.useMirror(server.url("/hub"));
  await user.openAddress("https://huggingface.co/owner/quants/blob/main/a%20model.gguf");
  const expected = { ...ggufixJson("check", "duplicate.gguf"), path: "hf://owner/quants/a model.gguf" };
  const { path, findings, verdicts } = await user.report();
  expect(expected).toMatchObject({ path, verdicts });
  expect(findings).toMatchObject([{ rule: "duplicate-tensor" }]);
});

test("the original of a local model may be on the Hub", async ({ user, server }) => {
  await user.open("smollm2-without-merges.gguf");
  await user.button("Address").click();
  await user.useMirror(server.url("/hub"));
  await user.field("Address of the original").fill("owner/original");
  await user.button("Add").click();
  await expect(user.verdict).toHaveText("This file does not work in llama.cpp, and ggufix can repair it.");
});

test("an address that cannot be read ends in a clear message", async ({ user, server }) => {
  await user.useMirror(server.url("/hub"));
  for (const [address, message] of [
    ["my model", "must begin with https://"],
    [server.url("/no-cors/sound.gguf"), "does not let a web page read its files"],
    [server.url("/no-ranges/huge.gguf"), "does not send parts of a file"],
    [server.url("/files/absent.gguf"), "it is not there"],
    ["hf://owner/private", "it is private or gated"],
    ["hf://owner/quants/absent.gguf", "has no such file"],
  ] as const) {
    await user.openAddress(address);
    await expect(user.alert).toContainText(message);
    if (await user.button("Open another").isVisible()) await user.button("Open another").click();
  }
  await user.openAddress(server.url("/no-ranges/sound.gguf"));
  await expect(user.verdict).toHaveText("This file runs in llama.cpp.");
});

test("a file that changes on the server is not mixed with its old bytes", async ({ user, server }) => {
  await user.openAddress(server.url("/files/short-vocabulary.gguf"));
  await user.button("Repair").click();
  await expect(user.button("Download")).toBeEnabled();
  server.version = "2";
  await user.button("Download").click();
  await expect(user.alert).toContainText("has changed on the server");
});
