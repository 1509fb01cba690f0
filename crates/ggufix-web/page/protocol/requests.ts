// What the page asks of the core. `../../src/request.rs` has the same shapes.

/** Files that were chosen or dropped together. */
export interface Group {
  group: number;
}

export interface Address {
  address: string;
  /** The server that stands for the Hub, if it is not the usual one. */
  hub: string | null;
}

export type Place = Group | Address;

export interface ModelName {
  place: Place;
  path: string;
}

export interface Judging {
  model: ModelName;
  runtime: string | null;
  source: Place | null;
  deep: boolean;
}

export interface Repair {
  judging: Judging;
  /** The rules whose exact repairs are unticked. */
  skipped: string[];
  /** The rules whose guesses are ticked. */
  guessed: string[];
  partial: boolean;
}

export type Edit =
  | { kind: "set"; key: string; value: string }
  | { kind: "remove"; key: string }
  | { kind: "special-token"; role: string; text: string }
  | { kind: "special-token-id"; role: string; id: number }
  | { kind: "template"; text: string };

export interface Editing {
  model: ModelName;
  runtime: string | null;
  edits: Edit[];
  allow_errors: boolean;
}

export type Job = { repair: Repair } | { edit: Editing };

/** As they would be typed after the flags of `ggufix memory`. */
export interface MemorySettings {
  context: string;
  gpu: string | null;
  cache_type: string | null;
}

export type Table = "keys" | "tensors" | "tokens";

export interface Search {
  model: ModelName;
  table: Table;
  text: string;
}

export type Request =
  | { ask: "ready" }
  | { ask: "sample" }
  | ({ ask: "url" } & Address)
  | { ask: "models"; place: Place }
  | { ask: "check"; judging: Judging }
  | { ask: "explain"; log: Group; judging: Judging | null }
  | { ask: "repair"; repair: Repair }
  | { ask: "edit"; edit: Editing }
  | { ask: "overview"; model: ModelName }
  | { ask: "chat"; model: ModelName; runtime: string | null }
  | { ask: "memory"; model: ModelName; settings: MemorySettings }
  | { ask: "value"; model: ModelName; key: string }
  | { ask: "rows"; search: Search; start: number; count: number }
  | { ask: "files"; job: Job; attempt: number }
  | { ask: "stretch"; job: Job; file: number; start: number }
  | { ask: "verify"; job: Job; group: number; names: string[] };
