// Calls to the server, and the line that tells how they went.
import { el, fill } from "../../web/assets/dom.js";

const TOKEN = new URLSearchParams(location.search).get("token");
const notice = el("div.notice", { role: "status" });
document.body.append(notice);

export async function call(action, body = {}) {
  const response = await fetch(`/api/${action}`, {
    method: "POST",
    headers: { Authorization: `Bearer ${TOKEN}`, "Content-Type": "application/json" },
    body: JSON.stringify(body),
    // Under the page's own "no-referrer", some browsers would send "Origin: null".
    referrerPolicy: "strict-origin",
  }).catch(() => {
    throw new Error("The command has stopped. Start it again, and open its new address.");
  });
  if (!response.ok) throw new Error(await response.text());
  return response.json();
}

export function tell(text, tone = "plain") {
  const line = el(`p.${tone}`, text);
  fill(notice, line);
  setTimeout(() => line.remove(), tone === "bad" ? 12000 : 4000);
}

// Wraps actions so that each starts when the one before has ended. Keys pressed in quick
// succession then act on the cases in order, and none is lost.
export function inTurn() {
  let last = Promise.resolve();
  return (action) => () => {
    last = last.then(action).catch((error) => tell(error.message, "bad"));
  };
}

export const problem = (error) => el("p.nothing", { role: "alert" }, error.message);
