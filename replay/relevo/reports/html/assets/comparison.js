// One case: the baseline's answer beside a candidate's.
import { answerBody, answerCard, folded, gradeList, marked, prose } from "../../../web/assets/answer.js";
import { nameOf } from "../../../web/assets/browser.js";
import { wordDiff } from "./diff.js";
import { badge, el, fill } from "../../../web/assets/dom.js";

// From the worst news to the best.
export const CHANGES = new Map([
  ["regressed", ["got worse", "bad"]],
  ["unsettled", ["unsettled", "warn"]],
  ["failed", ["both fail", "plain"]],
  ["ungraded", ["ungraded", "warn"]],
  ["missing", ["missing", "warn"]],
  ["skipped", ["skipped", "plain"]],
  ["improved", ["got better", "good"]],
  ["passed", ["both pass", "plain"]],
]);
const PREFERENCES = {
  better: "A blind judge preferred this answer.",
  same: "A blind judge found the two as good as each other.",
  worse: "A blind judge preferred the baseline's answer.",
  ungraded: "The blind judge failed, or its reply was unreadable.",
};

export const changeBadge = (change) => badge(...CHANGES.get(change));

function resultOf(trial) {
  if (!trial.answer) return [trial.status, "warn"];
  if (trial.passed === null) return ["ungraded", "warn"];
  return trial.passed ? ["pass", "good"] : ["fail", "bad"];
}

// The ranges that differ, by side and then by field. `tooFar` where some were not worked out.
function differences(trials) {
  const found = { sides: [{}, {}], tooFar: false };
  for (const field of ["text", "calls"]) {
    const [before, after] = trials.map((trial) => trial?.answer?.[field]);
    if (!before || !after) continue;
    const ranges = wordDiff(before, after);
    if (!ranges) found.tooFar = true;
    else ranges.forEach((own, column) => (found.sides[column][field] = own));
  }
  return found;
}

export function comparison(item, { sides, grades, withDiff }) {
  const repeats = sides.map(({ index }) => item.sides[index]);
  // Of several repeats, start with a pair that shows the change.
  const telling = item.change === "improved" ? [false, true] : [true, false];
  const chosen = repeats.map(
    (trials, column) => trials.find(({ passed }) => passed === telling[column]) ?? trials[0],
  );
  const answers = el("div.stack");

  function repeatButtons(column) {
    const choose = (trial, place) => () => {
      chosen[column] = trial;
      draw();
      answers.querySelectorAll(".answer")[column].querySelectorAll("button")[place].focus();
    };
    const buttons = repeats[column].map((trial, place) => {
      const [word, tone] = resultOf(trial);
      const attributes = {
        type: "button",
        "aria-label": `Repeat ${place + 1}: ${word}`,
        "aria-current": trial === chosen[column] && "true",
        onclick: choose(trial, place),
      };
      return el(`button.repeat.${tone}`, attributes, place + 1);
    });
    return buttons.length > 1 && el("div.badges", el("span.aside", "Repeat"), buttons);
  }

  function card(column, ranges) {
    const { key, name, index } = sides[column];
    const trial = chosen[column] ?? { status: "missing", grades: [] };
    const wrap = (part) => el(column ? "ins" : "del", part);
    const mark = (text, field) => marked(text, ranges?.[field] ?? [], wrap);
    return answerCard(
      [
        el("h4.model", el(`span.key.side-${index % 6}`, key), el("span", name)),
        badge(...resultOf(trial)),
      ],
      trial.answer ? answerBody(trial.answer, mark) : el("p.muted", trial.note || "No answer."),
      el(
        "div.verdicts",
        gradeList(trial.grades.map((place) => grades[place])),
        trial.preference && el("p.reason", PREFERENCES[trial.preference]),
        trial.changes?.map((change) => el("p.reason", `Changed for this model: ${change}`)),
        el("footer.caption", el("span.aside", trial.facts), repeatButtons(column)),
      ),
    );
  }

  function draw() {
    const diff = withDiff ? differences(chosen) : null;
    fill(
      answers,
      el(
        "div.answers",
        [0, 1].map((column) => card(column, diff?.sides[column])),
      ),
      diff?.tooFar && el("p.aside", "These answers differ too much for a word diff."),
    );
  }

  draw();
  const tags = [item.category, item.site, item.origin, ...(item.signals ?? [])].filter(Boolean);
  return [
    el(
      "div.case-head",
      el("h3", { title: item.id }, nameOf(item.id)),
      changeBadge(item.change),
      el("span.aside", tags.join(" · ")),
    ),
    item.question && el("div.quote", el("span.label", "The user asked"), prose(item.question)),
    answers,
    item.recorded &&
      folded("What production answered", () => el("div.quote", answerBody(item.recorded))),
  ];
}
