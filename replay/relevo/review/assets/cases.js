// The view in which cases are checked, edited, and accepted or dropped.
import { caseBrowser, caseRow, nameOf, suiteOf } from "../../web/assets/browser.js";
import { button, counted, el, fill } from "../../web/assets/dom.js";
import { actionQueue, call, problem, tell } from "./api.js";
import { kindName } from "./highlight.js";
import { askForMissed, showLeftovers } from "./missed.js";
import { casePane, stateOf } from "./pane.js";
import { askToConfirm, askToDrop } from "./questions.js";
import { typeAhead, typingGuard } from "./typing.js";

const MOST_REFUSALS_NAMED = 5;

// Filters match an edited case's old values too, so that an edit does not remove it from the list.
const nowAndBefore = (read) => (row) =>
  row.before ? [...read(row), ...read(row.before)] : read(row);
const REVIEW_FACETS = Object.entries({
  "New and accepted": (row) => [row.accepted ? "accepted" : "new"],
  "All suites": (row) => [suiteOf(row.id)],
  "All categories": (row) => [row.category],
  "All kinds": (row) => [
    row.origin,
    ...row.signals.map(kindName),
    row.tests_content === false && "tests no content",
    row.can_confirm && "can be confirmed",
  ],
}).map(([all, values]) => ({ all, values: nowAndBefore(values) }));

const versionsOf = (rows) => Object.fromEntries(rows.map(({ id, version }) => [id, version]));

function refusalsIn({ refused }) {
  const all = Object.entries(refused).map(([id, why]) => `${nameOf(id)} ${why}.`);
  const more = all.length - MOST_REFUSALS_NAMED;
  return [...all.slice(0, MOST_REFUSALS_NAMED), more > 0 ? `So it is with ${more} more.` : ""];
}

