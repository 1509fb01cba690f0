import type { ComponentChildren } from "preact";
import { useEffect, useState } from "preact/hooks";
import type { Command } from "../../protocol/answers";
import { download } from "../files/saving";

const CONFIRMATION_MS = 2000;

export function CopyButton({ text, children }: { text: string; children: ComponentChildren }) {
  const [state, setState] = useState<"ready" | "copied" | "refused">("ready");
  useEffect(() => {
    if (state !== "copied") return;
    const timer = setTimeout(() => setState("ready"), CONFIRMATION_MS);
    return () => clearTimeout(timer);
  }, [state]);

  const copy = async () => {
    try {
      await navigator.clipboard.writeText(text);
      setState("copied");
    } catch {
      // A page that is served without https has no clipboard.
      setState("refused");
    }
  };
  return (
    <>
      <button class="button" aria-live="polite" onClick={() => void copy()}>
        {state === "copied" ? "Copied" : children}
      </button>
      {state === "refused" && (
        <label class="field">
          The browser does not let this page copy. Copy the text from here.
          <textarea readOnly rows={6} value={text} onFocus={(event) => event.currentTarget.select()} />
        </label>
      )}
    </>
  );
}

/** The command that does the same as the page. */
export function CommandView({ command }: { command: Command }) {
  return (
    <details class="command">
      <summary>The same as a command</summary>
      <div class="stack tight">
        <pre aria-label="Command">{command.line}</pre>
        <div class="actions">
          <CopyButton text={command.line}>Copy the command</CopyButton>
          {command.files.map(({ name, text }) => (
            <button key={name} class="button" onClick={() => download(name, new Blob([text]))}>
              Download {name}
            </button>
          ))}
          <span class="muted">Its quotes are those of bash and zsh.</span>
        </div>
      </div>
    </details>
  );
}
