import type { Change } from "../../protocol/answers";
import { count, number } from "../words";

const MAX_SHOWN = 500;

export function Changes({ changes }: { changes: Change[] }) {
  return (
    <section class="card" aria-label="Changes">
      <h3>{count(changes.length, "change")}</h3>
      {changes.length === 0 ? (
        <p>The file already has these values.</p>
      ) : (
        <ul class="changes" tabIndex={0}>
          {changes.slice(0, MAX_SHOWN).map((change, index) => (
            <li key={index}>
              <span>{change.subject}</span>
              {change.old !== null && <del>{change.old}</del>}
              {change.new !== null && <ins>{change.new}</ins>}
            </li>
          ))}
          {changes.length > MAX_SHOWN && <li>and {number(changes.length - MAX_SHOWN)} more</li>}
        </ul>
      )}
    </section>
  );
}
