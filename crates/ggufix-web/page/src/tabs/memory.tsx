import { useRef, useState } from "preact/hooks";
import type { Fit, Memory } from "../../protocol/answers";
import type { ModelName } from "../../protocol/requests";
import { useAnswer } from "../engine/use-answer";
import { CommandView } from "../parts/copying";
import { Icon } from "../parts/icon";
import { Failure, Status } from "../parts/notices";
import { Prose } from "../parts/prose";
import { count, memoryBytes, number } from "../words";

const MIN_CONTEXT = 512;
const USUAL_GPU_GIGABYTES = [4, 6, 8, 12, 16, 24, 32, 48, 80];

export function MemoryTab({ model }: { model: ModelName }) {
  const [context, setContext] = useState("");
  const [gigabytes, setGigabytes] = useState("");
  const [cacheType, setCacheType] = useState("");
  const gpu = gigabytes === "" ? null : `${gigabytes}G`;
  const asked = useAnswer({ ask: "memory", model, settings: { context, gpu, cache_type: cacheType || null } });
  const memory = asked.answer;
  // The slider keeps its range while a typed value is refused.
  const trained = useRef(MIN_CONTEXT);
  trained.current = memory?.trained_context ?? trained.current;
  const stops = contextStops(trained.current);
  const length = Number(context) || (memory?.context_length ?? 0);

  return (
    <>
      <section class="card" aria-label="Settings">
        <h2>Will it fit?</h2>
        <div class="columns three">
          <div class="stack tight">
            <label class="field">
              Context, in tokens
              <input
                placeholder={memory ? number(memory.context_length) : "32k"}
                value={context}
                onInput={(event) => setContext(event.currentTarget.value)}
              />
            </label>
            <input
              type="range"
              aria-label="Length of the context"
              aria-valuetext={count(length, "token")}
              max={stops.length - 1}
              disabled={stops.length < 2}
              value={Math.max(
                stops.findLastIndex((stop) => stop <= length),
                0,
              )}
              onInput={(event) => setContext(String(stops[event.currentTarget.valueAsNumber]))}
            />
          </div>
          <label class="field">
            GPU memory, in GB
            <input
              type="number"
              min={0}
              step="any"
              list="gpu-sizes"
              placeholder="No GPU"
              value={gigabytes}
              onInput={(event) => setGigabytes(event.currentTarget.value)}
            />
          </label>
          <label class="field">
            Type of the cache
            <select value={cacheType} onChange={(event) => setCacheType(event.currentTarget.value)}>
              <option value="">f16 (the default)</option>
              <option>q8_0</option>
              <option>q4_0</option>
            </select>
          </label>
        </div>
        <datalist id="gpu-sizes">
          {USUAL_GPU_GIGABYTES.map((size) => (
            <option key={size} value={size} />
          ))}
        </datalist>
      </section>
      {asked.error && <Failure title="There is no estimate" error={asked.error} />}
      {!memory && !asked.error && <Status of={asked} doing="Estimating" failure="" />}
      {memory?.fit && <FitBanner fit={memory.fit} />}
      {memory && <Needs memory={memory} />}
    </>
  );
}

/** The powers of two below the length that the model was trained for, and that length. */
function contextStops(trained: number): number[] {
  const stops = [];
  for (let length = MIN_CONTEXT; length < trained; length *= 2) stops.push(length);
  return [...stops, trained];
}

function FitBanner({ fit }: { fit: Fit }) {
  const tone = fit.fits ? "runs" : "misbehaves";
  const experts = fit.cpu_expert_layers > 0 ? `, without the experts of ${count(fit.cpu_expert_layers, "block")}` : "";
  return (
    <section class={`banner ${tone}`} aria-label="Fit">
      <Icon name={tone} />
      <div>
        <h2 aria-live="polite">{fit.fits ? "It fits on this GPU." : "It does not fit wholly on this GPU."}</h2>
        <dl class="facts">
          <dt>On the GPU</dt>
          <dd>
            {memoryBytes(fit.on_gpu)}: {fit.gpu_layers} of {count(fit.layers, "layer")}
            {experts}. At least {memoryBytes(fit.margin)} stay free.
          </dd>
          <dt>In main memory</dt>
          <dd>{memoryBytes(fit.on_host)}</dd>
          <dt>Largest context</dt>
          <dd>
            {fit.largest_context === null ? "None" : count(fit.largest_context, "token")} with every layer on the GPU
          </dd>
          <dt>For llama.cpp</dt>
          <dd>
            <code>{fit.flags}</code>
          </dd>
        </dl>
      </div>
    </section>
  );
}

function Needs({ memory }: { memory: Memory }) {
  const shares = [
    { label: "Weights", bytes: memory.weights, colour: "var(--type-1)" },
    { label: "Context", bytes: memory.context, colour: "var(--type-2)" },
    { label: "Compute", bytes: memory.compute, colour: "var(--type-3)" },
  ];
  const companions = memory.parts.slice(1).map((part) => part.kind);
  return (
    <section class="card" aria-label="Needs">
      <h2>
        {memoryBytes(memory.total)} with a context of {count(memory.context_length, "token")}
      </h2>
      <div class="bar" aria-hidden="true">
        {shares.map(({ label, bytes, colour }) => (
          <span key={label} style={{ flexGrow: bytes, background: colour }} />
        ))}
      </div>
      <ul class="inline legend">
        {shares.map(({ label, bytes, colour }) => (
          <li key={label}>
            <span class="swatch" style={{ background: colour }} /> <strong>{label}</strong> {memoryBytes(bytes)}
          </li>
        ))}
      </ul>
      <p>
        Context: {memory.context_layout}.
        {companions.length > 0 && ` The figures include its ${companions.join(" and ")}.`}
      </p>
      {memory.notes.map((note) => (
        <p key={note} class="hint">
          <Prose text={note} />
        </p>
      ))}
      <CommandView command={memory.command} />
    </section>
  );
}
