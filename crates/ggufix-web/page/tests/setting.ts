// Where the page, the command, the browser and the models are.

import { pathToFileURL } from "node:url";

function variable(name: string): string {
  const value = process.env[name];
  if (!value) throw new Error(`${name} is not set; run the tests with \`cargo xtask conformance web\``);
  return value;
}

export const pageFile = variable("GGUFIX_PAGE");
export const pageOnDisk = pathToFileURL(pageFile).href;
export const models = variable("GGUFIX_MODELS");
export const binary = variable("GGUFIX");

export const launchOptions = {
  executablePath: variable("CHROMIUM"),
  args: [
    "--disable-gpu",
    "--disable-quic",
    "--no-proxy-server",
    // No name resolves, so nothing but the tests' own servers can be reached.
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
  ],
};
