// The view in which cases are checked, edited, and accepted or dropped.
import { folded } from "../../web/assets/answer.js";
import { caseBrowser, caseRow, nameOf, suiteOf } from "../../web/assets/browser.js";
import { badge, button, counted, el, fill } from "../../web/assets/dom.js";
import { showDialog } from "../../web/assets/shell.js";
import { call, inTurn, problem, tell } from "./api.js";
import { conversation, replacedValues } from "./conversation.js";
import { caseEditor } from "./editor.js";
import { highlighter, kindName } from "./highlight.js";
import { askForMissed, showLeftovers } from "./missed.js";

const stateOf = (row) => (row.accepted ? badge("accepted", "good") : badge("new", "warn"));
const REVIEW_FACETS = [
  { all: "New and accepted", values: (row) => [row.accepted ? "accepted" : "new"] },
  { all: "All suites", values: (row) => [suiteOf(row.id)] },
  { all: "All categories", values: (row) => [row.category] },
  {
    all: "All kinds",
    values: (row) => [
      row.origin,
      ...row.signals.map(kindName),
      !row.tests_content && "tests no content",
    ],
  },
];

export function casesView(kinds) {
  const queued = inTurn();
  const firstWithPrompt = new Map();
  let rows = [];
  let editor;
  let justSaved;
  let markAgain;
  let leftovers = [];
  let finding;

  const acceptAllButton = button("Accept all…", "A", askToAcceptAll);
  const browser = caseBrowser({
    row: (row) => caseRow(row, stateOf(row)),
    texts: (row) => [row.id, row.category, row.question, row.answer],
    detail: load,
    facets: REVIEW_FACETS,
    tools: [button("Leftover words", "w", () => listLeftovers("Leftover words")), acceptAllButton],
    empty: "There are no cases left.",
    mayLeave,
  });

  function mayLeave() {
    if (editor?.isDirty()) tell("Save or discard your edit first.", "bad");
    return !editor?.isDirty();
  }

  // A case that was just saved is drawn at once, so that the next key is not lost in between.
  function load(row) {
    if (justSaved?.row === row) return pane(justSaved);
    return call("open", { id: row.id }).then(
      (detail) => () => pane(detail),
      (error) => () => {
        editor = null;
        return problem(error);
      },
    );
  }

  function onSaved(detail) {
    justSaved = detail;
    replaceRows([detail.row]);
    justSaved = null;
    tell("Saved.");
  }

  function pane(detail) {
    const { row } = detail;
    const turns = el("div");
    let mark;
    markAgain = () => {
      mark = highlighter(
        detail.surrogates,
        leftovers.filter(({ cases }) => cases.includes(row.id)),
      );
      fill(
        turns,
        conversation(detail, mark, (prompt) => shownEarlier(prompt, row.id)),
      );
    };
    markAgain();
    editor = caseEditor(detail, {
      categories: [...new Set(rows.map(({ category }) => category))].filter(Boolean),
      onSaved,
      onDiscard: browser.redraw,
    });
    return [
      el(
        "div.case-head",
        el("h3", nameOf(row.id)),
        el("div.badges", stateOf(row), badge(row.origin)),
        el(
          "div.actions",
          button("Missed value", "m", replaceSelection),
          button("Drop", "d", askToDrop, "danger"),
          !row.accepted && button("Accept", "a", acceptOnClick, "primary"),
        ),
      ),
      el(
        "div.columns",
        el(
          "div.stack",
          turns,
          folded(`The whole file: ${detail.path}`, () => el("pre.calls", mark(detail.file))),
        ),
        el(
          "div.stack",
          editor.element,
          !row.tests_content && el("p.caution", "No expectation tests what the answer says."),
          replacedValues(detail.surrogates),
        ),
      ),
    ];
  }

  function shownEarlier(prompt, id) {
    if (!firstWithPrompt.has(prompt)) firstWithPrompt.set(prompt, id);
    return firstWithPrompt.get(prompt) !== id;
  }

  function setRows(newRows, wanted) {
    rows = newRows;
    acceptAllButton.hidden = rows.every((row) => row.accepted);
    browser.setItems(rows, wanted);
  }

  function replaceRows(changed, wanted) {
    const byId = new Map(changed.map((row) => [row.id, row]));
    setRows(
      rows.map((row) => byId.get(row.id) ?? row),
      wanted,
    );
  }

  async function acceptRows(chosen, wanted) {
    if (editor && !(await editor.save())) return;
    replaceRows(await call("accept", { ids: chosen.map(({ id }) => id) }), wanted);
    const left = rows.filter((row) => !row.accepted).length;
    tell(`Accepted ${counted(chosen.length, "case")}. ${counted(left, "new case")} left.`);
  }

  // Keys act only on a case that can be seen.
  async function onScreen() {
    await browser.drawn();
    const row = browser.current();
    return row && editor?.id === row.id ? row : null;
  }

  const accept = queued(async () => {
    const row = await onScreen();
    if (!row || row.accepted) return;
    const later = browser.shown().slice(browser.shown().indexOf(row) + 1);
    await acceptRows([row], later.find(({ accepted }) => !accepted)?.id);
  });

  // The second half of a double click would land on the next case, unread.
  const acceptOnClick = ({ detail: clicks }) => clicks < 2 && accept();

  function askToAcceptAll() {
    const chosen = browser.shown().filter((row) => !row.accepted);
    if (!chosen.length) return;
    const label = `Accept ${counted(chosen.length, "case")}`;
    listLeftovers("Before they go into git", { label, run: queued(() => acceptRows(chosen)) });
  }

  const askToDrop = queued(() => {
    const row = browser.current();
    if (!row) return;
    const drop = queued(async () => {
      await call("drop", { id: row.id });
      editor = null;
      setRows(rows.filter(({ id }) => id !== row.id));
      tell(`Dropped ${nameOf(row.id)}.`);
    });
    const confirm = button("Drop", "Enter", drop, "primary");
    confirm.addEventListener("click", () => dialog.close());
    const warning = "Its file is deleted, and no later harvest brings it back.";
    const content = el("div.stack", el("p", warning), el("div.actions", confirm));
    const dialog = showDialog(`Drop ${nameOf(row.id)}?`, content);
    confirm.focus();
  });

  function replaceValue(value) {
    if (!mayLeave()) return;
    askForMissed(value, kinds, (fixed) => {
      replaceRows(fixed);
      tell(`Replaced in ${counted(fixed.length, "case")}.`);
      findLeftovers();
    });
  }

  function replaceSelection() {
    replaceValue(String(getSelection()).trim());
  }

  function findLeftovers() {
    finding = call("leftovers").then((words) => {
      leftovers = words;
      if (!String(getSelection())) markAgain?.();
    });
    finding.catch((error) => tell(error.message, "bad"));
  }

  function listLeftovers(title, footer) {
    const stillNew = () => {
      const waiting = new Set(rows.filter((row) => !row.accepted).map(({ id }) => id));
      return leftovers
        .map((word) => ({ ...word, cases: word.cases.filter((id) => waiting.has(id)) }))
        .filter(({ cases }) => cases.length);
    };
    showLeftovers(title, finding.then(stillNew), {
      onReplace: ({ word }) => replaceValue(word),
      onShow: ({ cases }) => browser.reveal(cases[0]),
      footer,
    });
  }

  const withEditor = (action) => queued(async () => (await onScreen()) && editor[action]());
  const keys = [
    ...browser.keys.map((key) => ({ ...key, run: queued(key.run) })),
    { key: "a", does: "Accept, and go to the next new case", run: accept },
    { key: "A", does: "Accept all the cases listed", run: askToAcceptAll },
    { key: "d", does: "Drop", run: askToDrop },
    { key: "e", does: "Edit the expectations", run: withEditor("editExpect") },
    { key: "g", does: "Edit the category", run: withEditor("editCategory") },
    { key: "c", does: "Confirm the expectations", run: withEditor("confirm") },
    { key: "m", does: "Replace a missed value, or the selected text", run: replaceSelection },
    { key: "w", does: "List the leftover words", run: () => listLeftovers("Leftover words") },
  ];

  const element = el("div", el("p.nothing", "Reading the cases…"));
  addEventListener("beforeunload", (event) => editor?.isDirty() && event.preventDefault());
  call("cases").then(
    (loaded) => {
      fill(element, browser.element);
      setRows(loaded);
      findLeftovers();
    },
    (error) => fill(element, problem(error)),
  );
  return { element, keys };
}
