// What a user does on the page, and the fixtures that every test starts with.

import { resolve } from "node:path";
import { test as base, expect, type Locator, type Page } from "@playwright/test";
import { type Hashes, sha256 } from "./command";
import { Server } from "./server";
import { models, pageOnDisk } from "./setting";

export class User {
  readonly page: Page;

  constructor(page: Page) {
    this.page = page;
  }

  button(name: string): Locator {
    return this.page.getByRole("button", { name, exact: true });
  }

  region(name: string): Locator {
    return this.page.getByRole("region", { name, exact: true });
  }

  field(label: string): Locator {
    return this.page.getByLabel(label, { exact: true });
  }

  get verdict(): Locator {
    return this.region("Verdict").getByRole("heading");
  }

  get alert(): Locator {
    return this.page.getByRole("alert");
  }

  get dialog(): Locator {
    return this.page.getByRole("dialog");
  }

  /** Presses a button that asks for files, and chooses these among the models. */
  async choose(button: string, ...paths: string[]): Promise<void> {
    const [chooser] = await Promise.all([this.page.waitForEvent("filechooser"), this.button(button).click()]);
    await chooser.setFiles(paths.map((path) => resolve(models, path)));
  }

  async open(...paths: string[]): Promise<void> {
    await this.choose("Choose files", ...paths);
    await expect(this.verdict).toBeVisible();
  }

  async openAddress(address: string): Promise<void> {
    await this.field("Address of a model").fill(address);
    await this.button("Check").click();
  }

  async useMirror(address: string): Promise<void> {
    await this.page.getByText("Use a mirror").click();
    await this.field("Address of the mirror").fill(address);
  }

  async goTo(tab: string): Promise<void> {
    await this.page.getByRole("tab", { name: tab }).click();
  }

  /** What a button puts on the clipboard. */
  async copy(button: string): Promise<string> {
    await this.page.evaluate(() => sessionStorage.removeItem("copied"));
    await this.button(button).click();
    const copied = await this.page.waitForFunction(() => sessionStorage.getItem("copied"));
    return String(await copied.jsonValue());
  }

  async report(): Promise<Record<string, unknown>> {
    return JSON.parse(await this.copy("Copy as JSON")) as Record<string, unknown>;
  }

  async command(): Promise<string> {
    await this.page.getByText("The same as a command").click();
    return this.copy("Copy the command");
  }

  /** Downloads the output, which has this many files, into the test's folder. */
  async download(fileCount = 1): Promise<Hashes> {
    const hashes: Hashes = {};
    const take = async (button: Locator) => {
      const [download] = await Promise.all([this.page.waitForEvent("download"), button.click()]);
      const path = base.info().outputPath(download.suggestedFilename());
      await download.saveAs(path);
      hashes[download.suggestedFilename()] = sha256(path);
    };
    if (fileCount === 1) {
      await take(this.button("Download"));
    } else {
      await this.button("Download").click();
      const buttons = this.dialog.getByRole("button", { name: /^Download / });
      await expect(buttons).toHaveCount(fileCount);
      for (const button of await buttons.all()) await take(button);
    }
    await expect(this.dialog).toContainText("Ready to download");
    return hashes;
  }

  async saveToFolder(): Promise<Hashes> {
    await this.button("Save to a folder…").click();
    await expect(this.dialog).toContainText("Saved and verified");
    return this.folder();
  }

  /** What is in the folder that the page saves to. */
  folder(): Promise<Hashes> {
    return this.page.evaluate(async () => {
      const hashes: Record<string, string> = {};
      for await (const [name, handle] of await navigator.storage.getDirectory()) {
        const file = await (handle as FileSystemFileHandle).getFile();
        const digest = new Uint8Array(await crypto.subtle.digest("SHA-256", await file.arrayBuffer()));
        hashes[name] = [...digest].map((byte) => byte.toString(16).padStart(2, "0")).join("");
      }
      return hashes;
    });
  }
}

/**
 * A test cannot answer the system's dialog for folders, so the browser's private file system stands in for the chosen
 * folder. It has the same handles. The clipboard is replaced too, because tests that run at once would share it.
 */
export function replaceSystemDialogs(): void {
  Object.assign(window, { showDirectoryPicker: () => navigator.storage.getDirectory() });
  const writeText = (text: string) => {
    sessionStorage.setItem("copied", text);
    return Promise.resolve();
  };
  Object.defineProperty(navigator, "clipboard", { value: { writeText } });
}

interface Fixtures {
  server: Server;
  /** A page that is opened from disk has no private file system, so tests that save to a folder have it served. */
  origin: "disk" | "server";
  user: User;
}

export const test = base.extend<Fixtures>({
  origin: ["disk", { option: true }],
  // eslint-disable-next-line no-empty-pattern -- Playwright reads from this pattern which fixtures are needed.
  server: async ({}, use) => {
    const server = new Server();
    await server.start();
    await use(server);
    server.stop();
  },
  user: async ({ page, server, origin }, use) => {
    const problems: string[] = [];
    const address = origin === "disk" ? pageOnDisk : server.url("/");
    page.on("pageerror", (error) => problems.push(error.message));
    page.on("request", (request) => {
      const isExpected = ["blob:", "data:", address, server.url("/")].some((start) => request.url().startsWith(start));
      if (!isExpected) problems.push(`the page asked for ${request.url()}`);
    });
    await page.addInitScript(replaceSystemDialogs);
    await page.goto(address);
    await use(new User(page));
    expect(problems).toEqual([]);
  },
});
