import { Icon } from "./icon";

const TABS = ["Check", "Repair", "Edit", "Overview", "Keys", "Tensors", "Tokens", "Chat", "Memory"] as const;

export type Tab = (typeof TABS)[number];

interface Props {
  current: Tab;
  enabled: Tab[];
  onChange: (tab: Tab) => void;
}

export function TabList({ current, enabled, onChange }: Props) {
  const onKeyDown = (event: KeyboardEvent) => {
    const tabs = TABS.filter((tab) => enabled.includes(tab));
    const position = tabs.indexOf(current);
    const positions: Record<string, number | undefined> = {
      ArrowUp: position - 1,
      ArrowLeft: position - 1,
      ArrowDown: position + 1,
      ArrowRight: position + 1,
      Home: 0,
      End: -1,
    };
    const wanted = positions[event.key];
    const next = wanted === undefined ? undefined : tabs.at(wanted % tabs.length);
    if (!next) return;
    event.preventDefault();
    onChange(next);
    document.getElementById(`tab-${next}`)?.focus();
  };

  return (
    <div class="tabs" role="tablist" aria-label="Views of the model" onKeyDown={onKeyDown}>
      {TABS.map((tab) => (
        <>
          {tab === "Overview" && (
            <span class="eyebrow" aria-hidden="true">
              Look inside
            </span>
          )}
          <button
            id={`tab-${tab}`}
            role="tab"
            aria-selected={tab === current}
            tabIndex={tab === current ? 0 : -1}
            disabled={!enabled.includes(tab)}
            onClick={() => onChange(tab)}
          >
            <Icon name={tab} /> {tab}
          </button>
        </>
      ))}
    </div>
  );
}
