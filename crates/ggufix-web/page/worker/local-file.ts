import type { Readable } from "./read-ahead";

const reader = new FileReaderSync();

/** A file on the user's computer. */
export class LocalFile implements Readable {
  readonly blob: Blob;
  readonly maxAhead = 4 << 20;

  constructor(blob: Blob) {
    this.blob = blob;
  }

  get size(): number {
    return this.blob.size;
  }

  fetch(start: number, end: number): Uint8Array {
    try {
      return new Uint8Array(reader.readAsArrayBuffer(this.blob.slice(start, end)));
    } catch (cause) {
      throw new Error("it has been changed, moved or deleted since it was chosen; choose it again", { cause });
    }
  }
}
