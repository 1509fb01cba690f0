// What the core answers. Findings, reports and overviews are those of the command's `--json`.

import type { Request } from "./requests";

export type Verdict = "runs" | "misbehaves" | "fails" | "unknown";

export interface Finding {
  rule: string;
  severity: "error" | "warning" | "note";
  message: string;
  repair: "exact" | "guess" | null;
  repair_summary: string | null;
  evidence: string[];
  symptoms: { runtime: string; text: string }[];
  advice: string | null;
}

export interface Report {
  verdicts: Record<string, Verdict>;
  findings: Finding[];
  not_checked: string[];
  builds: { summary: string | null };
  weights: { compared: number; tensors: number; sampled: boolean } | null;
}

/** A report, with what the first screen says of it. */
export interface Judged {
  report: Report;
  headline: string;
  verdict: Verdict;
}

export interface Command {
  line: string;
  /** The text files that it reads. */
  files: { name: string; text: string }[];
}

export interface Program {
  name: string;
  has_versions: boolean;
}

export interface Checked extends Judged {
  kind: string;
  bytes: number;
  is_gguf: boolean;
  has_tokenizer: boolean;
  /** Whether shards or slices of the model were not among the chosen files. */
  lacks_files: boolean;
  /** The manual page of each rule that found something. */
  pages: Record<string, string>;
  programs: Program[];
  markdown: string;
  json: string;
  command: Command;
}

export interface ListedModel {
  path: string;
  name: string;
}

export interface Models {
  models: ListedModel[];
  /** Whether they are few and at hand, so that all are checked at once. */
  is_set: boolean;
}

export interface Cause {
  rule: string | null;
  summary: string;
  advice: string | null;
}

export interface Explanation {
  blame: "file" | "runtime" | "memory" | "usage" | "machine" | "unknown";
  causes: Cause[];
  /** The lines of the log that it rests on. */
  quotes: string[];
  may_concern_the_file: boolean;
}

export interface Change {
  subject: string;
  old: string | null;
  new: string | null;
}

/** An output that is worked out, but not saved. */
export interface Planned {
  changes: Change[];
  has_errors: boolean;
  may_save: boolean;
  name: string;
  bytes: number;
  command: Command;
}

export interface RepairPreview {
  /** The findings that have a repair. */
  choices: Finding[];
  obstacle: string | null;
  outcome: (Planned & { after: Judged }) | null;
}

export interface EditPreview extends Planned {
  errors: Finding[];
  chat: Chat;
}

export interface Chat {
  pieces: { text: string; token: number | null; stops: boolean }[];
  notes: string[];
  refusals: { conversation: string; reason: string }[];
  problem: string | null;
}

export interface BlockStack {
  name: string;
  blocks: number[];
  rows: { kind: string; tensors: { block: number; type: string; bytes: number }[] }[];
}

export interface Overview {
  rows: { label: string; text: string }[];
  types: { type: string; tensors: number; bytes: number }[];
  blocks: { stacks: BlockStack[]; others: { name: string; type: string }[] };
  damage: string | null;
}

export interface KeyValue {
  type: string;
  /** The value, or its start, in a form that is safe to show. */
  shown: string;
  /** The value as it would be typed, unless it is too long for that, or not text. */
  editable: string | null;
}

export interface Rows {
  /** How many rows the search found. */
  total: number;
  start: number;
  rows: string[][];
}

export interface OutputFile {
  name: string;
  bytes: number;
}

export interface Verified {
  identical: number;
  converted: number;
}

export interface Fit {
  fits: boolean;
  margin: number;
  largest_context: number | null;
  layers: number;
  gpu_layers: number;
  cpu_expert_layers: number;
  on_gpu: number;
  on_host: number;
  flags: string;
}

export interface Memory {
  weights: number;
  context: number;
  compute: number;
  total: number;
  context_length: number;
  trained_context: number | null;
  context_layout: string;
  /** The model, and then its companions. */
  parts: { kind: string }[];
  fit: Fit | null;
  notes: string[];
  command: Command;
}

interface Answers {
  ready: null;
  sample: null;
  url: string | null;
  models: Models;
  check: Checked;
  explain: Explanation;
  repair: RepairPreview;
  edit: EditPreview;
  overview: Overview;
  chat: Chat;
  memory: Memory;
  value: KeyValue | null;
  rows: Rows;
  files: OutputFile[];
  /** The position at which the bytes that come with it end. */
  stretch: number;
  verify: Verified;
}

export type AnswerTo<R extends Request> = Answers[R["ask"]];
