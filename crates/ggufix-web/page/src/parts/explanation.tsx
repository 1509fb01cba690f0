import type { Explanation } from "../../protocol/answers";
import { Icon } from "./icon";
import { Empty } from "./notices";
import { Prose } from "./prose";

const BLAMES: Record<Explanation["blame"], string> = {
  file: "The fault is in the file",
  runtime: "The fault is in the program",
  memory: "There is not enough memory",
  usage: "The fault is in how the model is used",
  machine: "The fault is in this computer or its drivers",
  unknown: "The log cannot say whose fault it is",
};

export function ExplanationView({ explanation }: { explanation: Explanation }) {
  const [answer, ...others] = explanation.causes;
  if (!answer) {
    return (
      <Empty icon="unknown" title="ggufix knows no error message in this text">
        Paste more of the log. The lines before the last one often hold the reason.
      </Empty>
    );
  }
  return (
    <section class="stack" aria-label="Explanation">
      <div class="banner unknown">
        <Icon name="note" />
        <div>
          <span class="eyebrow">{BLAMES[explanation.blame]}</span>
          <h2>
            <Prose text={answer.summary} />
          </h2>
          {answer.advice !== null && (
            <p>
              <Prose text={answer.advice} />
            </p>
          )}
        </div>
      </div>
      <div class="card">
        <h3>The log says</h3>
        <pre>{explanation.quotes.join("\n")}</pre>
        {others.length > 0 && (
          <details>
            <summary>What else it can mean</summary>
            <ul class="manual">
              {others.map((cause) => (
                <li key={cause.summary}>
                  <Prose text={`${cause.summary} ${cause.advice ?? ""}`} />
                </li>
              ))}
            </ul>
          </details>
        )}
      </div>
    </section>
  );
}
