/** Text of the core, in which backticks mark commands and names. */
export function Prose({ text }: { text: string }) {
  const pieces = text.split(/`([^`\n]+)`/);
  return <>{pieces.map((piece, index) => (index % 2 === 1 ? <code key={index}>{piece}</code> : piece))}</>;
}

/** The manual page of a rule: paragraphs, and blocks of code between fences. */
export function ManualPage({ page }: { page: string }) {
  const blocks = page.split(/^```.*\n?/m);
  return (
    <>
      {blocks.map((block, index) => {
        if (index % 2 === 1) return <pre key={index}>{block}</pre>;
        const paragraphs = block.split(/\n\n|\n(?=- )/).filter((paragraph) => paragraph.trim() !== "");
        return paragraphs.map((paragraph) => (
          <p key={paragraph}>
            <Prose text={paragraph.replaceAll("\n", " ")} />
          </p>
        ));
      })}
    </>
  );
}
