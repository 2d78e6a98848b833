// The view in which a person labels answers, without seeing their model or the judge's grade.
import { answerBody, answerCard, folded, prose } from "../../web/assets/answer.js";
import { button, counted, el, fill } from "../../web/assets/dom.js";
import { call, inTurn, problem } from "./api.js";
import { findingCards } from "./findings.js";

export function labellingView(perSitting) {
  const element = el("div.sheet");
  const queued = inTurn();
  let goal = perSitting;
  let done = 0;
  let drawn;
  // One step for each question about each answer: { answer, question, chosen }.
  let steps = [];
  let place = 0;
  let previous;
  let transcript;

  async function advance() {
    steps = [];
    try {
      drawn = done < goal ? await call("draw") : null;
      if (drawn) showCase();
      else await showFindings(done >= goal);
    } catch (error) {
      fill(element, el("div.card", problem(error)));
    }
    scrollTo(0, 0);
  }

  function goOnFor(answers) {
    goal = done + answers;
    return advance();
  }

  // A comparison is one question about both answers, and makes one label.
  const graded = () => (drawn.comparison ? [drawn.answers] : drawn.answers);

  function showCase() {
    steps = graded().flatMap((_, answer) =>
      drawn.questions.map((question) => ({ answer, question, node: el("div.step") })),
    );
    const total = Math.max(goal, done + graded().length);
    const cards = drawn.answers.map((answer, index) =>
      answerCard(
        el("h4", `Answer ${index + 1}`),
        answerBody(answer),
        !drawn.comparison &&
          el(
            "div.steps",
            steps.filter((step) => step.answer === index).map(({ node }) => node),
          ),
      ),
    );
    const wasOpen = transcript?.open;
    transcript = folded("The whole conversation", () => el("div.quote", prose(drawn.transcript)));
    transcript.open = wasOpen;
    fill(
      element,
      el(
        "div.case-head",
        el("h2", "Label these answers"),
        el("progress", { max: total, value: done, "aria-label": "Answers labelled" }),
        el("span.muted", `${done} of ${total}`),
        el(
          "div.actions",
          previous && button("Back", "k", back),
          button("Stop and see the findings", "f", stop),
        ),
      ),
      el(
        "div.card.stack",
        el("div.quote", el("span.label", "The user asked"), prose(drawn.question)),
        transcript,
        el("div.answers", cards),
        drawn.comparison && steps[0].node,
      ),
      el("p.muted", "The answers are in random order. The judge's grades are shown at the end."),
    );
    goTo(0);
  }

  function drawStep(step, index) {
    const { text, references, choices } = step.question;
    const choice = ({ key, text: meaning }) =>
      el(
        "button",
        {
          type: "button",
          "aria-pressed": String(step.chosen === key),
          onclick: queued(() => steps[index] === step && choose(index, key)),
        },
        el("kbd", key),
        meaning,
      );
    step.node.classList.toggle("current", index === place);
    fill(
      step.node,
      el("b", text),
      references.map((reference) =>
        el("div.quote", el("span.label", "The reference"), prose(reference)),
      ),
      el(choices.length > 3 ? "div.choices.scale" : "div.choices", choices.map(choice)),
    );
  }

  function goTo(index) {
    place = index;
    steps.forEach(drawStep);
    if (index > 0) steps[index].node.scrollIntoView({ block: "nearest" });
  }

  async function choose(index, key) {
    if (!steps[index]?.question.choices.some((choice) => choice.key === key)) return;
    steps[index].chosen = key;
    const open = steps.findIndex(({ chosen }) => !chosen);
    goTo(open < 0 ? index : open);
    if (open >= 0) return;
    const choices = graded().map((_, answer) =>
      Object.fromEntries(
        steps.filter((step) => step.answer === answer).map((s) => [s.question.name, s.chosen]),
      ),
    );
    await call("label", { case: drawn.case, choices });
    done += choices.length;
    previous = drawn;
    await advance();
  }

  async function showFindings(moreLeft) {
    // Once the judge's grades have been seen, a label can no longer be given blind.
    previous = null;
    const findings = await call("findings");
    const summary = moreLeft
      ? `You labelled ${counted(done, "answer")}.`
      : "Every answer that can be drawn from this run has a label.";
    fill(
      element,
      el(
        "div.case-head",
        el("h2", "How the judge compares with you"),
        el("span.muted", summary),
        el("div.actions", moreLeft && button("Label more", "m", more, "primary")),
      ),
      findingCards(findings),
    );
  }

  const back = queued(() => {
    if (steps.length && place > 0) goTo(place - 1);
    else if (previous) {
      [drawn, previous] = [previous, null];
      done -= graded().length;
      showCase();
    }
  });
  const stop = queued(() => goOnFor(0));
  const more = queued(() => !steps.length && goOnFor(perSitting || 10));
  const answering = (key, does) => ({ key, does, run: queued(() => choose(place, key)) });
  const keys = [
    answering("y", "Yes"),
    answering("n", "No"),
    answering("s", "The same, in a comparison"),
    ...["1", "2", "3", "4", "5"].map((key) =>
      answering(key, key === "1" && "To 5: a score, or the better answer"),
    ),
    { key: "k", does: "Back one question, or to the case before", run: back },
    { key: "c", does: "The whole conversation", run: () => transcript?.toggleAttribute("open") },
    { key: "f", does: "Stop and see the findings", run: stop },
    { key: "m", does: "Label more", run: more },
  ];
  queued(advance)();
  return { element, keys };
}
