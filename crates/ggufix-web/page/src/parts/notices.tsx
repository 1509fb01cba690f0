// What the page says while it works, when it fails, and when it has nothing to show.

import type { ComponentChildren } from "preact";
import { useErrorBoundary } from "preact/hooks";
import type { Progress } from "../../protocol/messages";
import type { Asked } from "../engine/use-answer";
import { bytes, messageOf, sentence } from "../words";
import { Icon, type IconName } from "./icon";
import { Prose } from "./prose";

export function Failure({ title, error, children }: { title: string; error: string; children?: ComponentChildren }) {
  return (
    <div class="notice fails" role="alert">
      <Icon name="fails" />
      <div>
        <strong>{title}</strong>
        <p>
          <Prose text={sentence(error)} />
        </p>
      </div>
      {children}
    </div>
  );
}

/** Keeps a fault of the page itself from leaving it blank. */
export function Guarded({ children }: { children: ComponentChildren }) {
  const [error, reset] = useErrorBoundary() as [unknown, () => void];
  if (!error) return <>{children}</>;
  return (
    <Failure title="The page could not show this" error={messageOf(error)}>
      <button class="button" onClick={reset}>
        Try again
      </button>
    </Failure>
  );
}

export function Note({ children }: { children: ComponentChildren }) {
  return (
    <div class="notice">
      <Icon name="note" />
      <div>{children}</div>
    </div>
  );
}

export function Empty({ icon, title, children }: { icon: IconName; title: string; children?: ComponentChildren }) {
  return (
    <div class="empty">
      <Icon name={icon} />
      <strong>{title}</strong>
      {children && <p>{children}</p>}
    </div>
  );
}

interface WorkingProps {
  doing: string;
  progress: Progress | undefined;
  onCancel: () => void;
}

export function Working({ doing, progress, onCancel }: WorkingProps) {
  return (
    <div class="working">
      <span class="spinner" />
      <div>
        <div class="spread">
          <span role="status">{doing}…</span>
          {progress && (
            <span class="muted">
              {bytes(progress.done)} of {bytes(progress.total)}
            </span>
          )}
        </div>
        {progress && <progress aria-label={doing} value={progress.done} max={Math.max(progress.total, 1)} />}
      </div>
      <button class="button" onClick={onCancel}>
        Cancel
      </button>
    </div>
  );
}

/** The progress of a request or its failure, and nothing once it is answered. */
export function Status({ of, doing, failure }: { of: Asked<unknown>; doing: string; failure: string }) {
  if (of.isPending) return <Working doing={doing} progress={of.progress} onCancel={of.cancel} />;
  if (of.error === undefined) return null;
  return (
    <Failure title={failure} error={of.error}>
      <button class="button" onClick={of.retry}>
        Try again
      </button>
    </Failure>
  );
}
