import type { ComponentChildren } from "preact";
import { useState } from "preact/hooks";
import type { Planned } from "../../protocol/answers";
import type { Job } from "../../protocol/requests";
import { canSaveToFolder, chooseFolder } from "../files/saving";
import { bytes, messageOf } from "../words";
import { CommandView } from "./copying";
import { Failure } from "./notices";
import { SaveDialog } from "./save-dialog";

/** A download of a model on a server has to fit in the browser's own storage. */
const MAX_REMOTE_DOWNLOAD_BYTES = 2e9;

interface Props {
  job: Job;
  planned: Planned;
  /** Whether `planned` is the result of `job`, and not of the choices before. */
  isCurrent: boolean;
  children?: ComponentChildren;
}

export function SaveCard({ job, planned, isCurrent, children }: Props) {
  const [saving, setSaving] = useState<{ folder?: FileSystemDirectoryHandle }>();
  const [error, setError] = useState<string>();
  const isRemote = "address" in ("repair" in job ? job.repair.judging : job.edit).model.place;
  const maySave = planned.may_save && isCurrent;
  const mayDownload = !isRemote || planned.bytes <= MAX_REMOTE_DOWNLOAD_BYTES;

  const saveToFolder = async () => {
    setError(undefined);
    try {
      const folder = await chooseFolder();
      if (folder) setSaving({ folder });
    } catch (error) {
      setError(messageOf(error));
    }
  };

  return (
    <section class="card" aria-label="Save">
      <h3>Save a new file</h3>
      <p>
        <strong class="name">{planned.name}</strong>, {bytes(planned.bytes)}. The original is not touched.
        {isRemote && " The model is fetched twice: once to write it, and once to verify it."}
        {!mayDownload &&
          !canSaveToFolder() &&
          " That is too much for this browser. Download the model, and open it here."}
      </p>
      {children}
      <div class="actions">
        {canSaveToFolder() && (
          <button class="button primary" disabled={!maySave} onClick={() => void saveToFolder()}>
            Save to a folder…
          </button>
        )}
        <button
          class={canSaveToFolder() ? "button" : "button primary"}
          disabled={!maySave || !mayDownload}
          onClick={() => setSaving({})}
        >
          Download
        </button>
      </div>
      {canSaveToFolder() && (
        <p class="hint">If the browser refuses a folder such as Downloads, choose or make a folder inside it.</p>
      )}
      {error && <Failure title="No folder could be chosen" error={error} />}
      <CommandView command={planned.command} />
      {saving && <SaveDialog job={job} folder={saving.folder} onClose={() => setSaving(undefined)} />}
    </section>
  );
}
