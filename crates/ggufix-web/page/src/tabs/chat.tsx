import type { ModelName } from "../../protocol/requests";
import { useAnswer } from "../engine/use-answer";
import { ChatView } from "../parts/chat-view";
import { Status } from "../parts/notices";

export function ChatTab({ model, runtime }: { model: ModelName; runtime: string | null }) {
  const chat = useAnswer({ ask: "chat", model, runtime });
  return (
    <section class="card">
      <h2>The chat as the model receives it</h2>
      <p>A sample conversation, laid out by the model's template. The marked parts are single, special tokens.</p>
      <Status of={chat} doing="Running the template" failure="The template could not be run" />
      {chat.answer && <ChatView chat={chat.answer} />}
    </section>
  );
}
