// What a case asks, and what production answered.
import { answerBody, folded, prose } from "../../web/assets/answer.js";
import { badge, el } from "../../web/assets/dom.js";
import { kindName } from "./highlight.js";

const ROLES = {
  system: "System prompt",
  user: "User",
  assistant: "Assistant",
  tool: "Tool result",
};

function turnOf({ role, text }, mark, isRead) {
  const body = () => (role === "tool" ? el("pre.calls", mark(text)) : prose(mark(text)));
  if (role === "system" && isRead(text))
    return folded("The system prompt, as in an earlier case", body);
  return el(`div.turn.${role}`, el("span.label", ROLES[role]), body());
}

// A system prompt for which `isRead(text)` holds is folded away.
export function conversation({ messages, recorded, model, signals }, mark, isRead) {
  const failures = Object.entries(signals).map(([name, reason]) =>
    el("p.reason", badge(kindName(name), "bad"), " ", reason),
  );
  return el(
    "div.turns",
    messages.map((message) => turnOf(message, mark, isRead)),
    recorded &&
      el(
        "div.turn.recorded",
        el("span.label", `What production answered (${model})`),
        answerBody(recorded, mark),
      ),
    failures,
  );
}

export function replacedValues(surrogates) {
  const rows = Object.entries(surrogates).map(([kind, values]) => [
    el("dt", kindName(kind)),
    el(
      "dd",
      values.map((value) => el("mark.made-up", value)),
    ),
  ]);
  return el(
    "div",
    el("span.label", "Made-up values, in place of real ones"),
    rows.length ? el("dl.replaced", rows) : el("p.muted", "Nothing was replaced in this case."),
  );
}
