import { useLayoutEffect, useState } from "preact/hooks";
import type { Files } from "../protocol/messages";
import type { Group, Place } from "../protocol/requests";
import { engine } from "./engine/engine";
import { droppedFiles, isLog } from "./files/choosing";
import { LogScreen } from "./log-screen";
import { Icon, Logo } from "./parts/icon";
import { Failure, Guarded } from "./parts/notices";
import { PlaceScreen } from "./place-screen";
import { StartScreen } from "./start-screen";
import { messageOf } from "./words";

/** What the user has given the page. With neither, it shows the start screen. */
interface Given {
  place?: Place;
  log?: Group;
}

export function App() {
  const [given, setGiven] = useState<Given>({});
  const [dropError, setDropError] = useState<string>();

  const show = (next: Given) => {
    setDropError(undefined);
    setGiven(next);
    scrollTo(0, 0);
  };
  const openFiles = (files: Files) => {
    if (files.size === 0) {
      setDropError("there is no file in it");
    } else if (isLog(files)) {
      show({ place: given.place, log: engine.addFiles(files) });
    } else {
      // A log stays for the first model that follows it, which decides what the log cannot.
      show({ place: engine.addFiles(files), log: given.place ? undefined : given.log });
    }
  };
  const isDragging = useDrop(openFiles, setDropError);
  const isAtStart = !given.place && !given.log;

  return (
    <>
      <header class="top">
        <span class="brand">
          <Logo /> ggufix
        </span>
        <span class="privacy">
          <Icon name="lock" /> Your model never leaves this computer
        </span>
        {!isAtStart && (
          <button class="button" onClick={() => show({})}>
            Open another
          </button>
        )}
      </header>
      <main>
        {dropError && <Failure title="That could not be opened" error={dropError} />}
        {isAtStart && (
          <StartScreen onFiles={openFiles} onAddress={(place) => show({ place })} onLog={(log) => show({ log })} />
        )}
        {given.log && !given.place && <LogScreen log={given.log} onFiles={openFiles} />}
        {given.place && (
          <Guarded key={JSON.stringify(given.place)}>
            <PlaceScreen place={given.place} log={given.log} onPlace={(place) => show({ ...given, place })} />
          </Guarded>
        )}
      </main>
      {isDragging && <div class="drop-veil">Drop to open</div>}
    </>
  );
}

/** Takes files that are dropped anywhere in the window, and tells whether some are being dragged over it. */
function useDrop(onFiles: (files: Files) => void, onError: (message: string) => void): boolean {
  const [isDragging, setDragging] = useState(false);
  useLayoutEffect(() => {
    const listening = new AbortController();
    const on = (type: "dragover" | "dragleave" | "drop", handle: (event: DragEvent, data: DataTransfer) => void) => {
      const listener = (event: DragEvent) => {
        if (!event.dataTransfer?.types.includes("Files")) return;
        // Otherwise the browser would leave the page for the file.
        event.preventDefault();
        // Opening something else would end a save that is under way.
        if (!document.querySelector("dialog[open]")) handle(event, event.dataTransfer);
      };
      addEventListener(type, listener, { signal: listening.signal });
    };
    on("dragover", () => setDragging(true));
    on("dragleave", (event) => setDragging(event.relatedTarget !== null));
    on("drop", (_event, data) => {
      setDragging(false);
      droppedFiles(data).then(onFiles, (error: unknown) => onError(messageOf(error)));
    });
    return () => listening.abort();
  }, [onFiles, onError]);
  return isDragging;
}
