// What the core asks of its worker. `../../src/host.rs` is the other side, and says what a key is.

import type { Files, Part, Progress } from "../protocol/messages";
import { LocalFile } from "./local-file";
import { ReadAhead, type Readable } from "./read-ahead";
import { fetchText, RemoteFile } from "./remote-file";

const PROGRESS_INTERVAL_MS = 100;

export class Host {
  readonly #groups = new Map<number, Files>();
  readonly #files = new Map<string, Readable>();
  readonly #readAhead = new ReadAhead();
  readonly #onProgress: (progress: Progress) => void;
  #parts: Part[] = [];
  #lastProgress = 0;

  constructor(onProgress: (progress: Progress) => void) {
    this.#onProgress = onProgress;
  }

  addGroup(group: number, files: Files): void {
    this.#groups.set(group, files);
    for (const [path, blob] of files) this.#files.set(`${group}:${path}`, new LocalFile(blob));
  }

  /** The bytes that go with the current answer. */
  takeParts(): Part[] {
    const parts = this.#parts;
    this.#parts = [];
    return parts;
  }

  paths(group: number): string[] {
    return [...(this.#groups.get(group)?.keys() ?? [])];
  }

  size(key: string): number | undefined {
    if (!this.#files.has(key) && /^https?:/.test(key)) {
      const file = RemoteFile.open(key);
      if (file) this.#files.set(key, file);
    }
    return this.#files.get(key)?.size;
  }

  read(key: string, offset: number, buffer: Uint8Array): void {
    const file = this.#files.get(key);
    if (!file) throw new Error("it was not opened");
    this.#readAhead.read(file, offset, buffer);
  }

  fetchText(url: string): string {
    return fetchText(url);
  }

  appendBytes(bytes: Uint8Array): void {
    // The argument is a view of the core's memory, so it has to be copied.
    this.#parts.push(new Uint8Array(bytes));
  }

  appendSlice(key: string, start: number, end: number): void {
    const file = this.#files.get(key);
    if (!(file instanceof LocalFile)) throw new Error("only a local file has slices");
    this.#parts.push(file.blob.slice(start, end));
  }

  progress(stage: Progress["stage"], done: number, total: number): void {
    if (done > 0 && performance.now() - this.#lastProgress < PROGRESS_INTERVAL_MS) return;
    this.#lastProgress = performance.now();
    this.#onProgress({ stage, done, total });
  }
}
