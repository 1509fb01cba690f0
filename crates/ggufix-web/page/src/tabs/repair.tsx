import { useState } from "preact/hooks";
import type { Checked, Finding, RepairPreview } from "../../protocol/answers";
import type { Judging, Repair } from "../../protocol/requests";
import { useAnswer } from "../engine/use-answer";
import { Changes } from "../parts/changes";
import { FindingCard, RepairBadge } from "../parts/finding";
import { Empty, Failure, Note, Status } from "../parts/notices";
import { Prose } from "../parts/prose";
import { SaveCard } from "../parts/save-card";
import { VerdictBanner } from "../parts/verdict";
import { sentence } from "../words";

export function RepairTab({ judging, checked }: { judging: Judging; checked: Checked }) {
  const hasRepairs = checked.report.findings.some((finding) => finding.repair !== null);
  if (hasRepairs) return <Choosing judging={judging} />;
  const hasFaults = checked.report.findings.some((finding) => finding.severity !== "note");
  return hasFaults ? (
    <Empty icon="fails" title="ggufix cannot repair these faults">
      The findings under Check say what you can do.
    </Empty>
  ) : (
    <Empty icon="runs" title="There is nothing to repair">
      If the model still misbehaves, add its original or start the deep check, both under Check.
    </Empty>
  );
}

function Choosing({ judging }: { judging: Judging }) {
  const [skipped, setSkipped] = useState<string[]>([]);
  const [guessed, setGuessed] = useState<string[]>([]);
  const [partial, setPartial] = useState(false);
  const repair: Repair = { judging, skipped, guessed, partial };
  const preview = useAnswer({ ask: "repair", repair });

  const tick = ({ rule, repair: kind }: Finding, isTicked: boolean) => {
    const without = (rules: string[]) => rules.filter((other) => other !== rule);
    // A rule that may guess makes its exact repairs too.
    setGuessed(kind === "guess" && isTicked ? [...without(guessed), rule] : without(guessed));
    setSkipped(kind === "exact" && !isTicked ? [...without(skipped), rule] : without(skipped));
  };
  const isTicked = ({ rule, repair: kind }: Finding) =>
    kind === "guess" ? guessed.includes(rule) : !skipped.includes(rule);

  return (
    <>
      {preview.answer && (
        <section class="card" aria-label="Repairs">
          <h2>Repairs</h2>
          <ul class="choices">
            {preview.answer.choices.map((finding, index) => (
              <li key={index}>
                <label>
                  <input
                    type="checkbox"
                    checked={isTicked(finding)}
                    onChange={(event) => tick(finding, event.currentTarget.checked)}
                  />
                  <span>
                    <strong>
                      <Prose text={sentence(finding.repair_summary ?? "")} />
                    </strong>
                    <span class="muted">{finding.message}</span>
                  </span>
                  <RepairBadge finding={finding} />
                </label>
              </li>
            ))}
          </ul>
          {preview.answer.choices.some((finding) => finding.repair === "guess") && (
            <p class="hint">
              A guess is the likeliest of several answers. If you tick one, try the new model before you delete the old.
            </p>
          )}
        </section>
      )}
      <Status of={preview} doing="Working out the repair" failure="The repair could not be worked out" />
      {preview.answer && (
        <Outcome preview={preview.answer} repair={repair} isCurrent={!preview.isPending} onPartial={setPartial} />
      )}
    </>
  );
}

interface OutcomeProps {
  preview: RepairPreview;
  repair: Repair;
  isCurrent: boolean;
  onPartial: (partial: boolean) => void;
}

function Outcome({ preview: { outcome, obstacle }, repair, isCurrent, onPartial }: OutcomeProps) {
  if (obstacle !== null) return <Failure title="No new file can be made" error={obstacle} />;
  if (!outcome) return <Note>Tick a repair to see what it changes.</Note>;
  const remaining = outcome.after.report.findings.filter((finding) => finding.severity !== "note");
  return (
    <div class="stack" aria-busy={!isCurrent}>
      <VerdictBanner judged={outcome.after} eyebrow="After the repair" />
      {remaining.map((finding, index) => (
        <FindingCard key={index} finding={finding} />
      ))}
      <Changes changes={outcome.changes} />
      <SaveCard job={{ repair }} planned={outcome} isCurrent={isCurrent}>
        {outcome.has_errors && (
          <label class="tick">
            <input
              type="checkbox"
              checked={repair.partial}
              onChange={(event) => onPartial(event.currentTarget.checked)}
            />
            Save it even though an error remains
          </label>
        )}
      </SaveCard>
    </div>
  );
}
