// Numbers and messages as the page spells them.

export function number(value: number): string {
  return value.toLocaleString("en-US");
}

/** `1 tensor` or `2 tensors`. */
export function count(value: number, noun: string): string {
  return `${number(value)} ${noun}${value === 1 ? "" : "s"}`;
}

/** A size in decimal units, as the command gives it. */
export function bytes(value: number): string {
  const units = [
    [1e12, "TB"],
    [1e9, "GB"],
    [1e6, "MB"],
    [1e3, "kB"],
  ] as const;
  const unit = units.find(([size]) => value >= size);
  return unit ? `${(value / unit[0]).toFixed(1)} ${unit[1]}` : count(value, "byte");
}

/** An amount of memory in binary units, as llama.cpp gives it. */
export function memoryBytes(value: number): string {
  return value >= 2 ** 30 ? `${(value / 2 ** 30).toFixed(2)} GiB` : `${(value / 2 ** 20).toFixed(1)} MiB`;
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

/** One of the core's messages, which begin with a common word, as a sentence. */
export function sentence(message: string): string {
  // A name such as ggufix, llama.cpp or Q4_0 keeps its spelling.
  const beginsWithWord = /^(?!ggufix)[a-z]+[ ,]/.test(message);
  const start = beginsWithWord ? message.charAt(0).toUpperCase() + message.slice(1) : message;
  return /[.?!]$/.test(start) ? start : `${start}.`;
}
