// The models among the chosen files, or at an address.

import { useState } from "preact/hooks";
import type { ListedModel } from "../protocol/answers";
import type { Files } from "../protocol/messages";
import type { Group, Place } from "../protocol/requests";
import { engine } from "./engine/engine";
import { useAnswer } from "./engine/use-answer";
import { ModelScreen } from "./model-screen";
import { Icon } from "./parts/icon";
import { Status } from "./parts/notices";
import { VerdictBadge } from "./parts/verdict";
import { count } from "./words";

interface Props {
  place: Place;
  log: Group | undefined;
  onPlace: (place: Place) => void;
}

export function PlaceScreen({ place, log, onPlace }: Props) {
  const listed = useAnswer({ ask: "models", place });
  const [picked, setPicked] = useState<ListedModel>();
  const [runtime, setRuntime] = useState<string | null>(null);
  if (!listed.answer) {
    return (
      <div class="narrow">
        <Status of={listed} doing="Looking for models" failure="Nothing could be opened" />
      </div>
    );
  }

  const { models, is_set: isSet } = listed.answer;
  const needsPicking = models.length > 1 && !isSet;
  const shown = picked ?? (needsPicking ? undefined : models[0]);
  if (!shown) return <Picker models={models} onPick={setPicked} />;

  const addFiles = (group: Group) => (files: Files) => {
    const known = engine.filesOf(group);
    const folder = shown.path.slice(0, shown.path.lastIndexOf("/") + 1);
    for (const [name, file] of files) known.set(folder + name, file);
    onPlace(engine.addFiles(known));
  };
  return (
    <>
      {needsPicking && (
        <button class="link back" onClick={() => setPicked(undefined)}>
          ← All {count(models.length, "model")}
        </button>
      )}
      {isSet && (
        <nav class="set" aria-label="Files">
          {models.map((model) => (
            <button key={model.path} aria-current={model === shown} onClick={() => setPicked(model)}>
              <span class="name">{model.name}</span>
              <SetVerdict place={place} model={model} runtime={runtime} />
            </button>
          ))}
        </nav>
      )}
      <ModelScreen
        key={shown.path}
        model={{ place, path: shown.path }}
        name={shown.name}
        log={log}
        runtime={runtime}
        onRuntime={setRuntime}
        onMoreFiles={"group" in place ? addFiles(place) : undefined}
      />
    </>
  );
}

function SetVerdict({ place, model, runtime }: { place: Place; model: ListedModel; runtime: string | null }) {
  const judging = { model: { place, path: model.path }, runtime, source: null, deep: false };
  const { answer, error } = useAnswer({ ask: "check", judging });
  if (error) return <span class="badge">not checked</span>;
  return answer ? <VerdictBadge verdict={answer.verdict} /> : <span class="spinner" />;
}

function Picker({ models, onPick }: { models: ListedModel[]; onPick: (model: ListedModel) => void }) {
  return (
    <div class="narrow stack">
      <h1>Choose one of {count(models.length, "model")}</h1>
      <ul class="picker">
        {models.map((model) => (
          <li key={model.path}>
            <button onClick={() => onPick(model)}>
              <Icon name="file" /> {model.name}
            </button>
          </li>
        ))}
      </ul>
    </div>
  );
}
