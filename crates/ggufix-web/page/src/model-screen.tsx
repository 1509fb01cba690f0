// One model: its tabs, and the choices that they share.

import { useEffect, useRef, useState } from "preact/hooks";
import type { Checked } from "../protocol/answers";
import type { Files } from "../protocol/messages";
import type { Edit, Group, Judging, ModelName, Place } from "../protocol/requests";
import { useAnswer } from "./engine/use-answer";
import { Status } from "./parts/notices";
import { type Tab, TabList } from "./parts/tab-list";
import { ChatTab } from "./tabs/chat";
import { CheckOptions } from "./tabs/check-options";
import { CheckTab } from "./tabs/check";
import { EditTab } from "./tabs/edit";
import { type Draft, emptyDraft } from "./tabs/edit-form";
import { MemoryTab } from "./tabs/memory";
import { OverviewTab } from "./tabs/overview";
import { RepairTab } from "./tabs/repair";
import { TableTab } from "./tabs/table";
import { bytes } from "./words";

interface Props {
  model: ModelName;
  name: string;
  log: Group | undefined;
  runtime: string | null;
  onRuntime: (runtime: string | null) => void;
  /** Only files on this computer can be joined by more. */
  onMoreFiles: ((files: Files) => void) | undefined;
}

export function ModelScreen({ model, name, log, runtime, onRuntime, onMoreFiles }: Props) {
  const [tab, setTab] = useState<Tab>("Check");
  const [source, setSource] = useState<Place | null>(null);
  const [deep, setDeep] = useState(false);
  const [edits, setEdits] = useState<Edit[]>([]);
  const [draft, setDraft] = useState<Draft>(emptyDraft);
  const judging: Judging = { model, runtime, source, deep };
  const checked = useAnswer({ ask: "check", judging });
  // What the file is stays true when a later check fails.
  const lastChecked = useRef<Checked>(undefined);
  const facts = checked.answer ?? lastChecked.current;
  lastChecked.current = facts;

  const heading = useRef<HTMLHeadingElement>(null);
  const panel = useRef<HTMLDivElement>(null);
  useEffect(() => {
    heading.current?.focus({ preventScroll: true });
    document.title = `${name} · ggufix`;
    return () => {
      document.title = "ggufix";
    };
  }, [name]);

  const goTo = (next: Tab) => {
    setTab(next);
    panel.current?.focus({ preventScroll: true });
    scrollTo(0, 0);
  };
  const editKey = (key: string) => {
    setDraft({ ...emptyDraft, key });
    goTo("Edit");
  };
  const status = { ...checked, cancel: deep ? () => setDeep(false) : checked.cancel };
  const current = checked.isPending ? undefined : checked.answer;

  return (
    <>
      <div class="model-title">
        <h1 ref={heading} tabIndex={-1}>
          {name}
        </h1>
        {facts && (
          <p>
            {facts.kind} · {bytes(facts.bytes)}
          </p>
        )}
      </div>
      <div class="model">
        <TabList current={tab} enabled={enabledTabs(facts)} onChange={setTab} />
        <div ref={panel} class="stack" role="tabpanel" aria-label={tab} tabIndex={-1}>
          <Status of={status} doing={deep ? "Reading the weights" : "Checking"} failure="The check was not finished" />
          {tab === "Check" && (
            <CheckTab
              checked={current}
              judging={judging}
              log={log}
              onRepair={() => goTo("Repair")}
              onMoreFiles={onMoreFiles}
            >
              {facts?.is_gguf !== false && (
                <CheckOptions
                  judging={judging}
                  programs={facts?.programs ?? []}
                  isChecked={current !== undefined}
                  onRuntime={onRuntime}
                  onSource={setSource}
                  onDeep={setDeep}
                />
              )}
            </CheckTab>
          )}
          {tab === "Repair" && current && <RepairTab judging={judging} checked={current} />}
          {tab === "Edit" && (
            <EditTab
              model={model}
              runtime={runtime}
              hasTokenizer={facts?.has_tokenizer ?? false}
              edits={edits}
              onEdits={setEdits}
              draft={draft}
              onDraft={setDraft}
            />
          )}
          {tab === "Overview" && <OverviewTab model={model} />}
          {tab === "Keys" && <TableTab model={model} table="keys" onEditKey={editKey} />}
          {tab === "Tensors" && <TableTab model={model} table="tensors" />}
          {tab === "Tokens" && <TableTab model={model} table="tokens" />}
          {tab === "Chat" && <ChatTab model={model} runtime={runtime} />}
          {tab === "Memory" && <MemoryTab model={model} />}
        </div>
      </div>
    </>
  );
}

function enabledTabs(facts: Checked | undefined): Tab[] {
  if (!facts?.is_gguf) return ["Check"];
  const always: Tab[] = ["Check", "Repair", "Edit", "Overview", "Keys", "Tensors", "Memory"];
  return facts.has_tokenizer ? [...always, "Tokens", "Chat"] : always;
}
