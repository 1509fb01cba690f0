// From what the user chooses, drops or types to a place that the core can open.

import type { Files } from "../../protocol/messages";
import type { Address, Group } from "../../protocol/requests";
import { MAX_WHOLE_FILE_BYTES, NO_RANGES, UNREACHABLE } from "../../protocol/servers";
import { engine } from "../engine/engine";

export function filesByPath(files: Iterable<File>): Files {
  return new Map([...files].map((file) => [file.webkitRelativePath || file.name, file]));
}

/** The dropped files, and all that lies in dropped folders. */
export async function droppedFiles(transfer: DataTransfer): Promise<Files> {
  // The items are gone after the first wait.
  const items = [...transfer.items].map((item) => ({ entry: item.webkitGetAsEntry(), file: item.getAsFile() }));
  const files: Files = new Map();
  for (const { entry, file } of items) {
    if (entry?.isDirectory) {
      await addEntry(entry, files).catch((cause: unknown) => {
        throw new Error("the browser does not let this page read a dropped folder; use “Choose a folder”", { cause });
      });
    } else if (file) {
      files.set(file.name, file);
    }
  }
  return files;
}

async function addEntry(entry: FileSystemEntry, files: Files): Promise<void> {
  if (entry.isFile) {
    const file = await new Promise<File>((resolve, reject) => (entry as FileSystemFileEntry).file(resolve, reject));
    files.set(entry.fullPath.slice(1), file);
    return;
  }
  const reader = (entry as FileSystemDirectoryEntry).createReader();
  for (;;) {
    const entries = await new Promise<FileSystemEntry[]>((resolve, reject) => reader.readEntries(resolve, reject));
    if (entries.length === 0) return;
    for (const inner of entries) {
      if (!inner.name.startsWith(".")) await addEntry(inner, files);
    }
  }
}

/** Whether the only one of `files` is named like a log. */
export function isLog(files: Files): boolean {
  return files.size === 1 && [...files.keys()].every((path) => /\.(log|txt)$/i.test(path));
}

export function pastedLog(text: string): Group {
  return engine.addFiles(new Map([["pasted.log", new Blob([text])]]));
}

export async function sampleFiles(): Promise<Files> {
  const { parts } = await engine.askWithParts({ ask: "sample" });
  return new Map([["sample.gguf", new Blob(parts)]]);
}

/**
 * Fails if reading `address` would download a whole model. The worker cannot find that out in time, because its
 * requests cannot be stopped halfway.
 */
export async function ensureReadable(address: Address, signal: AbortSignal): Promise<void> {
  const url = await engine.ask({ ask: "url", ...address }, { signal });
  if (url === null) return;
  const options = { headers: { Range: "bytes=0-0" }, cache: "no-store", signal } as const;
  const response = await fetch(url, options).catch((cause: unknown) => {
    throw new Error(UNREACHABLE, { cause });
  });
  await response.body?.cancel();
  const length = Number(response.headers.get("content-length") ?? Infinity);
  if (response.status === 200 && length > MAX_WHOLE_FILE_BYTES) throw new Error(NO_RANGES);
}
