// The cases that `cases.py` put in the page, as the items of the list.
// Conversations can run to tens of megabytes, so a message is read only when it is needed.
import { lazyList, pageData } from "../../../web/assets/dom.js";

const run = pageData();
const textAt = lazyList(run.texts);
const packedMessageAt = lazyList(run.messages);
const readMessages = [];
const SHORT_QUESTION = 60;

export const sides = run.sides.map((side, index) => ({ ...side, index }));
export const candidates = sides.filter(({ index }) => run.outcomes[index]?.length);

// In a recommendation, the baseline is each call site's own model.
export const baselineOf = ({ site }) => ({
  ...sides[0],
  name: run.site_models.find(([name]) => name === site)?.[1] ?? sides[0].name,
});

// A message has `lines`, which it shares with other messages, and `text`, which joins them.
class Message {
  constructor([kind, indexes, tool, write, error]) {
    Object.assign(this, { kind, lines: indexes.map(textAt), tool, write, error });
  }

  get text() {
    return this.lines.join("\n");
  }
}

const messageAt = (index) => (readMessages[index] ??= new Message(packedMessageAt(index)));

const routeOf = (steps = []) =>
  steps.map(([index, source]) => ({
    source,
    get message() {
      return messageAt(index);
    },
  }));

const trialOf = (trial) => ({
  status: "answered",
  ...trial,
  grades: trial.grades.map((index) => run.grades[index]),
  route: trial.answer && routeOf(trial.route),
});

// A last message such as "Yes please" tells no case from another, so the first one leads it.
function titleOf(own) {
  const said = own.filter(({ kind }) => kind === "user");
  const [first, last] = [said[0], said.at(-1)].map((one) => one?.text.slice(0, 200).trim() ?? "");
  return said.length > 1 && last.length < SHORT_QUESTION ? `${first} … ${last}` : last;
}

// The cases that one candidate was asked, the worst first.
export function casesOf(side) {
  return (run.outcomes[side] ?? []).map(([place, change, causes]) => {
    const stored = run.cases[place];
    return {
      ...stored,
      change,
      causes,
      get messages() {
        return stored.messages.map(messageAt);
      },
      get question() {
        return titleOf(this.messages);
      },
      route: routeOf(stored.route),
      baseline: stored.sides[0].map(trialOf),
      candidate: stored.sides[side].map(trialOf),
    };
  });
}

// All that a search looks through.
export function textsOfCase(item) {
  const { id, category, site, origin, signals = [], causes, recorded } = item;
  const texts = [id, category, site, origin, ...signals, ...causes, recorded?.text];
  const addMessage = ({ tool, lines }) => texts.push(tool, lines);
  item.messages.forEach(addMessage);
  for (const trial of [...item.baseline, ...item.candidate]) {
    texts.push(trial.answer?.text, trial.answer?.calls, trial.note, trial.judgement?.reason);
    for (const { reason, statement } of trial.grades) texts.push(reason, statement);
    trial.route?.forEach(({ message }) => addMessage(message));
  }
  return texts;
}
