// Two ways to save an output. Neither can replace a file, so neither can harm the original.
//
// There is no "Save as" on purpose: `showSaveFilePicker` empties the chosen file before the page learns which it is.

import type { OutputFile, Verified } from "../../protocol/answers";
import type { Files, Part, Progress } from "../../protocol/messages";
import type { Job } from "../../protocol/requests";
import { engine } from "../engine/engine";
import { messageOf } from "../words";

declare global {
  interface Window {
    showDirectoryPicker?: (options: { id: string; mode: "readwrite" }) => Promise<FileSystemDirectoryHandle>;
  }
}

const MAX_NAME_ATTEMPTS = 100;

export interface Saving {
  job: Job;
  signal: AbortSignal;
  onProgress: (progress: Progress) => void;
}

export interface Saved {
  files: Files;
  verified: Verified;
}

/** A save that failed, and could not remove what it had written. */
export class LeftoverError extends Error {}

export function canSaveToFolder(): boolean {
  return window.showDirectoryPicker !== undefined;
}

/** Nothing if the user closes the dialog. */
export async function chooseFolder(): Promise<FileSystemDirectoryHandle | undefined> {
  try {
    return await window.showDirectoryPicker?.({ id: "output", mode: "readwrite" });
  } catch (error) {
    if (isNamed(error, "AbortError")) return undefined;
    throw error;
  }
}

/** Streams the output into new files in `folder`, and reads them back. If anything fails, they are removed. */
export async function saveToFolder(folder: FileSystemDirectoryHandle, saving: Saving): Promise<Saved> {
  const outputs = await unusedNames(folder, saving);
  const created: string[] = [];
  try {
    const files: Files = new Map();
    for (const [index, { name }] of outputs.entries()) {
      const handle = await folder.getFileHandle(name, { create: true });
      created.push(name);
      await write(handle, stretches(outputs, index, saving));
      files.set(name, await handle.getFile());
    }
    return { files, verified: await verify(files, saving) };
  } catch (cause) {
    const left: string[] = [];
    for (const name of created) await folder.removeEntry(name).catch(() => left.push(name));
    const reason = reasonFor(cause);
    if (left.length === 0) throw new Error(reason, { cause });
    throw new LeftoverError(`${reason}. Do not use ${left.join(", ")}, which could not be removed`, { cause });
  }
}

/** Composes the output of slices of the input, which the browser reads only as it downloads them. */
export async function composeDownload(saving: Saving): Promise<Saved> {
  const outputs = await engine.ask({ ask: "files", job: saving.job, attempt: 1 }, saving);
  const files: Files = new Map();
  for (const [index, { name }] of outputs.entries()) {
    // A browser can keep a blob on its disk, but not an array.
    const blobs: Blob[] = [];
    for await (const parts of stretches(outputs, index, saving)) blobs.push(new Blob(parts));
    const blob = new Blob(blobs, { type: "application/octet-stream" });
    await blob
      .slice(-1)
      .arrayBuffer()
      .catch((cause: unknown) => {
        throw new Error(
          "the original has been changed, moved or deleted, or the browser has no room for the download",
          { cause },
        );
      });
    files.set(name, blob);
  }
  return { files, verified: await verify(files, saving) };
}

export function download(name: string, blob: Blob): void {
  const link = document.createElement("a");
  // The address is never revoked, because the page cannot tell when the browser has finished reading it.
  link.href = URL.createObjectURL(blob);
  link.download = name;
  link.click();
}

/** Compares `files`, in the order of the output's, with what they must hold. */
export async function verify(files: Files, saving: Saving): Promise<Verified> {
  const { group } = engine.addFiles(files);
  return engine.ask({ ask: "verify", job: saving.job, group, names: [...files.keys()] }, saving);
}

async function unusedNames(folder: FileSystemDirectoryHandle, saving: Saving): Promise<OutputFile[]> {
  for (let attempt = 1; attempt <= MAX_NAME_ATTEMPTS; attempt++) {
    const outputs = await engine.ask({ ask: "files", job: saving.job, attempt }, saving);
    const taken = await Promise.all(outputs.map(({ name }) => exists(folder, name)));
    if (!taken.includes(true)) return outputs;
  }
  throw new Error("the folder has too many files of this name; choose another");
}

async function exists(folder: FileSystemDirectoryHandle, name: string): Promise<boolean> {
  try {
    await folder.getFileHandle(name);
    return true;
  } catch (error) {
    if (isNamed(error, "NotFoundError")) return false;
    // A folder has that name.
    if (isNamed(error, "TypeMismatchError")) return true;
    throw error;
  }
}

async function* stretches(outputs: OutputFile[], file: number, saving: Saving): AsyncGenerator<Part[]> {
  const total = sizeOf(outputs);
  const before = sizeOf(outputs.slice(0, file));
  const size = outputs[file]?.bytes ?? 0;
  let start = 0;
  while (start < size) {
    saving.onProgress({ stage: "writing", done: before + start, total });
    const { answer, parts } = await engine.askWithParts({ ask: "stretch", job: saving.job, file, start }, saving);
    if (answer <= start) throw new Error("the model has changed while it was being saved");
    yield parts;
    start = answer;
  }
  saving.onProgress({ stage: "writing", done: before + size, total });
}

/** The browser writes to a file of its own, and puts that in the place of `handle` once it is closed. */
async function write(handle: FileSystemFileHandle, contents: AsyncIterable<Part[]>): Promise<void> {
  const writable = await handle.createWritable();
  try {
    for await (const parts of contents) {
      for (const part of parts) await writable.write(part);
    }
    await writable.close();
  } catch (error) {
    // The first error is the one that explains the failure.
    await writable.abort().catch(() => undefined);
    throw error;
  }
}

function sizeOf(outputs: OutputFile[]): number {
  return outputs.reduce((sum, output) => sum + output.bytes, 0);
}

function isNamed(error: unknown, name: string): boolean {
  return error instanceof Error && error.name === name;
}

function reasonFor(error: unknown): string {
  if (isNamed(error, "QuotaExceededError")) return "there is not enough free space in that folder";
  if (isNamed(error, "NotAllowedError")) return "the browser does not allow writing to that folder";
  if (isNamed(error, "NotReadableError") || isNamed(error, "NotFoundError")) {
    return "the original or the folder has been changed, moved or deleted; choose it again";
  }
  return messageOf(error);
}
