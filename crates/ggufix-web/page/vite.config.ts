// Builds the page as one file. `cargo xtask web` compiles the core into generated/ first.

import { createHash } from "node:crypto";
import { readFileSync } from "node:fs";
import { gzipSync } from "node:zlib";
import { defineConfig, type Plugin } from "vite";
import { viteSingleFile } from "vite-plugin-singlefile";

/** The core is compressed inside the page, because base64 would spoil a server's compression of it. */
const compressedCore: Plugin = {
  name: "compressed-core",
  resolveId: (id) => (id === "virtual:core" ? "\0core" : null),
  load(id) {
    if (id !== "\0core") return null;
    const module = gzipSync(readFileSync(new URL("generated/core_bg.wasm", import.meta.url)), { level: 9 });
    return `export default "data:application/gzip;base64,${module.toString("base64")}"`;
  },
};

/** Lets no script run but the page's own, and lets nothing be loaded but what that script asks for. */
const securityPolicy: Plugin = {
  name: "security-policy",
  enforce: "post",
  generateBundle: {
    order: "post",
    handler(_options, bundle) {
      const page = bundle["index.html"];
      if (page?.type !== "asset") throw new Error("the build has no index.html");
      const html = String(page.source);
      const script = /<script type="module"[^>]*>(.*?)<\/script>/s.exec(html)?.[1];
      if (!script) throw new Error("the script is not inside the page");
      const policy = [
        "default-src 'none'",
        `script-src 'sha256-${createHash("sha256").update(script).digest("base64")}' 'wasm-unsafe-eval'`,
        "worker-src blob:",
        "connect-src data: http: https:",
        "style-src 'unsafe-inline'",
        "img-src data:",
        "base-uri 'none'",
        "form-action 'none'",
      ];
      page.source = html.replace('content="POLICY"', `content="${policy.join("; ")}"`);
    },
  },
};

export default defineConfig({
  plugins: [compressedCore, viteSingleFile(), securityPolicy],
  build: { modulePreload: false, reportCompressedSize: false },
  worker: { format: "iife" },
});
