// The first screen: the verdict and the findings.

import type { ComponentChildren } from "preact";
import type { Checked, Report } from "../../protocol/answers";
import type { Files } from "../../protocol/messages";
import type { Group, Judging } from "../../protocol/requests";
import { useAnswer } from "../engine/use-answer";
import { CommandView, CopyButton } from "../parts/copying";
import { ExplanationView } from "../parts/explanation";
import { FileButton } from "../parts/file-button";
import { FindingCard } from "../parts/finding";
import { Icon } from "../parts/icon";
import { Note, Status } from "../parts/notices";
import { VerdictBanner } from "../parts/verdict";
import { count, number } from "../words";

interface Props {
  /** Nothing while the check runs, or after it has failed. */
  checked: Checked | undefined;
  judging: Judging;
  log: Group | undefined;
  onRepair: () => void;
  onMoreFiles: ((files: Files) => void) | undefined;
  /** The options of the check. */
  children: ComponentChildren;
}

export function CheckTab({ checked, judging, log, onRepair, onMoreFiles, children }: Props) {
  return (
    <>
      {checked && <Findings checked={checked} onRepair={onRepair} onMoreFiles={onMoreFiles} />}
      {checked && log && <LogWithModel log={log} judging={judging} />}
      {children}
      {checked && (
        <section class="card" aria-label="Share">
          <h3>Ask for help</h3>
          <p>The report describes the model and its findings. It has no path from your computer.</p>
          <div class="actions">
            <CopyButton text={checked.markdown}>Copy a bug report</CopyButton>
            <CopyButton text={checked.json}>Copy as JSON</CopyButton>
          </div>
          <CommandView command={checked.command} />
        </section>
      )}
    </>
  );
}

function Findings({ checked, onRepair, onMoreFiles }: { checked: Checked } & Pick<Props, "onRepair" | "onMoreFiles">) {
  const { findings } = checked.report;
  const needsFiles = checked.lacks_files && onMoreFiles !== undefined;
  const hasRepair = findings.some((finding) => finding.repair !== null && finding.severity !== "note");
  return (
    <>
      <VerdictBanner judged={checked}>
        {needsFiles && (
          <FileButton isPrimary onFiles={onMoreFiles}>
            Add the missing files
          </FileButton>
        )}
        {hasRepair && !needsFiles && (
          <button class="button primary" onClick={onRepair}>
            <Icon name="Repair" /> Repair
          </button>
        )}
      </VerdictBanner>
      {needsFiles && (
        <Note>This page sees only the files that you choose. If you have the other parts of this model, add them.</Note>
      )}
      <h2 class="section">{findings.length === 0 ? "No fault found" : count(findings.length, "finding")}</h2>
      {findings.map((finding, index) => (
        <FindingCard key={index} finding={finding} page={checked.pages[finding.rule]} />
      ))}
      {checked.is_gguf && <Coverage report={checked.report} />}
    </>
  );
}

function Coverage({ report }: { report: Report }) {
  const { weights, not_checked: notChecked } = report;
  return (
    <p class="muted">
      {weights &&
        `Compared with the original: ${number(weights.compared)} of ${count(weights.tensors, "tensor")}, ` +
          (weights.sampled ? "by samples. " : "in full. ")}
      {notChecked.length > 0 && `Not checked: ${notChecked.join(", ")}.`}
    </p>
  );
}

function LogWithModel({ log, judging }: { log: Group; judging: Judging }) {
  const explained = useAnswer({ ask: "explain", log, judging });
  return (
    <>
      <h2 class="section">Your log</h2>
      <Status of={explained} doing="Reading the log" failure="The log could not be read" />
      {explained.answer && <ExplanationView explanation={explained.answer} />}
    </>
  );
}