export function casesView({ kinds: valueKinds, checks: checkKinds }) {
  const queued = actionQueue();
  // Rows are mutated, because a new row object would make `caseBrowser` rebuild the detail pane.
  let rows = [];
  let pane;
  let undoOffer;
  let leftovers = [];
  let probing = Promise.resolve();

  const undo = queued(undoLatest);
  const acceptAll = queued(askToAcceptAll);
  const confirmAll = queued(askToConfirmAll);
  const listWords = queued(() => listLeftovers("Leftover words"));
  const tools = {
    words: button("Leftover words", "w", listWords),
    confirm: button("Confirm all…", "C", confirmAll),
    accept: button("Accept all…", "A", acceptAll),
    undo: button("Undo", "u", undo),
  };
  const browser = caseBrowser({
    row: (row) => caseRow(row, stateOf(row)),
    texts: nowAndBefore((row) => [row.id, row.category, row.question, row.answer]),
    detail: load,
    facets: REVIEW_FACETS,
    tools: Object.values(tools),
    empty: "There are no cases left.",
    mayLeave,
  });

  function mayLeave() {
    const isDirty = browser.current() && pane?.editor.isDirty();
    if (isDirty) tell("Save or discard your edit first.", "bad");
    return !isDirty;
  }

  function load(row) {
    pane = null;
    for (const other of rows) other.before = null;
    return call("open", { id: row.id }).then(
      (detail) => () => buildPane(row, detail),
      (error) => () => problem(error),
    );
  }

  function buildPane(row, detail) {
    if (row.version !== detail.row.version) {
      // The file was changed elsewhere. The list is redrawn once this pane is in place.
      queueMicrotask(() => showDetail(detail));
      findLeftovers();
    }
    pane = casePane(detail, {
      kinds: checkKinds,
      categories: () => [...new Set(rows.map(({ category }) => category))].filter(Boolean),
      leftovers: (id) => leftovers.filter(({ cases }) => cases.includes(id)),
      onSaved: (newer) => {
        const removed = newer.undo?.id > (undoOffer?.id ?? 0);
        showDetail(newer);
        tell("Saved.", "plain", removed && button("Undo", null, undo));
      },
      onRefused: readAgain,
      onDiscard: browser.redraw,
      onConfirm: confirm,
      onAccept: accept,
      onDrop: drop,
      onMissed: replaceSelection,
    });
    return pane.nodes;
  }

  // Shows a newer state of one case, and keeps it selected even if it no longer passes the filters.
  function showDetail(detail) {
    const row = rows.find(({ id }) => id === detail.row.id);
    const filters = browser.element.querySelectorAll(".toolbar :is(select, [type=search])");
    if ([...filters].some(({ value }) => value)) row.before ??= { ...row };
    Object.assign(row, detail.row);
    if (pane?.id === row.id) pane.show(detail);
    undoOffer = detail.undo;
    drawList();
  }

  async function readAgain() {
    // Errors are ignored, as the action that led to this reload has shown its own message.
    const detail = pane && (await call("open", { id: pane.id }).catch(() => null));
    if (detail) showDetail(detail);
  }

  function drawList(wanted) {
    tools.accept.hidden = rows.every((row) => row.accepted);
    tools.confirm.hidden = !rows.some((row) => row.can_confirm);
    tools.undo.hidden = !undoOffer;
    tools.undo.title = undoOffer?.action ?? "";
    browser.setItems(rows, wanted);
  }

  // Updates the list with the rows that an action returned. With `isWhole`, they replace all rows.
  async function showOutcome(outcome, { wanted, isWhole } = {}) {
    const known = new Map(rows.map((row) => [row.id, row]));
    const updated = outcome.rows.map((row) => {
      const old = known.get(row.id);
      row.needsProbe = row.tests_content === null;
      // The last result stands until then, or the case would leave a filtered list and come back.
      row.tests_content ??= old?.tests_content;
      return old ? Object.assign(old, row) : row;
    });
    const gone = new Set(outcome.gone);
    rows = isWhole ? updated : rows.filter(({ id }) => !gone.has(id));
    undoOffer = outcome.undo;
    drawList(wanted);
    probing = probing.then(probeChecks).catch((error) => tell(error.message, "bad"));
    const shown = rows.find(({ id }) => id === pane?.id);
    if (shown && shown.version !== pane.detail().row.version) await readAgain();
  }

  // Learns which cases test no content. It takes seconds in a large suite, so nothing waits for it.
  async function probeChecks() {
    if (!rows.some((row) => row.needsProbe)) return;
    const found = await call("probe");
    // A case with an unsaved edit stays listed, whatever is found.
    const current = browser.current();
    const wouldLeave = current?.tests_content === false && found[current.version];
    if (wouldLeave && pane?.editor.isDirty()) current.before ??= { ...current };
    for (const row of rows.filter(({ version }) => version in found)) {
      row.tests_content = found[row.version];
      row.needsProbe = false;
    }
    browser.recount();
  }

  const readAllAgain = async (wanted) => showOutcome(await call("cases"), { wanted, isWhole: true });

  // Says what an action did. Throws if a case was refused, which also cancels the queued actions.
  function report(verb, outcome, ...more) {
    const did = `${verb} ${counted(outcome.done.length, "case")}.`;
    if (Object.keys(outcome.refused).length) {
      findLeftovers();
      const lead = outcome.done.length ? did : `Nothing was ${verb.toLowerCase()}.`;
      throw new Error([lead, ...refusalsIn(outcome)].join(" ").trim());
    }
    tell([did, ...more].join(" "), "plain", outcome.done.length > 0 && button("Undo", null, undo));
  }

  // Waits for the chosen case to be drawn, so that a shortcut never acts on a case not on screen.
  async function waitForPane() {
    await browser.drawn();
    if (pane?.id !== browser.current()?.id) pane = null;
  }

  // Saves the edits of the case on screen, and resolves to its row.
  async function savedRowOnScreen() {
    await waitForPane();
    if (!pane) return null;
    if (!(await pane.editor.save())) throw new Error("Your edit was not saved. See the form.");
    return pane.detail().row;
  }

  async function acceptCases(versions, next) {
    const outcome = await call("accept", { versions });
    await showOutcome(outcome, { wanted: outcome.done.length ? next : undefined });
    const left = rows.filter((row) => !row.accepted).length;
    report("Accepted", outcome, `${counted(left, "new case")} left.`);
  }

  const accept = queued(async () => {
    const row = await savedRowOnScreen();
    if (!row || row.accepted) return;
    const later = browser.shown().slice(browser.shown().indexOf(browser.current()) + 1);
    browser.current().before = null;
    await acceptCases(versionsOf([row]), later.find(({ accepted }) => !accepted)?.id);
  });

  async function askToAcceptAll() {
    await savedRowOnScreen();
    const chosen = browser.shown().filter((row) => !row.accepted);
    if (!chosen.length) return;
    await listLeftovers("Before they go into git", () => {
      // Send the versions that were searched for leftover words, so a later edit is not accepted.
      const versions = versionsOf(chosen);
      const present = new Set(rows);
      const count = chosen.filter((row) => present.has(row) && !row.accepted).length;
      return { label: `Accept ${counted(count, "case")}`, run: queued(() => acceptCases(versions)) };
    });
  }

  async function confirmCases(versions) {
    const outcome = await call("confirm", { versions });
    if (Object.keys(versions).length === 1) await readAgain();
    await showOutcome(outcome);
    report("Confirmed", outcome);
  }

  const confirm = queued(async () => {
    const row = await savedRowOnScreen();
    if (row?.can_confirm) await confirmCases(versionsOf([row]));
    else if (row) tell("This case has nothing to confirm.");
  });

  async function askToConfirmAll() {
    await savedRowOnScreen();
    const chosen = browser.shown().filter((row) => row.can_confirm);
    const versions = versionsOf(chosen);
    if (!chosen.length) tell("No listed case has anything to confirm.");
    else
      askToConfirm(
        chosen.length,
        queued(() => confirmCases(versions)),
      );
  }

  async function dropCases(versions) {
    const outcome = await call("drop", { versions });
    await showOutcome(outcome);
    report("Dropped", outcome);
  }

  const drop = queued(async () => {
    await waitForPane();
    await pane?.editor.settled();
    const { row, related } = pane?.detail() ?? { row: browser.current(), related: {} };
    if (row && mayLeave()) askToDrop(row, related, (chosen) => queued(() => dropCases(chosen))());
  });

  async function undoLatest() {
    await pane?.editor.settled();
    if (!undoOffer || !mayLeave()) return;
    const { id, action, case: wanted } = undoOffer;
    try {
      await call("undo", { id });
    } finally {
      await readAllAgain(wanted);
    }
    findLeftovers();
    tell(`Undone: ${action}.`);
  }

  function replaceValue(value) {
    if (!mayLeave()) return;
    askForMissed(value, valueKinds, async (outcome) => {
      await showOutcome(outcome, { isWhole: true });
      tell(`Replaced in ${counted(outcome.done.length, "case")}.`);
      findLeftovers();
    });
  }

  function replaceSelection() {
    replaceValue(String(getSelection()).trim());
  }

  function findLeftovers() {
    const finding = call("leftovers").then((words) => {
      leftovers = words;
      // Redrawing would clear text that is being selected as a missed value.
      if (!String(getSelection())) pane?.drawText();
      return words;
    });
    finding.catch((error) => tell(error.message, "bad"));
    return finding;
  }

  // Opens the dialog of leftover words, after rereading the files so that its list is current.
  async function listLeftovers(title, makeFooter) {
    if (!mayLeave()) return;
    await showLeftovers(title, readAllAgain().then(findLeftovers), {
      onReplace: ({ word }) => replaceValue(word),
      onShow: ({ cases }) => browser.reveal(cases[0]),
      makeFooter,
    });
  }

  function editing(focus) {
    let field;
    const focusing = queued(async () => {
      await waitForPane();
      field = pane?.editor[focus]();
    });
    return () => typeAhead(focusing().then(() => field));
  }

  const shellKeys = ["t", "v", "?"];
  const isShortcut = (key) => shellKeys.includes(key) || keys.some((one) => one.key === key);
  const { guarded, throwIfTyping } = typingGuard(isShortcut);
  // Wraps a shortcut that changes a file unasked, to cancel it if the user is just typing a word.
  const unlessWord = (action) => () => {
    queued(throwIfTyping)();
    action();
  };
  const actions = [
    ["a", "Accept, and go to the next new case", unlessWord(accept)],
    ["A", "Accept all the cases listed", acceptAll],
    ["c", "Confirm the recording and the drafted checks", unlessWord(confirm)],
    ["C", "Confirm all the cases listed", confirmAll],
    ["d", "Drop", drop],
    ["u", "Undo", unlessWord(undo)],
    ["e", "Add a check", editing("focusCheck")],
    ["E", "Edit the checks as YAML", editing("focusYaml")],
    ["g", "Edit the category", editing("focusCategory")],
    ["m", "Replace a missed value, or the selected text", replaceSelection],
    ["w", "List the leftover words", listWords],
  ];
  // Navigation keys wait for a pending save. "/" does not, or the query would run as shortcuts.
  const afterSaving = (run) => queued(() => Promise.resolve(pane?.editor.settled()).then(run));
  const inOrder = (key) => (key.key === "/" ? key : { ...key, run: afterSaving(key.run) });
  const keys = [
    ...browser.keys.map(inOrder),
    ...actions.map(([key, does, run]) => ({ key, does, run: guarded(run) })),
  ];

  const element = el("div", el("p.nothing", "Reading the cases…"));
  addEventListener("beforeunload", (event) => pane?.editor.isDirty() && event.preventDefault());
  call("cases").then(
    (outcome) => {
      fill(element, browser.element);
      // The server would do both at once, and be slower to open a case meanwhile.
      probing = findLeftovers().catch(() => {});
      showOutcome(outcome, { isWhole: true });
    },
    (error) => fill(element, problem(error)),
  );
  return { element, keys };
}
