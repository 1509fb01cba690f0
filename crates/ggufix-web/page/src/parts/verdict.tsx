import type { ComponentChildren } from "preact";
import type { Judged, Verdict } from "../../protocol/answers";
import { sentence } from "../words";
import { Icon } from "./icon";

export function VerdictBadge({ verdict }: { verdict: Verdict }) {
  return <span class={`badge ${verdict}`}>{verdict}</span>;
}

interface BannerProps {
  judged: Judged;
  eyebrow?: string;
  /** The buttons that go with it. */
  children?: ComponentChildren;
}

/** The verdict in one sentence. */
export function VerdictBanner({ judged, eyebrow, children }: BannerProps) {
  const verdicts = Object.entries(judged.report.verdicts);
  const builds = judged.report.builds.summary;
  return (
    <section class={`banner ${judged.verdict}`} aria-label="Verdict">
      <Icon name={judged.verdict} />
      <div>
        {eyebrow && <span class="eyebrow">{eyebrow}</span>}
        <h2 aria-live="polite">{judged.headline}</h2>
        {builds && <p>{sentence(builds)}</p>}
        {verdicts.length > 1 && (
          <ul class="inline">
            {verdicts.map(([runtime, verdict]) => (
              <li key={runtime}>
                {runtime} <VerdictBadge verdict={verdict} />
              </li>
            ))}
          </ul>
        )}
      </div>
      {children}
    </section>
  );
}
