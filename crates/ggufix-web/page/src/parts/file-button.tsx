import type { ComponentChildren } from "preact";
import { useRef } from "preact/hooks";
import type { Files } from "../../protocol/messages";
import { filesByPath } from "../files/choosing";

interface Props {
  isPrimary?: boolean;
  isForFolder?: boolean;
  onFiles: (files: Files) => void;
  children: ComponentChildren;
}

export function FileButton({ isPrimary = false, isForFolder = false, onFiles, children }: Props) {
  const input = useRef<HTMLInputElement>(null);
  const open = () => {
    if (!input.current) return;
    input.current.webkitdirectory = isForFolder;
    input.current.click();
  };
  const take = (chosen: HTMLInputElement) => {
    const files = filesByPath(chosen.files ?? []);
    // Otherwise choosing the same files again would do nothing.
    chosen.value = "";
    if (files.size > 0) onFiles(files);
  };
  return (
    <>
      <button type="button" class={isPrimary ? "button primary" : "button"} onClick={open}>
        {children}
      </button>
      <input ref={input} type="file" multiple hidden onChange={(event) => take(event.currentTarget)} />
    </>
  );
}
