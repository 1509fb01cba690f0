// The options of a check. Each names the flag that findings use for it.

import type { ComponentChildren } from "preact";
import { useState } from "preact/hooks";
import type { Program } from "../../protocol/answers";
import type { Files } from "../../protocol/messages";
import type { Judging, Place } from "../../protocol/requests";
import { engine } from "../engine/engine";
import { AddressForm } from "../parts/address-form";
import { FileButton } from "../parts/file-button";
import { count } from "../words";

interface Props {
  judging: Judging;
  programs: Program[];
  /** Whether the check with these options has ended. */
  isChecked: boolean;
  onRuntime: (runtime: string | null) => void;
  onSource: (source: Place | null) => void;
  onDeep: (deep: boolean) => void;
}

export function CheckOptions({ judging, programs, isChecked, onRuntime, onSource, onDeep }: Props) {
  const isRemote = "address" in judging.model.place;
  const deepHelp = "Reads every weight, to find zeros, NaN and other damage.";
  return (
    <>
      <h2 class="section">Check further</h2>
      <section class="card options" aria-label="Check further">
        <Option title="Your program" flag="--for" help="Programs and their versions differ in what they accept.">
          <RuntimeChoice runtime={judging.runtime} programs={programs} onRuntime={onRuntime} />
        </Option>
        <Option
          title="The original"
          flag="--source"
          help="The files that the model was converted from. They reveal more faults, and make guesses needless."
        >
          <SourceChoice source={judging.source} onSource={onSource} />
        </Option>
        <Option
          title="The weights"
          flag="--deep"
          help={isRemote ? `${deepHelp} It fetches the whole model.` : deepHelp}
        >
          <div class="actions">
            {judging.deep && isChecked && <span class="badge runs">all weights read</span>}
            <button class="button" onClick={() => onDeep(!judging.deep)}>
              {judging.deep ? "Leave the weights out" : "Start the deep check"}
            </button>
          </div>
        </Option>
      </section>
    </>
  );
}

interface OptionProps {
  title: string;
  flag: string;
  help: string;
  children: ComponentChildren;
}

function Option({ title, flag, help, children }: OptionProps) {
  return (
    <div class="option" role="group" aria-label={title}>
      <div>
        <h3>
          {title} <code>{flag}</code>
        </h3>
        <p>{help}</p>
      </div>
      <div class="stack tight">{children}</div>
    </div>
  );
}

function RuntimeChoice({
  runtime,
  programs,
  onRuntime,
}: Pick<Props, "programs" | "onRuntime"> & Pick<Judging, "runtime">) {
  const [program = "", version = ""] = (runtime ?? "").split(/@(.*)/);
  const [typed, setTyped] = useState(version);
  const chooseProgram = (name: string) => {
    setTyped("");
    onRuntime(name || null);
  };
  const chooseVersion = (text: string) => onRuntime(text.trim() ? `${program}@${text.trim()}` : program);
  const hasVersions = programs.find(({ name }) => name === program)?.has_versions;
  return (
    <div class="field-row">
      <select aria-label="Program" value={program} onChange={(event) => chooseProgram(event.currentTarget.value)}>
        <option value="">The usual one for this file</option>
        {programs.map(({ name }) => (
          <option key={name}>{name}</option>
        ))}
      </select>
      {hasVersions && (
        <input
          aria-label="Version"
          placeholder="Newest version"
          spellcheck={false}
          value={typed}
          onInput={(event) => setTyped(event.currentTarget.value)}
          onChange={(event) => chooseVersion(event.currentTarget.value)}
        />
      )}
    </div>
  );
}

function SourceChoice({ source, onSource }: Pick<Props, "onSource"> & Pick<Judging, "source">) {
  const [wantsAddress, setWantsAddress] = useState(false);
  const addFiles = (files: Files) => onSource(engine.addFiles(files));
  if (source) {
    return (
      <div class="actions">
        <span class="name">{describe(source)}</span>
        <button class="button" onClick={() => onSource(null)}>
          Remove
        </button>
      </div>
    );
  }
  return (
    <>
      <div class="actions">
        <FileButton isForFolder onFiles={addFiles}>
          Add a folder
        </FileButton>
        <FileButton onFiles={addFiles}>Files</FileButton>
        <button class="button" aria-expanded={wantsAddress} onClick={() => setWantsAddress(!wantsAddress)}>
          Address
        </button>
      </div>
      {wantsAddress && <AddressForm label="Address of the original" action="Add" onAddress={onSource} />}
    </>
  );
}

function describe(source: Place): string {
  // The query of an address may be a secret.
  if ("address" in source) return source.address.replace(/\?.*/, "");
  const paths = [...engine.filesOf(source).keys()];
  const [first = ""] = paths;
  if (first.includes("/")) return first.slice(0, first.indexOf("/") + 1);
  return paths.length === 1 ? first : count(paths.length, "file");
}
