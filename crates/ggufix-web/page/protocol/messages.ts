// What passes between the page and its worker.

import type { Request } from "./requests";

/** The files of a group, by their paths. */
export type Files = Map<string, Blob>;

/** A stretch of an output: a slice of a file, or bytes that the core made. */
export type Part = Blob | Uint8Array<ArrayBuffer>;

export interface Progress {
  stage: "reading" | "writing" | "verifying";
  done: number;
  total: number;
}

export type ToWorker =
  | { kind: "start"; module: ArrayBuffer }
  | { kind: "files"; group: number; files: Files }
  | { kind: "request"; request: Request };

export type FromWorker =
  | { kind: "progress"; progress: Progress }
  | { kind: "answer"; answer: unknown; parts: Part[] }
  | { kind: "error"; message: string }
  /** The core has stopped, and the worker is of no further use. */
  | { kind: "crash"; message: string };
