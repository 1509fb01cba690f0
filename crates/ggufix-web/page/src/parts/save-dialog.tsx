// Saves an output while it is open, and says exactly what was verified.

import { useEffect, useRef, useState } from "preact/hooks";
import type { Verified } from "../../protocol/answers";
import type { Files, Progress } from "../../protocol/messages";
import type { Job } from "../../protocol/requests";
import type { Saved, Saving } from "../files/saving";
import { composeDownload, download, LeftoverError, saveToFolder, verify } from "../files/saving";
import { bytes, count, messageOf, number } from "../words";
import { Dialog } from "./dialog";
import { FileButton } from "./file-button";
import { Icon } from "./icon";
import { Failure, Working } from "./notices";

interface Props {
  job: Job;
  /** Without one, the output is downloaded. */
  folder: FileSystemDirectoryHandle | undefined;
  onClose: () => void;
}

/** What is known of the files that the browser has downloaded. */
type Download = "unverified" | "verified" | { error: string };

export function SaveDialog({ job, folder, onClose }: Props) {
  const [isBusy, setBusy] = useState(true);
  const [progress, setProgress] = useState<Progress>();
  const [saved, setSaved] = useState<Saved>();
  const [failure, setFailure] = useState<string>();
  const [downloaded, setDownloaded] = useState<Download>("unverified");
  const running = useRef<AbortController>(undefined);

  const run = async (work: (saving: Saving) => Promise<void>) => {
    const abort = new AbortController();
    running.current = abort;
    const ended = new AbortController();
    addEventListener("beforeunload", (event) => event.preventDefault(), { signal: ended.signal });
    setBusy(true);
    setProgress(undefined);
    await work({ job, signal: abort.signal, onProgress: setProgress });
    ended.abort();
    setBusy(false);
  };

  const save = async (saving: Saving) => {
    try {
      const result = await (folder ? saveToFolder(folder, saving) : composeDownload(saving));
      setSaved(result);
      // Browsers block several downloads at once, so the files of a set wait for a click each.
      if (!folder && result.files.size === 1) result.files.forEach((blob, name) => download(name, blob));
    } catch (error) {
      const fate = error instanceof LeftoverError ? "" : " Nothing was kept.";
      setFailure(`${messageOf(error)}.${fate} The original is as it was.`);
    }
  };

  const verifyDownload = (chosen: Files) => async (saving: Saving) => {
    // The browser may have changed the names, but not their order. A projector's name begins with "mmproj".
    const order = (name: string) => `${Number(name.startsWith("mmproj-"))}${name}`;
    const sorted = [...chosen].sort(([a], [b]) => (order(a) < order(b) ? -1 : 1));
    try {
      await verify(new Map(sorted), saving);
      setDownloaded("verified");
    } catch (error) {
      setDownloaded(saving.signal.aborted ? "unverified" : { error: messageOf(error) });
    }
  };

  useEffect(() => {
    void run(save);
    return () => running.current?.abort();
  }, []);

  if (isBusy) {
    const writing = folder ? "Writing" : "Preparing the download";
    return (
      <Dialog label="Saving" isBusy onClose={onClose}>
        <h2>Saving a new file</h2>
        <Working
          doing={progress?.stage === "verifying" ? "Verifying" : writing}
          progress={progress}
          onCancel={() => running.current?.abort()}
        />
      </Dialog>
    );
  }
  return (
    <Dialog label="Saving" onClose={onClose}>
      {failure && <Failure title="The file was not saved" error={failure} />}
      {saved && (
        <>
          <h2 class="with-icon" aria-live="polite">
            <Icon name="runs" /> {folder || downloaded === "verified" ? "Saved and verified" : "Ready to download"}
          </h2>
          <ul class="files">
            {[...saved.files].map(([name, blob]) => (
              <li key={name}>
                <span class="name">{name}</span>
                <span class="muted">{bytes(blob.size)}</span>
                {!folder && (
                  <button class="button" aria-label={`Download ${name}`} onClick={() => download(name, blob)}>
                    {saved.files.size === 1 ? "Download again" : "Download"}
                  </button>
                )}
              </li>
            ))}
          </ul>
          {folder || downloaded === "verified" ? (
            <p>Every byte was read back from the disk and compared: {proof(saved.verified)}.</p>
          ) : (
            <>
              <p>Every byte that goes to your browser was compared: {proof(saved.verified)}.</p>
              <p>
                This page cannot see what the browser then writes to the disk. Keep this tab open and the original in
                its place until the download ends. Then you can have the downloaded file verified too.
              </p>
            </>
          )}
        </>
      )}
      {typeof downloaded === "object" && <Failure title="That is not the planned file" error={downloaded.error} />}
      <div class="actions end">
        {saved && !folder && downloaded !== "verified" && (
          <FileButton onFiles={(files) => void run(verifyDownload(files))}>Verify the download…</FileButton>
        )}
        <button ref={focus} class="button primary" onClick={onClose}>
          Close
        </button>
      </div>
    </Dialog>
  );
}

function focus(element: HTMLElement | null): void {
  element?.focus();
}

function proof({ identical, converted }: Verified): string {
  const same = `${count(identical, "tensor")} byte-identical to the original's`;
  return converted > 0 ? `${same}, and ${number(converted)} converted as planned` : same;
}
