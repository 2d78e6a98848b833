// The report's list of cases.
import { caseBrowser, caseRow, suiteOf } from "../../../web/assets/browser.js";
import { CHANGES, changeBadge, comparison } from "./comparison.js";
import { el, fill, pageData } from "../../../web/assets/dom.js";
import { startShell } from "../../../web/assets/shell.js";

const run = pageData();
const grades = run.grades.map(([name, role, passed, score, reason]) => ({
  name,
  role,
  passed,
  score,
  reason,
}));
const sides = run.sides.map((side, index) => ({ ...side, index }));
let candidate = 1;

const gradesOf = (trials) => trials.flatMap((trial) => trial.grades.map((place) => grades[place]));

const isFlaky = (trials) =>
  trials.some(({ passed }) => passed) && trials.some(({ passed }) => passed === false);

const FACETS = [
  {
    all: "All results",
    order: [...[...CHANGES.values()].map(([name]) => name), "flaky"],
    values: (item) => [
      CHANGES.get(item.change)[0],
      (isFlaky(item.sides[0]) || isFlaky(item.sides[candidate])) && "flaky",
    ],
  },
  { name: "suite", all: "All suites", values: (item) => [suiteOf(item.id)] },
  { name: "category", all: "All categories", values: (item) => [item.category] },
  { name: "site", all: "All call sites", values: (item) => [item.site] },
  {
    all: "All checks",
    values(item) {
      const failed = gradesOf(item.sides[candidate]).filter(({ passed }) => passed === false);
      const named = ({ role, name }) => `${role === "agreement" ? "differs by" : "fails"} ${name}`;
      return [...new Set(failed.map(named))];
    },
  },
];

function textsOfCase(item) {
  const { id, category, site, origin, signals = [], question } = item;
  const texts = [id, category, site, origin, ...signals, question];
  for (const trial of [...item.sides[0], ...item.sides[candidate]]) {
    texts.push(trial.answer?.text, trial.answer?.calls, trial.note);
    for (const place of trial.grades) texts.push(grades[place].reason);
  }
  return texts;
}

const diffBox = el("input", { type: "checkbox", checked: true, onchange: () => browser.redraw() });
const candidateMenu = el(
  "select",
  {
    "aria-label": "Candidate",
    hidden: sides.length < 3,
    onchange: () => showCandidate(Number(candidateMenu.value)),
  },
  sides.slice(1).map(({ key, name, index }) => el("option", { value: index }, `${key}: ${name}`)),
);
const browser = caseBrowser({
  row: (item) => caseRow(item, changeBadge(item.change)),
  detail: (item) =>
    comparison(item, { sides: [sides[0], sides[candidate]], grades, withDiff: diffBox.checked }),
  texts: textsOfCase,
  facets: FACETS,
  tools: [candidateMenu, el("label", diffBox, "Word diff")],
  empty: "This run has no cases.",
  onSelect: ({ id }) =>
    history.replaceState(null, "", `#${new URLSearchParams({ case: id, side: candidate })}`),
});

function showCandidate(index) {
  candidateMenu.value = candidate = index;
  const items = run.outcomes[index - 1].map(([place, change]) => ({ ...run.cases[place], change }));
  browser.setItems(items);
}

// The address names the chosen case, so that it can be passed on with the file.
function followAddress() {
  const wanted = new URLSearchParams(location.hash.slice(1));
  if (!wanted.has("case")) return;
  const side = Number(wanted.get("side"));
  if (side && sides[side] && side !== candidate) showCandidate(side);
  browser.reveal(wanted.get("case"));
  browser.element.scrollIntoView();
}

function onSummaryClick({ target }) {
  if (target.matches("[data-facet]")) {
    showCandidate(Number(target.dataset.side));
    browser.only(target.dataset.facet, target.dataset.value);
  } else if (target.matches(".unfold")) {
    for (const row of target.closest("tbody").rows) row.hidden = row.contains(target);
  }
}

fill(document.getElementById("cases"), browser.element);
showCandidate(1);
followAddress();
addEventListener("hashchange", followAddress);
document.addEventListener("click", onSummaryClick);
startShell(() => [
  ...browser.keys,
  { key: "w", does: "Word diff on or off", run: () => diffBox.click() },
  ...(sides.length > 2
    ? [
        {
          key: "c",
          does: "Next candidate",
          run: () => showCandidate((candidate % (sides.length - 1)) + 1),
        },
      ]
    : []),
]);
