import type { ComponentChildren } from "preact";
import { useLayoutEffect, useRef } from "preact/hooks";

interface Props {
  label: string;
  /** While it is busy, a stray Escape does not close it. */
  isBusy?: boolean;
  onClose: () => void;
  children: ComponentChildren;
}

export function Dialog({ label, isBusy = false, onClose, children }: Props) {
  const dialog = useRef<HTMLDialogElement>(null);
  useLayoutEffect(() => {
    const opener = document.activeElement;
    const element = dialog.current;
    element?.showModal();
    return () => {
      element?.close();
      if (opener instanceof HTMLElement) opener.focus();
    };
  }, []);
  const onCancel = (event: Event) => {
    if (isBusy) event.preventDefault();
  };
  return (
    <dialog ref={dialog} aria-label={label} onCancel={onCancel} onClose={onClose}>
      <div class="stack">{children}</div>
    </dialog>
  );
}
