import { useEffect, useRef, useState } from "preact/hooks";
import type { Address } from "../../protocol/requests";
import { ensureReadable } from "../files/choosing";
import { messageOf } from "../words";
import { Failure } from "./notices";

interface Props {
  label: string;
  action: string;
  onAddress: (address: Address) => void;
}

/** The mirror that was typed last. It holds for every address until the tab is closed. */
let lastMirror = "";

export function AddressForm({ label, action, onAddress }: Props) {
  const [text, setText] = useState("");
  const [mirror, setMirror] = useState(lastMirror);
  const [isOpening, setOpening] = useState(false);
  const [error, setError] = useState<string>();
  const opening = useRef<AbortController>(undefined);
  useEffect(() => () => opening.current?.abort(), []);

  const open = async () => {
    opening.current?.abort();
    opening.current = new AbortController();
    const { signal } = opening.current;
    lastMirror = mirror.trim();
    const address = { address: text.trim(), hub: lastMirror || null };
    setError(undefined);
    setOpening(true);
    try {
      await ensureReadable(address, signal);
      onAddress(address);
    } catch (error) {
      if (!signal.aborted) setError(messageOf(error));
    }
    if (!signal.aborted) setOpening(false);
  };

  return (
    <form
      class="stack tight"
      onSubmit={(event) => {
        event.preventDefault();
        void open();
      }}
    >
      <div class="field-row">
        <input
          aria-label={label}
          required
          spellcheck={false}
          autocomplete="off"
          placeholder="https://huggingface.co/owner/repo"
          value={text}
          onInput={(event) => setText(event.currentTarget.value)}
        />
        <button class="button">
          {isOpening && <span class="spinner" />} {action}
        </button>
      </div>
      <details open={lastMirror !== ""}>
        <summary>Use a mirror of Hugging Face</summary>
        <input
          aria-label="Address of the mirror"
          spellcheck={false}
          placeholder="https://…"
          value={mirror}
          onInput={(event) => setMirror(event.currentTarget.value)}
        />
      </details>
      {error && <Failure title="This address cannot be read" error={error} />}
    </form>
  );
}
