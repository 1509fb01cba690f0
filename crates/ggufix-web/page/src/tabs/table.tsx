// Keys, tensors and tokens. The core searches them, and only the rows in view are fetched and drawn.

import { useLayoutEffect, useRef, useState } from "preact/hooks";
import type { ModelName, Table } from "../../protocol/requests";
import { useAnswer } from "../engine/use-answer";
import { CopyButton } from "../parts/copying";
import { Dialog } from "../parts/dialog";
import { Empty, Status } from "../parts/notices";
import { count } from "../words";

const ROW_HEIGHT = 32;
/** At most this many rows are in view. */
const VISIBLE_ROWS = 20;
/** Rows are fetched three pages at a time: the one in view and its neighbours. */
const PAGE_ROWS = 64;
/** Browsers refuse elements that are much higher, so a longer table scrolls by several rows for each pixel. */
const MAX_HEIGHT = 10_000_000;

const TABLES = {
  keys: { noun: "key", hint: "Search names and values", columns: ["Key", "Type", "Value"] },
  tensors: { noun: "tensor", hint: "Search names and types", columns: ["Tensor", "Shape", "Type", "Size"] },
  tokens: { noun: "token", hint: "Search by text or id", columns: ["Id", "Token", "Stands for", "Type", "Role"] },
};

interface Props {
  model: ModelName;
  table: Table;
  onEditKey?: (key: string) => void;
}

export function TableTab({ model, table, onEditKey }: Props) {
  const { noun, hint, columns } = TABLES[table];
  const [text, setText] = useState("");
  const [scroll, setScroll] = useState({ top: 0, share: 0 });
  const [total, setTotal] = useState(0);
  const [openKey, setOpenKey] = useState<string>();
  const scroller = useRef<HTMLDivElement>(null);

  const fullHeight = total * ROW_HEIGHT;
  const height = Math.min(fullHeight, MAX_HEIGHT);
  const position = scroll.top + scroll.share * (fullHeight - height);
  const first = Math.floor(position / ROW_HEIGHT);
  const start = Math.max(0, Math.floor(first / PAGE_ROWS) - 1) * PAGE_ROWS;
  const found = useAnswer({ ask: "rows", search: { model, table, text }, start, count: 3 * PAGE_ROWS });
  const { answer } = found;
  useLayoutEffect(() => setTotal(answer?.total ?? 0), [answer]);

  const search = (next: string) => {
    scroller.current?.scrollTo({ top: 0 });
    setScroll({ top: 0, share: 0 });
    setText(next);
  };
  const onScroll = ({ scrollTop, scrollHeight, clientHeight }: HTMLElement) => {
    setScroll({
      top: Math.max(scrollTop, 0),
      share: Math.max(scrollTop, 0) / Math.max(scrollHeight - clientHeight, 1),
    });
  };
  const inView = Array.from({ length: Math.min(VISIBLE_ROWS, total - first) }, (_, offset) => first + offset);

  return (
    <section class="card">
      <div class="field-row">
        <input
          type="search"
          aria-label={`Search ${table}`}
          placeholder={hint}
          spellcheck={false}
          value={text}
          onInput={(event) => search(event.currentTarget.value)}
        />
        <span class="total" role="status">
          {answer && count(answer.total, noun)}
        </span>
      </div>
      {!answer && <Status of={found} doing={`Reading the ${table}`} failure={`The ${table} could not be read`} />}
      {answer?.total === 0 && (
        <Empty icon="unknown" title={text ? `No ${noun} matches this search` : `The file has no ${table}`} />
      )}
      <div
        ref={scroller}
        class={`table ${table}`}
        role="table"
        aria-label={table}
        aria-rowcount={total + 1}
        aria-busy={found.isPending}
        tabIndex={0}
        hidden={total === 0}
        style={{ maxHeight: `min(${VISIBLE_ROWS * ROW_HEIGHT}px, 70vh)`, "--row-height": `${ROW_HEIGHT}px` }}
        onScroll={(event) => onScroll(event.currentTarget)}
      >
        <div class="row head" role="row" aria-rowindex={1}>
          {columns.map((column) => (
            <span key={column} role="columnheader">
              {column}
            </span>
          ))}
        </div>
        <div class="rows" role="rowgroup" style={{ height: `${height}px` }}>
          {inView.map((index) => {
            const [name = "", ...others] = answer?.rows[index - answer.start] ?? [];
            const top = scroll.top + index * ROW_HEIGHT - position;
            return (
              <div key={index} class="row" role="row" aria-rowindex={index + 2} style={{ top: `${top}px` }}>
                <span role="cell" title={name}>
                  {onEditKey && name ? (
                    <button class="link" onClick={() => setOpenKey(name)}>
                      {name}
                    </button>
                  ) : (
                    name
                  )}
                </span>
                {others.map((cell, column) => (
                  <span key={column} role="cell" title={cell}>
                    {cell}
                  </span>
                ))}
              </div>
            );
          })}
        </div>
      </div>
      {openKey !== undefined && onEditKey && (
        <KeyDialog
          model={model}
          name={openKey}
          onEdit={() => onEditKey(openKey)}
          onClose={() => setOpenKey(undefined)}
        />
      )}
    </section>
  );
}

interface KeyDialogProps {
  model: ModelName;
  name: string;
  onEdit: () => void;
  onClose: () => void;
}

function KeyDialog({ model, name, onEdit, onClose }: KeyDialogProps) {
  const value = useAnswer({ ask: "value", model, key: name }).answer;
  return (
    <Dialog label={name} onClose={onClose}>
      <h2 class="name">
        {name} {value && <span class="badge">{value.type}</span>}
      </h2>
      <pre class="value" tabIndex={0}>
        {value?.shown}
      </pre>
      <div class="actions end">
        {value?.editable != null && <CopyButton text={value.editable}>Copy</CopyButton>}
        <button class="button" onClick={onEdit}>
          Edit
        </button>
        <button class="button primary" onClick={onClose}>
          Close
        </button>
      </div>
    </Dialog>
  );
}
