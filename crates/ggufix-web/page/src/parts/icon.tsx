const CIRCLE = "M12 3a9 9 0 1 0 0 18a9 9 0 0 0 0-18z";

/** Lines on a grid of 24 by 24. */
const PATHS = {
  runs: `${CIRCLE}M8 12.5l2.7 2.7L16 9.5`,
  fails: `${CIRCLE}M9 9l6 6M15 9l-6 6`,
  misbehaves: "M12 4L2.5 20h19zM12 10v4.5M12 17.2v.1",
  unknown: `${CIRCLE}M9.6 9.6a2.4 2.4 0 1 1 3.6 2.1c-.8.5-1.2 1-1.2 1.8M12 16.7v.1`,
  note: `${CIRCLE}M12 11v5M12 7.8v.1`,
  lock: "M6 11h12v9H6zM8.5 11V8a3.5 3.5 0 0 1 7 0v3",
  file: "M6 3h8l5 5v13H6zM14 3v5h5M9.5 13h6M9.5 17h6",
  close: "M7 7l10 10M17 7L7 17",
  Check: "M4 12h3.5l2.5-6 4 12 2.5-6H20",
  Repair: "M19.6 7.2a5 5 0 0 1-6.4 6.2l-6 6a1.9 1.9 0 0 1-2.6-2.6l6-6a5 5 0 0 1 6.2-6.4L14 7.2l.4 2.4 2.4.4z",
  Edit: "M4 20l1-4.5L16 4.5 19.5 8l-11 11zM13.5 7l3.5 3.5",
  Overview: "M4 4h7v7H4zM14 4h6v4h-6zM14 11h6v9h-6zM4 14h7v6H4z",
  Keys: "M4 6h4M11 6h9M4 12h4M11 12h9M4 18h4M11 18h9",
  Tensors: "M4 4h16v16H4zM4 9.3h16M4 14.7h16M9.3 4v16M14.7 4v16",
  Tokens: "M5 7V5h14v2M12 5v14M9 19h6",
  Chat: "M4 5h16v11H10l-4 4v-4H4z",
  Memory: "M7 7h10v10H7zM10 3v4M14 3v4M10 17v4M14 17v4M3 10h4M3 14h4M17 10h4M17 14h4",
};

export type IconName = keyof typeof PATHS;

export function Icon({ name }: { name: IconName }) {
  return (
    <svg class="icon" viewBox="0 0 24 24" aria-hidden="true">
      <path d={PATHS[name]} />
    </svg>
  );
}

export function Logo() {
  return (
    <svg class="logo" viewBox="0 0 24 24" aria-hidden="true">
      <rect x="2" y="2" width="9" height="9" rx="2" />
      <rect x="2" y="13" width="9" height="9" rx="2" />
      <rect x="13" y="13" width="9" height="9" rx="2" />
      <rect x="13" y="2" width="9" height="9" rx="2" class="mended" />
    </svg>
  );
}
