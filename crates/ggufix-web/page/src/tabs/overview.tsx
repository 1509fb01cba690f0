import type { BlockStack, Overview } from "../../protocol/answers";
import type { ModelName } from "../../protocol/requests";
import { useAnswer } from "../engine/use-answer";
import { Note, Status } from "../parts/notices";
import { bytes, count, number, sentence } from "../words";

/** The number of `--type-N` colours in the style sheet. Rarer types share the last. */
const COLOURS = 8;
const MAX_STACKS = 8;
const MAX_OTHERS = 12;
const MAX_KINDS = 64;
const MAX_BLOCKS = 160;

type ColourOf = (type: string) => string;

export function OverviewTab({ model }: { model: ModelName }) {
  const asked = useAnswer({ ask: "overview", model });
  const overview = asked.answer;
  if (!overview) return <Status of={asked} doing="Reading the header" failure="The header could not be read" />;

  const colourOf: ColourOf = (type) => {
    const position = overview.types.findIndex((share) => share.type === type);
    return `var(--type-${Math.min(position + 1, COLOURS)})`;
  };
  const { stacks, others } = overview.blocks;
  return (
    <>
      {overview.damage !== null && <Note>{sentence(`this is only a part of the model: ${overview.damage}`)}</Note>}
      <section class="card" aria-label="Overview">
        <h2>Overview</h2>
        <dl class="facts">
          {overview.rows.map(({ label, text }) => (
            <>
              {label !== "" && <dt class="capital">{label}</dt>}
              <dd>{text}</dd>
            </>
          ))}
        </dl>
      </section>
      {overview.types.length > 0 && (
        <section class="card" aria-label="Tensor types">
          <h2>Tensor types</h2>
          <Shares types={overview.types} colourOf={colourOf} />
          {stacks.slice(0, MAX_STACKS).map((stack) => (
            <BlockMap key={stack.name} stack={stack} colourOf={colourOf} />
          ))}
          {stacks.length > MAX_STACKS && <p>And {count(stacks.length - MAX_STACKS, "more stack")} of blocks.</p>}
          <ul class="inline legend" aria-label="Tensors outside the blocks">
            {others.slice(0, MAX_OTHERS).map(({ name, type }) => (
              <li key={name}>
                <span class="swatch" style={{ background: colourOf(type) }} /> <code>{name}</code> {type}
              </li>
            ))}
            {others.length > MAX_OTHERS && <li>and {number(others.length - MAX_OTHERS)} more</li>}
          </ul>
        </section>
      )}
    </>
  );
}

function Shares({ types, colourOf }: { types: Overview["types"]; colourOf: ColourOf }) {
  return (
    <>
      <div class="bar" aria-hidden="true">
        {types.map((share) => (
          <span key={share.type} style={{ flexGrow: share.bytes, background: colourOf(share.type) }} />
        ))}
      </div>
      <ul class="inline legend">
        {types.map((share) => (
          <li key={share.type}>
            <span class="swatch" style={{ background: colourOf(share.type) }} /> <strong>{share.type}</strong>{" "}
            {bytes(share.bytes)} in {count(share.tensors, "tensor")}
          </li>
        ))}
      </ul>
    </>
  );
}

/** A row for each kind of tensor, and a column for each block. */
function BlockMap({ stack, colourOf }: { stack: BlockStack; colourOf: ColourOf }) {
  const blocks = stack.blocks.slice(0, MAX_BLOCKS);
  const isCut = stack.blocks.length > MAX_BLOCKS || stack.rows.length > MAX_KINDS;
  return (
    <figure class="block-map" aria-label={`Types by block in ${stack.name}`}>
      <span />
      <figcaption class="spread">
        <span>
          {stack.name}.{blocks[0]}
        </span>
        {blocks.length > 1 && (
          <span>
            {stack.name}.{blocks.at(-1)}
          </span>
        )}
      </figcaption>
      <span />
      {stack.rows.slice(0, MAX_KINDS).map(({ kind, tensors }) => {
        const byBlock = new Map(tensors.map((tensor) => [tensor.block, tensor]));
        return (
          <>
            <span class="kind" title={kind}>
              {kind.replace(/\.weight$/, "")}
            </span>
            <span class="cells">
              {blocks.map((block) => {
                const tensor = byBlock.get(block);
                if (!tensor) return <i key={block} />;
                const title = `${stack.name}.${block}.${kind}: ${tensor.type}, ${bytes(tensor.bytes)}`;
                return <i key={block} title={title} style={{ background: colourOf(tensor.type) }} />;
              })}
            </span>
            <span class="types">{[...new Set(tensors.map((tensor) => tensor.type))].join(", ")}</span>
          </>
        );
      })}
      {isCut && (
        <p>
          This is a part of {number(stack.blocks.length)} blocks and {number(stack.rows.length)} kinds of tensor.
        </p>
      )}
    </figure>
  );
}
