// The worker in which the core runs, so that the page never waits for it.

import init, { Core } from "../generated/core";
import type { FromWorker, ToWorker } from "../protocol/messages";
import type { Request } from "../protocol/requests";
import { Host } from "./host";

const host = new Host((progress) => {
  send({ kind: "progress", progress });
});
Object.assign(globalThis, { ggufixHost: host });

let starting: Promise<Core> | undefined;

function send(message: FromWorker, transfer: Transferable[] = []): void {
  postMessage(message, transfer);
}

async function start(module: ArrayBuffer): Promise<Core> {
  await init({ module_or_path: module });
  return new Core();
}

async function answer(request: Request): Promise<void> {
  const core = await starting;
  if (!core) throw new Error("the worker was not started");
  const reply = JSON.parse(core.answer(JSON.stringify(request))) as { answer: unknown } | { error: string };
  const parts = host.takeParts();
  if ("error" in reply) {
    send({ kind: "error", message: reply.error });
  } else {
    const buffers = parts.flatMap((part) => (part instanceof Blob ? [] : [part.buffer]));
    send({ kind: "answer", answer: reply.answer, parts }, buffers);
  }
}

addEventListener("message", ({ data }: MessageEvent<ToWorker>) => {
  switch (data.kind) {
    case "start":
      starting = start(data.module);
      break;
    case "files":
      host.addGroup(data.group, data.files);
      break;
    case "request":
      answer(data.request).catch((error: unknown) => {
        send({ kind: "crash", message: String(error) });
      });
      break;
  }
});
