// The list of cases of a report or a recommendation. The URL's fragment records what it shows.
import { marked } from "../../../web/assets/answer.js";
import { caseBrowser, caseRow, suiteOf } from "../../../web/assets/browser.js";
import { baselineOf, candidates, casesOf, isPacked, sides, unpackAll } from "./cases.js";
import { CHANGES, OTHER_FORMAT, changeBadge, comparison } from "./comparison.js";
import { el, fill } from "../../../web/assets/dom.js";
import { searchFor } from "../../../web/assets/search.js";
import { startShell } from "../../../web/assets/shell.js";

// This must match the name in the table of categories, because that table's links filter by it.
const NO_CATEGORY = "(no category)";

const isFlaky = (trials) =>
  trials.some(({ passed }) => passed) && trials.some(({ passed }) => passed === false);

function failedChecks({ candidate }) {
  const failed = candidate.flatMap(({ grades }) => grades).filter(({ passed }) => passed === false);
  return failed.map(({ role, name }) => `${role === "agreement" ? "differs by" : "fails"} ${name}`);
}

const FACETS = [
  {
    name: "result",
    all: "All results",
    order: [...CHANGES.values()].map(([name]) => name).concat(OTHER_FORMAT),
    values: ({ change, baseline, candidate }) => [
      CHANGES.get(change)[0],
      (isFlaky(baseline) || isFlaky(candidate)) && "flaky",
      candidate.some(({ format_change }) => format_change) && OTHER_FORMAT,
    ],
  },
  { name: "cause", all: "All causes", values: ({ causes }) => causes },
  { name: "suite", all: "All suites", values: ({ id }) => [suiteOf(id)] },
  { name: "category", all: "All categories", values: ({ category }) => [category || NO_CATEGORY] },
  { name: "site", all: "All call sites", values: ({ site }) => [site] },
  { name: "check", all: "All checks", values: failedChecks },
];

let candidate = 0;
let drawnQuery = "";

function drawCase(item) {
  drawnQuery = browser.view().search ?? "";
  const { ranges } = searchFor(drawnQuery);
  const search = {
    mark: (text) => marked(text, ranges(text), (part) => el("mark", part)),
    isIn: (part) => part.some(({ tool = "", text }) => ranges(`${tool} ${text}`).length > 0),
  };
  const compared = [baselineOf(item), sides[candidate]];
  const build = () => comparison(item, { sides: compared, withDiff: diffBox.checked, search });
  return isPacked ? item.unpack().then(() => build) : build();
}

const diffBox = el("input", { type: "checkbox", checked: true, onchange: () => browser.redraw() });
const candidateMenu = el(
  "select",
  {
    "aria-label": "Candidate",
    hidden: candidates.length < 2,
    onchange: () => chooseCandidate(Number(candidateMenu.value)),
  },
  candidates.map(({ key, name, index }) => el("option", { value: index }, `${key}: ${name}`)),
);
const browser = caseBrowser({
  row: (item) => caseRow(item, changeBadge(item.change)),
  detail: drawCase,
  texts: (item) => item.texts,
  loadTexts: isPacked && unpackAll,
  facets: FACETS,
  tools: [candidateMenu, el("label", diffBox, "Word diff")],
  empty: "This run has no cases.",
  onChange() {
    writeAddress();
    if ((browser.view().search ?? "") !== drawnQuery) browser.redraw();
  },
});

function loadCandidate(index) {
  if (index === candidate) return;
  candidateMenu.value = candidate = index;
  browser.setItems(casesOf(index));
}

function chooseCandidate(index) {
  loadCandidate(index);
  writeAddress();
}

function nextCandidate() {
  const place = candidates.findIndex(({ index }) => index === candidate);
  chooseCandidate(candidates[(place + 1) % candidates.length].index);
}

// The URL records what is on screen, so that a reader can share the view along with the file.
function writeAddress() {
  const view = new URLSearchParams({ ...browser.view(), side: candidate });
  history.replaceState(history.state, "", `#${view}`);
}

function followAddress() {
  const { side, ...view } = Object.fromEntries(new URLSearchParams(location.hash.slice(1)));
  if (!side && !view.case) return;
  const found = side ? candidates.find(({ index }) => String(index) === side) : candidates[0];
  if (found) {
    loadCandidate(found.index);
    browser.show(view);
  } else {
    browser.showMessage("The link is to a model that is not in this report.");
  }
  browser.element.scrollIntoView();
}

function unfoldRows({ target }) {
  if (target.matches(".unfold")) target.closest(".folds").classList.remove("folds");
}

fill(document.getElementById("cases"), browser.element);
if (candidates.length) loadCandidate(candidates[0].index);
else browser.setItems([]);
followAddress();
// Gather the texts while the reader looks at the summary, so that the first search need not.
if (!isPacked) globalThis.requestIdleCallback?.(() => browser.shown().map((item) => item.texts));
addEventListener("hashchange", followAddress);
document.addEventListener("click", unfoldRows);
startShell(() => [
  ...browser.keys,
  { key: "w", does: "Word diff on or off", run: () => diffBox.click() },
  ...(candidates.length > 1 ? [{ key: "c", does: "Next candidate", run: nextCandidate }] : []),
]);
