// A server on the loopback interface. It serves the page, and the models as a plain server and as the Hub would.

import { createReadStream, existsSync, statSync } from "node:fs";
import { createServer, type IncomingMessage, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import { join } from "node:path";
import { models, pageFile } from "./setting";

const COMMIT = "c".repeat(40);
/** The files of each repository, with the models that they hold. */
const REPOSITORIES: Record<string, Record<string, string> | undefined> = {
  "owner/quants": {
    "README.md": "original/config.json",
    "a model.gguf": "duplicate.gguf",
    "Q8_0/set-00001-of-00003.gguf": "set-00001-of-00003.gguf",
    "Q8_0/set-00002-of-00003.gguf": "set-00002-of-00003.gguf",
    "Q8_0/set-00003-of-00003.gguf": "set-00003-of-00003.gguf",
  },
  "owner/original": {
    "config.json": "original/config.json",
    "tokenizer.json": "original/tokenizer.json",
    "tokenizer_config.json": "original/tokenizer_config.json",
  },
};

export class Server {
  /** The path of every request but that for the page. */
  readonly requests: string[] = [];
  /** The bytes of all ranges that were asked for. */
  sent = 0;
  /** Files are served with this tag. */
  version = "1";
  /** It is still asked for after the server has stopped, if the page makes a late request. */
  #port = 0;
  readonly #server = createServer((request, response) => this.#answer(request, response));

  async start(): Promise<void> {
    await new Promise<void>((resolve) => this.#server.listen(0, "127.0.0.1", resolve));
    this.#port = (this.#server.address() as AddressInfo).port;
  }

  stop(): void {
    this.#server.close();
    this.#server.closeAllConnections();
  }

  url(path: string): string {
    return `http://127.0.0.1:${this.#port}${path}`;
  }

  /** The first part of a path says how the server behaves. */
  #answer(request: IncomingMessage, response: ServerResponse): void {
    const path = decodeURIComponent(new URL(request.url ?? "/", this.url("")).pathname);
    if (path === "/") {
      createReadStream(pageFile).pipe(response.setHeader("content-type", "text/html"));
      return;
    }
    this.requests.push(path);
    const [, manner = "", ...names] = path.split("/");
    response.setHeader("cache-control", "no-store");
    if (manner !== "no-cors") response.setHeader("access-control-allow-origin", "*");
    if (manner !== "hidden-headers") response.setHeader("access-control-expose-headers", "content-range, etag");
    if (manner === "hub") {
      this.#answerAsHub(names.join("/"), response);
    } else {
      const range = manner === "no-ranges" ? undefined : request.headers.range;
      this.#sendFile(join(models, ...names), range, request.method === "HEAD", response);
    }
  }

  #answerAsHub(path: string, response: ServerResponse): void {
    const [, listed = ""] = /^api\/models\/(.+)\/revision\/main$/.exec(path) ?? [];
    const [, repository = listed, name = ""] = new RegExp(`^(.+)/resolve/${COMMIT}/(.+)$`).exec(path) ?? [];
    const files = REPOSITORIES[repository];
    if (!files) {
      // The Hub does not tell a stranger whether a repository exists.
      response.writeHead(401).end();
    } else if (listed) {
      response.end(JSON.stringify({ sha: COMMIT, siblings: Object.keys(files).map((rfilename) => ({ rfilename })) }));
    } else {
      response.writeHead(302, { location: `/files/${files[name] ?? "absent"}` }).end();
    }
  }

  #sendFile(file: string, range: string | undefined, isHead: boolean, response: ServerResponse): void {
    if (!existsSync(file)) {
      response.writeHead(404).end();
      return;
    }
    const { size } = statSync(file);
    const [, first = 0, last = size] = /^bytes=(\d+)-(\d+)$/.exec(range ?? "") ?? [];
    const start = Number(first);
    const end = Math.min(Number(last), size - 1);
    if (range) {
      this.sent += end + 1 - start;
      response.setHeader("content-range", `bytes ${start}-${end}/${size}`);
    }
    response.writeHead(range ? 206 : 200, { "content-length": end + 1 - start, etag: `"${this.version}"` });
    if (isHead) {
      response.end();
      return;
    }
    const stream = createReadStream(file, { start, end });
    response.on("close", () => stream.destroy());
    stream.pipe(response);
  }
}
