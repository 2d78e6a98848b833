// A judge's agreement with the labels, and the answers on which the two differ.
import { answerBody, prose } from "../../web/assets/answer.js";
import { badge, counted, el } from "../../web/assets/dom.js";

const verdictBadge = (who, passed) =>
  badge(`${who} ${passed ? "passed" : "failed"} it`, passed ? "good" : "bad");

const disagreement = ({ about, answer }) =>
  el(
    "li.stack",
    el(
      "div.case-head",
      el("b", about.case),
      el("span.muted", about.model),
      el(
        "div.actions",
        verdictBadge("You", about.person),
        verdictBadge("The judge", !about.person),
      ),
    ),
    el(
      "div.columns",
      el("div.turns", el("div.quote", prose(about.question)), answerBody(answer)),
      el(
        "div.turns",
        el("div", el("span.label", "The judge's reason"), prose(about.judge_reason)),
        about.references.map((text) => el("div", el("span.label", "Held against"), prose(text))),
      ),
    ),
  );

export function findingCards(findings) {
  if (!findings.length) return el("div.card", el("p.nothing", "No answer has a label yet."));
  return findings.map(({ check, figures, disagreements }) =>
    el(
      "section.card.stack",
      el("h2", check),
      el(
        "dl.figures",
        figures.map(([name, value]) => el("div", el("dt", name), el("dd", value))),
      ),
      el("h3", disagreements.length ? counted(disagreements.length, "disagreement") : null),
      el("ul.disagreements", disagreements.map(disagreement)),
    ),
  );
}
