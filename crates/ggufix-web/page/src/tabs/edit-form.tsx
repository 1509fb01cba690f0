// The form for one edit.

import type { Edit, ModelName } from "../../protocol/requests";
import { useAnswer } from "../engine/use-answer";

const TEMPLATE_KEY = "tokenizer.chat_template";
const MAX_SUGGESTIONS = 200;
const SUBJECTS = { key: "A key", token: "A special token", template: "The chat template" };
const ROLES = {
  eos: "eos: end of text",
  eot: "eot: end of a turn",
  eom: "eom: end of a message",
  bos: "bos: start of text",
  padding: "padding",
  unknown: "unknown",
  separator: "separator",
  mask: "mask",
};

/** What is typed in the form. */
export interface Draft {
  subject: keyof typeof SUBJECTS;
  key: string;
  role: string;
  /** Nothing until the user types. Until then the form shows the value in the file. */
  value: string | null;
  isRemoval: boolean;
}

export const emptyDraft: Draft = { subject: "key", key: "", role: "eos", value: null, isRemoval: false };

/** Nothing while the draft is not yet an edit. */
export function editOf({ subject, key, role, value, isRemoval }: Draft): Edit | undefined {
  if (subject === "key" && key.trim() === "") return undefined;
  if (isRemoval) return { kind: "remove", key };
  if (value === null) return undefined;
  if (subject === "key") return { kind: "set", key, value };
  if (subject === "template") return { kind: "template", text: value };
  if (value === "") return undefined;
  const id = /^#(\d{1,9})$/.exec(value)?.[1];
  return id ? { kind: "special-token-id", role, id: Number(id) } : { kind: "special-token", role, text: value };
}

export function describe(edit: Edit): string {
  switch (edit.kind) {
    case "set":
      return `Set ${edit.key}`;
    case "remove":
      return `Remove ${edit.key}`;
    case "special-token":
      return `Make ${edit.text} the ${edit.role} token`;
    case "special-token-id":
      return `Make token ${edit.id} the ${edit.role} token`;
    case "template":
      return "Replace the chat template";
  }
}

interface FieldsProps {
  model: ModelName;
  draft: Draft;
  onDraft: (draft: Draft) => void;
}

interface Props extends FieldsProps {
  hasTokenizer: boolean;
  /** Keeps the draft as an edit, and begins another. */
  onNext: (subject: Draft["subject"]) => void;
}

export function EditForm({ hasTokenizer, onNext, ...fields }: Props) {
  const { subject } = fields.draft;
  return (
    <>
      {hasTokenizer && (
        <div class="segments" role="group" aria-label="What to edit">
          {(["key", "token", "template"] as const).map((other) => (
            <button key={other} aria-pressed={other === subject} onClick={() => onNext(other)}>
              {SUBJECTS[other]}
            </button>
          ))}
        </div>
      )}
      {subject === "key" && <KeyFields {...fields} />}
      {subject === "token" && <TokenFields {...fields} />}
      {subject === "template" && <TemplateField {...fields} />}
      {editOf(fields.draft) && subject !== "template" && (
        <div class="actions">
          <button class="button" onClick={() => onNext(subject)}>
            Add another edit
          </button>
          <button class="button plain" onClick={() => fields.onDraft({ ...emptyDraft, subject })}>
            Discard
          </button>
        </div>
      )}
    </>
  );
}

function KeyFields({ model, draft, onDraft }: FieldsProps) {
  const search = { model, table: "keys", text: "" } as const;
  const keys = useAnswer({ ask: "rows", search, start: 0, count: MAX_SUGGESTIONS }).answer?.rows ?? [];
  const stored = useAnswer({ ask: "value", model, key: draft.key.trim() }).answer;
  const value = draft.value ?? stored?.editable ?? "";
  return (
    <>
      <label class="field">
        Key
        <input
          class="code"
          list="key-names"
          placeholder="general.name"
          spellcheck={false}
          autocomplete="off"
          value={draft.key}
          onInput={(event) => onDraft({ ...draft, key: event.currentTarget.value, isRemoval: false })}
        />
      </label>
      <datalist id="key-names">
        {keys.map(([name]) => (
          <option key={name} value={name} />
        ))}
      </datalist>
      <label class="field">
        Value
        <textarea
          rows={Math.min(value.split("\n").length, 12)}
          spellcheck={false}
          disabled={draft.isRemoval}
          value={value}
          onInput={(event) => onDraft({ ...draft, value: event.currentTarget.value })}
        />
      </label>
      <p class="hint">
        {stored ? `The key keeps its type, ${stored.type}. ` : "A new key can state its type, as in my.key:u32. "}
        One item of an array is named as in tokenizer.ggml.tokens[7].
      </p>
      {stored && (
        <label class="tick">
          <input
            type="checkbox"
            checked={draft.isRemoval}
            onChange={(event) => onDraft({ ...draft, isRemoval: event.currentTarget.checked })}
          />
          Remove this key
        </label>
      )}
    </>
  );
}

function TokenFields({ draft, onDraft }: FieldsProps) {
  return (
    <>
      <div class="columns">
        <label class="field">
          Role
          <select value={draft.role} onChange={(event) => onDraft({ ...draft, role: event.currentTarget.value })}>
            {Object.entries(ROLES).map(([role, label]) => (
              <option key={role} value={role}>
                {label}
              </option>
            ))}
          </select>
        </label>
        <label class="field">
          Token
          <input
            class="code"
            placeholder="<|im_end|>"
            spellcheck={false}
            autocomplete="off"
            value={draft.value ?? ""}
            onInput={(event) => onDraft({ ...draft, value: event.currentTarget.value })}
          />
        </label>
      </div>
      <p class="hint">Type the token as the file spells it, or its id after a #, as in #2.</p>
    </>
  );
}

function TemplateField({ model, draft, onDraft }: FieldsProps) {
  const stored = useAnswer({ ask: "value", model, key: TEMPLATE_KEY }).answer;
  return (
    <>
      <label class="field">
        Template
        <textarea
          rows={8}
          spellcheck={false}
          placeholder="The file has no chat template. Paste one in Jinja."
          value={draft.value ?? stored?.editable ?? ""}
          onInput={(event) => onDraft({ ...draft, value: event.currentTarget.value })}
        />
      </label>
      {draft.value !== null && (
        <div class="actions">
          <button class="button" onClick={() => onDraft({ ...draft, value: null })}>
            Discard
          </button>
        </div>
      )}
    </>
  );
}
