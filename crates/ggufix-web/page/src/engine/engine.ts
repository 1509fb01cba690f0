// The page's side of the worker: a queue of requests, any of which can be cancelled.

import compressedCore from "virtual:core";
import type { AnswerTo } from "../../protocol/answers";
import type { Files, FromWorker, Part, Progress, ToWorker } from "../../protocol/messages";
import type { Group, Request } from "../../protocol/requests";
import CoreWorker from "../../worker/main?worker&inline";

/** Work that nobody waits for any more may go on this long, since a new worker has to read the header again. */
const GRACE_MS = 500;

export const CANCELLED = "it was cancelled";

export interface AskOptions {
  signal?: AbortSignal;
  onProgress?: (progress: Progress) => void;
}

interface Reply<R extends Request> {
  answer: AnswerTo<R>;
  parts: Part[];
}

interface Call extends AskOptions {
  request: Request;
  resolve: (reply: { answer: unknown; parts: Part[] }) => void;
  reject: (error: Error) => void;
}

async function unpackCore(): Promise<ArrayBuffer> {
  const compressed = await (await fetch(compressedCore)).blob();
  return new Response(compressed.stream().pipeThrough(new DecompressionStream("gzip"))).arrayBuffer();
}

class Engine {
  readonly #groups: Files[] = [];
  #module: ArrayBuffer | undefined;
  #failure: Error | undefined;
  #worker: Worker | undefined;
  #waiting: Call[] = [];
  #running: Call | undefined;

  constructor() {
    unpackCore().then(
      (module) => {
        this.#module = module;
        this.#restart();
      },
      (cause: unknown) => {
        this.#failure = new Error("this browser is too old for ggufix; please update it", { cause });
        this.#next();
      },
    );
  }

  addFiles(files: Files): Group {
    const group = this.#groups.push(files) - 1;
    this.#send({ kind: "files", group, files });
    return { group };
  }

  filesOf({ group }: Group): Files {
    return new Map(this.#groups[group]);
  }

  async ask<R extends Request>(request: R, options: AskOptions = {}): Promise<AnswerTo<R>> {
    return (await this.askWithParts(request, options)).answer;
  }

  /** The same, for an answer that comes with bytes. */
  async askWithParts<R extends Request>(request: R, options: AskOptions = {}): Promise<Reply<R>> {
    const { signal } = options;
    if (signal?.aborted) throw new Error(CANCELLED);
    const ended = new AbortController();
    const reply = new Promise<{ answer: unknown; parts: Part[] }>((resolve, reject) => {
      const call = { ...options, request, resolve, reject };
      signal?.addEventListener("abort", () => this.#abandon(call), { signal: ended.signal });
      this.#waiting.push(call);
      this.#next();
    });
    return (await reply.finally(() => ended.abort())) as Reply<R>;
  }

  #abandon(call: Call): void {
    this.#waiting = this.#waiting.filter((other) => other !== call);
    call.reject(new Error(CANCELLED));
    setTimeout(() => {
      if (this.#running === call) this.#restart();
    }, GRACE_MS);
  }

  /** Ends whatever the worker is doing. It holds nothing that a new one could not read again. */
  #restart(): void {
    if (!this.#module) return;
    this.#worker?.terminate();
    this.#running = undefined;
    const worker = new CoreWorker();
    this.#worker = worker;
    worker.addEventListener("message", ({ data }: MessageEvent<FromWorker>) => {
      if (this.#worker === worker) this.#receive(data);
    });
    worker.addEventListener("error", () => {
      this.#failure = new Error("the browser does not let this page start its worker");
      this.#running?.reject(this.#failure);
      this.#running = undefined;
      this.#next();
    });
    this.#send({ kind: "start", module: this.#module });
    this.#groups.forEach((files, group) => this.#send({ kind: "files", group, files }));
    this.#next();
  }

  #send(message: ToWorker): void {
    this.#worker?.postMessage(message);
  }

  #next(): void {
    if (this.#failure) {
      for (const call of this.#waiting.splice(0)) call.reject(this.#failure);
    }
    if (this.#running || !this.#worker) return;
    this.#running = this.#waiting.shift();
    if (this.#running) this.#send({ kind: "request", request: this.#running.request });
  }

  #receive(message: FromWorker): void {
    const call = this.#running;
    switch (message.kind) {
      case "progress":
        call?.onProgress?.(message.progress);
        return;
      case "crash":
        call?.reject(new Error(`ggufix has stopped, perhaps for lack of memory; try the command (${message.message})`));
        this.#restart();
        return;
      case "answer":
        call?.resolve(message);
        break;
      case "error":
        call?.reject(new Error(message.message));
        break;
    }
    this.#running = undefined;
    this.#next();
  }
}

export const engine = new Engine();
