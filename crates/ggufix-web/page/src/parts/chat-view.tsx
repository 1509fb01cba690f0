import type { Chat } from "../../protocol/answers";
import { sentence } from "../words";
import { Failure, Note } from "./notices";

/** A sample conversation as the model receives it, with its special tokens marked. */
export function ChatView({ chat }: { chat: Chat }) {
  if (chat.problem !== null) return <Failure title="There is no prompt to show" error={chat.problem} />;
  const special = new Map(chat.pieces.filter((piece) => piece.token !== null).map((piece) => [piece.token, piece]));
  return (
    <>
      {chat.notes.map((note) => (
        <Note key={note}>{sentence(note)}</Note>
      ))}
      <pre class="prompt" aria-label="Prompt" tabIndex={0}>
        {chat.pieces.map((piece, index) => (piece.token === null ? piece.text : <mark key={index}>{piece.text}</mark>))}
        <span class="caret">the model answers here</span>
      </pre>
      {special.size === 0 && <p>It has no special token: all of it is split as ordinary text.</p>}
      <ul class="inline legend">
        {[...special.values()].map(({ token, text, stops }) => (
          <li key={token}>
            <mark>{text}</mark> is token {token}
            {stops && ", which stops generation"}
          </li>
        ))}
      </ul>
      {chat.refusals.length > 0 && (
        <Note>
          <strong>The template refuses a conversation with</strong>
          {chat.refusals.map(({ conversation, reason }) => (
            <p key={conversation}>
              {conversation} ({reason})
            </p>
          ))}
        </Note>
      )}
    </>
  );
}
