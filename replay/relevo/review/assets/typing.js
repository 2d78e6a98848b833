// Keeps letters that were meant as text from running as shortcuts.
import { tell } from "./api.js";

const TYPING_PAUSE_MS = 1000;
const isCharacter = ({ key, ctrlKey, metaKey }) => [...key].length === 1 && !ctrlKey && !metaKey;

// Collects the keys that are pressed until `focusing` resolves, and then types them into the field
// that it gives. A case may still be loading when the key that edits it is pressed.
export async function typeAhead(focusing) {
  const held = [];
  const hold = (event) => {
    if (!isCharacter(event) && !["Enter", "Backspace"].includes(event.key)) return;
    event.preventDefault();
    event.stopImmediatePropagation();
    if (event.key === "Backspace") held.pop();
    else held.push(event);
  };
  addEventListener("keydown", hold, true);
  const field = await focusing;
  removeEventListener("keydown", hold, true);
  for (const event of field ? held : []) {
    const { key, ctrlKey, metaKey } = event;
    const again = new KeyboardEvent("keydown", { key, ctrlKey, metaKey, cancelable: true });
    if (!field.dispatchEvent(again)) continue;
    const text = key === "Enter" ? "\n" : key;
    field.setRangeText(text, field.selectionStart, field.selectionEnd, "end");
    field.dispatchEvent(new Event("input", { bubbles: true }));
  }
}

// Returns a wrapper for the shortcuts that change files. They do nothing in a menu, where letters
// choose an entry, or in a run of keys that held a character which `isShortcut` does not know.
export function typingGuard(isShortcut) {
  let typingUntil = 0;
  addEventListener(
    "keydown",
    (event) => {
      if (!isCharacter(event) || event.target.matches("input, textarea")) return;
      // A space scrolls the page, so it only prolongs typing that has already begun.
      const isText = event.key !== " " && !isShortcut(event.key);
      if (isText || Date.now() < typingUntil) typingUntil = Date.now() + TYPING_PAUSE_MS;
    },
    true,
  );
  return (run) => () => {
    if (document.activeElement.matches("select")) return;
    if (Date.now() >= typingUntil) run();
    else tell("That looked like typing, so no shortcut ran. Press e to write a check.");
  };
}
