import type { Finding } from "../../protocol/answers";
import { sentence } from "../words";
import { ManualPage, Prose } from "./prose";

const TONES = { error: "fails", warning: "misbehaves", note: "unknown" };

/** A fault with its cause and its cure. `page` is the manual page of its rule. */
export function FindingCard({ finding, page }: { finding: Finding; page?: string }) {
  return (
    <article class="card finding" aria-label={finding.rule}>
      <header>
        <span class={`badge ${TONES[finding.severity]}`}>{finding.severity}</span>
        <h3>{finding.message}</h3>
      </header>
      <dl class="facts">
        {finding.evidence.length > 0 && <dt>Evidence</dt>}
        {finding.evidence.map((line, index) => (
          <dd key={index}>
            <Prose text={line} />
          </dd>
        ))}
        {finding.symptoms.map(({ runtime, text }) => (
          <>
            <dt>In {runtime}</dt>
            <dd>{text}</dd>
          </>
        ))}
        {finding.repair_summary !== null && (
          <>
            <dt>Repair</dt>
            <dd>
              <Prose text={sentence(finding.repair_summary)} /> <RepairBadge finding={finding} />
            </dd>
          </>
        )}
        {finding.advice !== null && (
          <>
            <dt>What to do</dt>
            <dd>
              <Prose text={sentence(finding.advice)} />
            </dd>
          </>
        )}
      </dl>
      {page !== undefined && (
        <details>
          <summary>
            About <code>{finding.rule}</code>
          </summary>
          <div class="manual">
            <ManualPage page={page} />
          </div>
        </details>
      )}
    </article>
  );
}

export function RepairBadge({ finding }: { finding: Finding }) {
  return <span class={finding.repair === "exact" ? "badge runs" : "badge misbehaves"}>{finding.repair}</span>;
}
