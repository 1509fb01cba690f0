import { useEffect, useState } from "preact/hooks";
import type { AnswerTo } from "../../protocol/answers";
import type { Progress } from "../../protocol/messages";
import type { Request } from "../../protocol/requests";
import { messageOf } from "../words";
import { CANCELLED, engine } from "./engine";

export interface Asked<Answer> {
  /** While a new request is under way, this is still the answer to the one before. */
  answer: Answer | undefined;
  error: string | undefined;
  isPending: boolean;
  progress: Progress | undefined;
  cancel: () => void;
  retry: () => void;
}

interface Outcome<Answer> {
  /** Says which request, and which try of it, this is the outcome of. */
  key: string;
  answer?: Answer;
  error?: string;
}

/** The core's answer to `request`. It is asked again whenever the request changes, once that has held for `delayMs`. */
export function useAnswer<R extends Request>(request: R | null, delayMs = 0): Asked<AnswerTo<R>> {
  const [tries, setTries] = useState(0);
  const [outcome, setOutcome] = useState<Outcome<AnswerTo<R>>>({ key: "" });
  const [progress, setProgress] = useState<Progress>();
  const text = JSON.stringify(request);
  const key = `${tries} ${text}`;
  const isPending = request !== null && outcome.key !== key;

  useEffect(() => {
    if (!isPending) return;
    const abort = new AbortController();
    const { signal } = abort;
    const ask = () => {
      engine.ask(JSON.parse(text) as R, { signal, onProgress: setProgress }).then(
        (answer) => {
          if (!signal.aborted) setOutcome({ key, answer });
        },
        (error: unknown) => {
          if (!signal.aborted) setOutcome({ key, error: messageOf(error) });
        },
      );
    };
    const timer = setTimeout(ask, delayMs);
    return () => {
      clearTimeout(timer);
      abort.abort();
      setProgress(undefined);
    };
  }, [key, text, isPending, delayMs]);

  return {
    answer: request === null ? undefined : outcome.answer,
    error: isPending || request === null ? undefined : outcome.error,
    isPending,
    progress: isPending ? progress : undefined,
    cancel: () => setOutcome({ key, error: CANCELLED }),
    retry: () => setTries(tries + 1),
  };
}
