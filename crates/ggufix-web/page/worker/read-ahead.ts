// Every read costs a call into the browser, or a request. So while reads follow each other, each fetches more.

export interface Readable {
  readonly size: number;
  /** The most bytes that are worth fetching ahead. */
  readonly maxAhead: number;
  fetch(start: number, end: number): Uint8Array;
}

interface Window {
  file: Readable;
  start: number;
  bytes: Uint8Array;
  /** The bytes that were read without a gap, up to the end of this window. */
  run: number;
}

const MIN_AHEAD = 4 << 10;
/** A read fetches at most this many times its own length, so that reading a sample never starts a download. */
const MAX_AHEAD_FACTOR = 64;
const MAX_WINDOWS = 4;

export class ReadAhead {
  /** The one that was used last comes first. */
  #windows: Window[] = [];

  read(file: Readable, offset: number, buffer: Uint8Array): void {
    let done = 0;
    while (done < buffer.length) {
      const position = offset + done;
      const window = this.#holding(file, position) ?? this.#fetch(file, position, buffer.length - done);
      this.#windows = [window, ...this.#windows.filter((other) => other !== window)].slice(0, MAX_WINDOWS);
      const bytes = window.bytes.subarray(position - window.start, offset + buffer.length - window.start);
      buffer.set(bytes, done);
      done += bytes.length;
    }
  }

  #holding(file: Readable, position: number): Window | undefined {
    return this.#windows.find((window) => window.file === file && window.start <= position && position < endOf(window));
  }

  #fetch(file: Readable, start: number, needed: number): Window {
    const previous = this.#windows.find((window) => window.file === file && endOf(window) === start);
    this.#windows = this.#windows.filter((window) => window !== previous);
    const run = previous?.run ?? 0;
    const ahead = Math.min(run, needed * MAX_AHEAD_FACTOR, file.maxAhead);
    const end = Math.min(file.size, start + Math.max(needed, ahead, MIN_AHEAD));
    const bytes = file.fetch(start, end);
    if (bytes.length !== end - start) throw new Error("fewer bytes arrived than were asked for");
    return { file, start, bytes, run: run + bytes.length };
  }
}

function endOf(window: Window): number {
  return window.start + window.bytes.length;
}
