// The form for a case's category and expectations.
import { button, el, fill } from "../../web/assets/dom.js";
import { call } from "./api.js";

// `onSaved(detail)` gets the case as its file then stands. `onDiscard` should show it afresh.
export function caseEditor(detail, { categories, onSaved, onDiscard }) {
  let saved = detail;
  const category = el("input", { list: "categories", autocomplete: "off" });
  const expect = el("textarea", { spellcheck: "false", placeholder: "- contains: 14 days" });
  const error = el("p.error", { role: "alert" });
  const confirmButton = button("Confirm expectations", "c", confirm);
  const saveButton = button("Save", null, save, "primary");
  const unsaved = [saveButton, button("Discard", null, onDiscard)];
  const hint = el("p.muted");
  const element = el(
    "div.editor",
    { oninput: refresh, onkeydown },
    el("label", el("span.label", "Category"), category),
    el(
      "datalist",
      { id: "categories" },
      categories.map((value) => el("option", { value })),
    ),
    el("label", el("span.label", "Expectations, in YAML"), expect),
    error,
    el("div.actions", unsaved, confirmButton, hint),
  );

  function changes() {
    const changed = {};
    if (expect.value !== saved.expect) changed.expect = expect.value;
    if (category.value.trim() !== (saved.row.category ?? "")) {
      changed.category = category.value.trim();
    }
    return changed;
  }

  const isDirty = () => Object.keys(changes()).length > 0;

  function refresh() {
    const dirty = isDirty();
    expect.rows = Math.min(20, Math.max(3, expect.value.split("\n").length));
    for (const control of unsaved) control.hidden = !dirty;
    confirmButton.hidden = dirty || saved.confirmed === saved.expect;
    if (dirty) fill(hint, "Ctrl+Enter saves.");
    else fill(hint, !confirmButton.hidden && "Once confirmed, they count towards the pass rate.");
  }

  function reset() {
    expect.value = saved.expect;
    category.value = saved.row.category ?? "";
    refresh();
  }

  // Resolves to whether the file now holds what the form shows.
  async function save() {
    if (!isDirty()) return true;
    try {
      saved = await call("update", { id: saved.row.id, version: saved.version, ...changes() });
    } catch (refusal) {
      fill(error, refusal.message);
      error.scrollIntoView({ block: "nearest" });
      return false;
    }
    reset();
    onSaved(saved);
    return true;
  }

  function confirm() {
    if (confirmButton.hidden) return null;
    expect.value = saved.confirmed;
    return save();
  }

  function onkeydown(event) {
    if (event.key === "Enter" && (event.target === category || event.ctrlKey || event.metaKey)) {
      event.preventDefault();
      save();
    }
  }

  reset();
  return {
    id: detail.row.id,
    element,
    isDirty,
    save,
    confirm,
    editExpect: () => expect.focus(),
    editCategory: () => {
      category.focus();
      category.select();
    },
  };
}
