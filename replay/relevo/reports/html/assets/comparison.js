// One case: its conversation, and the baseline's answer beside a candidate's.
import { answerBody, answerCard, folded, gradeList, marked } from "../../../web/assets/answer.js";
import { nameOf } from "../../../web/assets/browser.js";
import { conversationView, routeView } from "./conversation.js";
import { wordDiff } from "./diff.js";
import { badge, el, fill, joined } from "../../../web/assets/dom.js";

// The kinds of change are listed from worst to best.
export const CHANGES = new Map([
  ["regressed", ["got worse", "bad"]],
  ["unsettled", ["unsettled", "warn"]],
  ["flaky", ["flaky", "warn"]],
  ["failed", ["both fail", "plain"]],
  ["ungraded", ["ungraded", "warn"]],
  ["missing", ["missing", "warn"]],
  ["skipped", ["skipped", "plain"]],
  ["improved", ["got better", "good"]],
  ["passed", ["both pass", "plain"]],
]);
export const OTHER_FORMAT = "in another format";
// Maps the blind judge's preference to whether the candidate's answer passed, and a description.
const JUDGE_VIEWS = {
  better: [true, "better than the baseline's answer"],
  same: [true, "as good as the baseline's answer"],
  worse: [false, "worse than the baseline's answer"],
  ungraded: [null, "it failed, or its reply was unreadable"],
};

export const changeBadge = (change) => badge(...CHANGES.get(change));

function resultOf(trial) {
  if (trial.passed === false) return ["fail", "bad"];
  if (!trial.answer) return [trial.status, "warn"];
  return trial.passed ? ["pass", "good"] : ["ungraded", "warn"];
}

// Turns the judge's preference into a grade, so that it is listed with the checks' grades.
function judgeGrade({ preference, judgement }) {
  const [passed, statement] = JUDGE_VIEWS[preference];
  return { name: "Blind judge", passed, statement, ...judgement };
}

// A baseline answer counts as failed if the judge found the candidate's answer better.
function baselineTrials(baseline, candidate) {
  return baseline.map((trial, repeat) => {
    const { preference, judgement } = candidate[repeat] ?? {};
    if (preference !== "better") return { ...trial, passed: trial.passed ?? judged(preference) };
    const lost = { name: "Blind judge", passed: false, statement: "worse than the candidate's answer" };
    return { ...trial, passed: false, grades: [{ ...lost, ...judgement }, ...trial.grades] };
  });
}

const judged = (preference) => (preference && preference !== "ungraded" ? true : null);

// Returns the character ranges in which two answers differ, by side and then by field.
// `tooFar` is true if some texts differ
// too much for a diff.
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

// Chooses the repeat to show first for each model: one that shows the change, if there is one.
function firstPairToShow(change, repeats) {
  const wanted = { regressed: [true, false], improved: [false, true] }[change] ?? [false, false];
  return repeats.map(
    (trials, column) => trials.find(({ passed }) => passed === wanted[column]) ?? trials[0],
  );
}

export function comparison(item, { sides, withDiff, search }) {
  const repeats = [baselineTrials(item.baseline, item.candidate), item.candidate];
  const chosen = firstPairToShow(item.change, repeats);
  const answers = el("div.stack");
  const callsLabel = item.is_turn ? "Writes" : "Tool calls";

  function repeatButtons(column) {
    const choose = (trial, place) => () => {
      chosen[column] = trial;
      draw();
      answers.querySelectorAll(".answer")[column].querySelectorAll(".repeat")[place].focus();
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

  function resultBadge(column, trial) {
    const all = repeats[column];
    const passes = all.filter(({ passed }) => passed).length;
    const graded = all.some(({ passed }) => passed !== null);
    if (all.length < 2 || !graded) return badge(...resultOf(trial));
    const tone = passes === all.length ? "good" : passes ? "warn" : "bad";
    return badge(`${passes} of ${all.length} pass`, tone);
  }

  function card(column, ranges) {
    const { key, name, index } = sides[column];
    const trial = chosen[column] ?? { status: "missing", grades: [] };
    const other = chosen[1 - column];
    const otherRoute = other?.answer && (other.route ?? []);
    const wrap = (part) => el(column ? "ins" : "del", part);
    const mark = (text, field) =>
      ranges?.[field] ? marked(text, ranges[field], wrap) : search.mark(text);
    return answerCard(
      [
        el("h4.model", el(`span.key.side-${index % 6}`, key), el("span", name)),
        resultBadge(column, trial),
      ],
      item.is_turn && routeView((trial.answer && trial.route) || [], search, otherRoute),
      trial.answer
        ? answerBody(trial.answer, mark, callsLabel)
        : el("p.muted", trial.note || "No answer."),
      el(
        "div.verdicts",
        gradeList([...(trial.preference ? [judgeGrade(trial)] : []), ...trial.grades]),
        trial.format_change &&
          el("p.reason", badge(OTHER_FORMAT, "warn"), " ", search.mark(trial.format_change)),
        trial.answer && trial.note && el("p.reason", trial.note),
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
        `div.answers${item.is_turn ? ".with-routes" : ""}`,
        [0, 1].map((column) => card(column, diff?.sides[column])),
      ),
      diff?.tooFar && el("p.aside", "These answers differ too much for a word diff."),
    );
  }

  const production = () =>
    el(
      "div.quote",
      item.is_turn && routeView(item.route, search),
      item.recorded && answerBody(item.recorded, search.mark, callsLabel),
    );

  draw();
  return [
    el(
      "div.case-head",
      el("h3", { title: item.id }, nameOf(item.id)),
      changeBadge(item.change),
      el("span.aside", joined([item.category, item.site, item.origin, ...(item.signals ?? [])])),
    ),
    item.causes.length > 0 && el("p.case-causes", joined(item.causes)),
    item.messages.length > 0 && conversationView(item.messages, search),
    answers,
    item.recorded && folded("What production answered", production),
    !item.recorded && item.route.length > 0 && folded("The calls that the case expects", production),
  ];
}
