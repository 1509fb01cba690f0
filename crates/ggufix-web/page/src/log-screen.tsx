import type { Files } from "../protocol/messages";
import type { Group } from "../protocol/requests";
import { useAnswer } from "./engine/use-answer";
import { ExplanationView } from "./parts/explanation";
import { FileButton } from "./parts/file-button";
import { Status } from "./parts/notices";

export function LogScreen({ log, onFiles }: { log: Group; onFiles: (files: Files) => void }) {
  const explained = useAnswer({ ask: "explain", log, judging: null });
  return (
    <div class="narrow stack">
      <h1>What the log means</h1>
      <Status of={explained} doing="Reading the log" failure="The log could not be read" />
      {explained.answer && <ExplanationView explanation={explained.answer} />}
      {explained.answer?.may_concern_the_file && (
        <section class="card">
          <h2>The model can tell more</h2>
          <p>Choose or drop the file that would not load. ggufix checks it, and decides what the log cannot.</p>
          <div class="actions">
            <FileButton isPrimary onFiles={onFiles}>
              Choose the model
            </FileButton>
          </div>
        </section>
      )}
    </div>
  );
}
