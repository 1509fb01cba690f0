import { useState } from "preact/hooks";
import type { Files } from "../protocol/messages";
import type { Address, Group } from "../protocol/requests";
import { pastedLog, sampleFiles } from "./files/choosing";
import { AddressForm } from "./parts/address-form";
import { FileButton } from "./parts/file-button";
import { Icon } from "./parts/icon";
import { Failure } from "./parts/notices";
import { messageOf } from "./words";

interface Props {
  onFiles: (files: Files) => void;
  onAddress: (address: Address) => void;
  onLog: (log: Group) => void;
}

export function StartScreen({ onFiles, onAddress, onLog }: Props) {
  const [log, setLog] = useState("");
  const [error, setError] = useState<string>();
  const openSample = () => {
    sampleFiles().then(onFiles, (error: unknown) => setError(messageOf(error)));
  };

  return (
    <div class="start">
      <h1>Why will this model not load?</h1>
      <p class="lead">
        ggufix finds what is wrong with a GGUF file, says it in plain words, and repairs it. It knows llama.cpp, Ollama
        and ComfyUI, and the programs built on them, such as LM Studio.
      </p>
      {error && <Failure title="The sample could not be opened" error={error} />}

      <section class="drop-zone">
        <Icon name="file" />
        <h2>Drop a GGUF file here</h2>
        <p>Or all the shards of a set, or a model with its projector. Its size does not matter.</p>
        <div class="actions">
          <FileButton isPrimary onFiles={onFiles}>
            Choose files
          </FileButton>
          <FileButton isForFolder onFiles={onFiles}>
            Choose a folder
          </FileButton>
        </div>
        <p>
          No model at hand?{" "}
          <button class="link" onClick={openSample}>
            Try the sample
          </button>
        </p>
      </section>

      <div class="columns">
        <section class="card">
          <h2>Check before you download</h2>
          <p>Paste an address from Hugging Face. The check reads only a few megabytes.</p>
          <AddressForm label="Address of a model" action="Check" onAddress={onAddress} />
        </section>
        <form
          class="card"
          onSubmit={(event) => {
            event.preventDefault();
            onLog(pastedLog(log));
          }}
        >
          <h2>Understand an error</h2>
          <p>Paste what your program printed, or drop its log file. ggufix says whose fault it is.</p>
          <textarea
            aria-label="Error log"
            rows={2}
            required
            spellcheck={false}
            placeholder="error loading model: …"
            value={log}
            onInput={(event) => setLog(event.currentTarget.value)}
          />
          <div class="actions">
            <button class="button">Explain</button>
          </div>
        </form>
      </div>

      <p class="small-print">
        Everything happens inside this tab, and nothing is uploaded. The page contacts only an address that you give it.
        You can save it and use it offline.
      </p>
    </div>
  );
}
