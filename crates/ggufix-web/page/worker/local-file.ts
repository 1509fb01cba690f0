import type { Readable } from "./read-ahead";

const reader = new FileReaderSync();

/**
 * Chromium keeps about three times the bytes of each read until it collects garbage, but counts only the result when
 * it decides to collect. So each read also makes a buffer this many times as large, which counts but is never touched.
 */
const BALLAST_FACTOR = 8;

/** A file on the user's computer. */
export class LocalFile implements Readable {
  readonly blob: Blob;
  readonly maxAhead = 4 << 20;
  ballast: ArrayBuffer | undefined;

  constructor(blob: Blob) {
    this.blob = blob;
  }

  get size(): number {
    return this.blob.size;
  }

  fetch(start: number, end: number): Uint8Array {
    this.ballast = new ArrayBuffer(BALLAST_FACTOR * Math.min(end - start, this.maxAhead));
    try {
      return new Uint8Array(reader.readAsArrayBuffer(this.blob.slice(start, end)));
    } catch (cause) {
      throw new Error("it has been changed, moved or deleted since it was chosen; choose it again", { cause });
    }
  }
}
