// Edits by hand. What is being typed counts at once, so the preview and the guards are live.

import { useState } from "preact/hooks";
import type { Edit, Editing, ModelName } from "../../protocol/requests";
import { useAnswer } from "../engine/use-answer";
import { Changes } from "../parts/changes";
import { ChatView } from "../parts/chat-view";
import { FindingCard } from "../parts/finding";
import { Icon } from "../parts/icon";
import { Empty, Failure, Status } from "../parts/notices";
import { SaveCard } from "../parts/save-card";
import { count } from "../words";
import { describe, type Draft, editOf, EditForm, emptyDraft } from "./edit-form";

const TYPING_PAUSE_MS = 250;

interface Props {
  model: ModelName;
  runtime: string | null;
  hasTokenizer: boolean;
  /** The edits that are finished. */
  edits: Edit[];
  onEdits: (edits: Edit[]) => void;
  draft: Draft;
  onDraft: (draft: Draft) => void;
}

export function EditTab({ model, runtime, hasTokenizer, edits, onEdits, draft, onDraft }: Props) {
  const typed = editOf(draft);
  const all = typed ? [...edits, typed] : edits;
  // Leave to save errors holds only for the edits that it was given for.
  const [allowedFor, setAllowedFor] = useState("");
  const editing: Editing = { model, runtime, edits: all, allow_errors: allowedFor === JSON.stringify(all) };
  const preview = useAnswer(all.length > 0 ? { ask: "edit", edit: editing } : null, TYPING_PAUSE_MS);
  const { answer, error } = preview;

  const keepDraft = (subject: Draft["subject"]) => {
    onEdits(all);
    onDraft({ ...emptyDraft, subject });
  };

  return (
    <>
      <section class="card" aria-label="Edits">
        <h2>Edit</h2>
        {edits.length > 0 && (
          <ul class="files">
            {edits.map((edit, index) => (
              <li key={index}>
                <span class="name">{describe(edit)}</span>
                <button
                  class="button plain"
                  aria-label={`Take back: ${describe(edit)}`}
                  onClick={() => onEdits(edits.toSpliced(index, 1))}
                >
                  <Icon name="close" />
                </button>
              </li>
            ))}
          </ul>
        )}
        <EditForm model={model} hasTokenizer={hasTokenizer} draft={draft} onDraft={onDraft} onNext={keepDraft} />
      </section>

      {all.length === 0 && (
        <Empty icon="Edit" title="Nothing is changed yet">
          As you type, ggufix shows the result here and checks that the model still loads.
        </Empty>
      )}
      {error && <Failure title="This edit cannot be made" error={error} />}
      {!answer && !error && <Status of={preview} doing="Trying the edits" failure="" />}
      {answer && (
        <div class="stack" aria-busy={preview.isPending}>
          {answer.has_errors && (
            <Failure
              title="This would break the model"
              error={`the edits bring in ${count(answer.errors.length, "error")}`}
            />
          )}
          {answer.errors.map((finding, index) => (
            <FindingCard key={index} finding={finding} />
          ))}
          {all.some((edit) => edit.kind !== "set" && edit.kind !== "remove") && !answer.has_errors && (
            <section class="card" aria-label="Preview">
              <h3>The chat after the edits</h3>
              <ChatView chat={answer.chat} />
            </section>
          )}
          <Changes changes={answer.changes} />
          <SaveCard job={{ edit: editing }} planned={answer} isCurrent={!preview.isPending}>
            {answer.has_errors && (
              <label class="tick">
                <input
                  type="checkbox"
                  checked={editing.allow_errors}
                  onChange={(event) => setAllowedFor(event.currentTarget.checked ? JSON.stringify(all) : "")}
                />
                Save it even though the edits bring in an error
              </label>
            )}
          </SaveCard>
        </div>
      )}
    </>
  );
}
