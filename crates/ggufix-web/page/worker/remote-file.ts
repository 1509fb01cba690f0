// Files on servers, read by range requests. The core reads synchronously, which a worker allows.

import { MAX_WHOLE_FILE_BYTES, NO_RANGES, UNREACHABLE } from "../protocol/servers";
import type { Readable } from "./read-ahead";

const FIRST_BYTES = 64 << 10;
const TIMEOUT_MS = 300_000;
const MAX_TRIES = 3;

export class RemoteFile implements Readable {
  readonly maxAhead = 16 << 20;
  readonly size: number;
  readonly #url: string;
  readonly #version: string;
  /** The start of the file, which came with its size. */
  readonly #first: Uint8Array;

  /** The file at `url`, or nothing if the server has none there. */
  static open(url: string): RemoteFile | undefined {
    const response = send("GET", url, `bytes=0-${FIRST_BYTES - 1}`);
    return response.status === 404 || response.status === 410 ? undefined : new RemoteFile(url, response);
  }

  private constructor(url: string, response: XMLHttpRequest) {
    // Every range of an empty file is refused.
    const isEmpty = response.status === 416;
    this.#url = url;
    this.#version = versionOf(response);
    this.#first = isEmpty ? new Uint8Array() : bodyOf(response);
    const isWhole = isEmpty || response.status === 200;
    this.size = isWhole ? this.#first.length : (totalOf(response) ?? lengthByHead(url));
    if (isWhole && this.size > MAX_WHOLE_FILE_BYTES) throw new Error(NO_RANGES);
  }

  fetch(start: number, end: number): Uint8Array {
    if (end <= this.#first.length) return this.#first.subarray(start, end);
    const response = send("GET", this.#url, `bytes=${start}-${end - 1}`);
    const bytes = bodyOf(response);
    if (response.status !== 206) throw new Error(NO_RANGES);
    if (versionOf(response) !== this.#version) throw new Error("the file has changed on the server; open it again");
    if (header(response, "content-range")?.startsWith(`bytes ${start}-`) === false) {
      throw new Error("the server sent another part of the file than was asked for");
    }
    return bytes;
  }
}

export function fetchText(url: string): string {
  const response = send("GET", url);
  if (response.status === 404) throw new Error("there is no such repository or revision");
  return new TextDecoder().decode(bodyOf(response));
}

function send(method: string, url: string, range?: string): XMLHttpRequest {
  for (let tries = 1; ; tries++) {
    const request = new XMLHttpRequest();
    try {
      request.open(method, url, false);
      request.responseType = "arraybuffer";
      request.timeout = TIMEOUT_MS;
      if (range) request.setRequestHeader("Range", range);
      request.send();
      if (request.status < 500 || tries === MAX_TRIES) return request;
    } catch (cause) {
      if (tries === MAX_TRIES) throw new Error(UNREACHABLE, { cause });
    }
  }
}

/** The server's own words are never repeated: they may quote a signed address. */
function bodyOf(response: XMLHttpRequest): Uint8Array {
  const { status } = response;
  if (status === 200 || status === 206) return new Uint8Array(response.response as ArrayBuffer);
  if (status === 401 || status === 403) {
    throw new Error(
      `access is denied (${status}): it does not exist, or it is private or gated. ` +
        "This page does not log in; download the file and open it here",
    );
  }
  if (status === 429) throw new Error("the server limits its requests (429); try again in a few minutes");
  throw new Error(`the server answers ${status}`);
}

/** Asking for a header that the server does not expose to pages would print an error in the console. */
function header(response: XMLHttpRequest, name: string): string | undefined {
  const lines = response.getAllResponseHeaders().split("\r\n");
  return lines.find((line) => line.startsWith(`${name}: `))?.slice(name.length + 2);
}

function totalOf(response: XMLHttpRequest): number | undefined {
  const total = /\/(\d+)$/.exec(header(response, "content-range") ?? "")?.[1];
  return total === undefined ? undefined : Number(total);
}

function lengthByHead(url: string): number {
  const response = send("HEAD", url);
  const length = Number(header(response, "content-length"));
  if (response.status !== 200 || !Number.isSafeInteger(length)) {
    throw new Error("the server does not tell a web page how large the file is");
  }
  return length;
}

function versionOf(response: XMLHttpRequest): string {
  return `${header(response, "etag") ?? header(response, "last-modified") ?? ""} ${totalOf(response) ?? ""}`;
}
