import { render } from "preact";
import { App } from "./app";
import { engine } from "./engine/engine";
import "./styles/base.css";
import "./styles/layout.css";
import "./styles/parts.css";
import "./styles/tabs.css";

// The benchmark counts the time until here as the page's start.
engine.ask({ ask: "ready" }).then(
  () => performance.mark("ggufix is ready"),
  () => undefined,
);

const root = document.getElementById("app");
if (root) render(<App />, root);
