// Reads the cases that `cases.py` embedded in the page, and turns them into the list's items.
// Conversations can run to tens of megabytes, so they are decompressed only when they are needed.
import { pageData } from "../../../web/assets/dom.js";
import { lazyList, plainList } from "../../../web/assets/lazy.js";

const run = pageData();
const storedCases = plainList(run.cases);
const storedGrades = plainList(run.grades);
const storedTexts = lazyList(run.texts);
const storedMessages = lazyList(run.messages);
const readMessages = [];

export const sides = run.sides.map((side, index) => ({ ...side, index }));
export const candidates = sides.filter(({ index }) => run.outcomes[index]?.length);

// In a recommendation, the baseline is each call site's own model.
export const baselineOf = ({ site }) => ({
  ...sides[0],
  name: run.site_models.find(([name]) => name === site)?.[1] ?? sides[0].name,
});

// Messages often repeat lines, so each line is stored once and a message holds their indexes.
class Message {
  constructor([kind, indexes, tool, write, error]) {
    this.kind = kind;
    this.lines = indexes.map(storedTexts.at);
    this.tool = tool;
    this.write = write;
    this.error = error;
  }

  get text() {
    return this.lines.join("\n");
  }
}

const messageAt = (index) => (readMessages[index] ??= new Message(storedMessages.at(index)));

const routeOf = (steps = []) =>
  steps.map(([index, source]) => ({
    index,
    source,
    get message() {
      return messageAt(index);
    },
  }));

// Replaces a trial's indexes with what they stand for. Copying each would slow a large report.
for (const trial of storedCases.flatMap(({ sides }) => sides.flat())) {
  trial.status ??= "answered";
  trial.grades = trial.grades.map((index) => storedGrades[index]);
  trial.route &&= routeOf(trial.route);
}

export const isPacked = storedTexts.isPacked || storedMessages.isPacked;
export const unpackAll = () => Promise.all([storedTexts.loadAll(), storedMessages.loadAll()]);

async function unpackCase({ messages, route = [], sides }) {
  const steps = [...routeOf(route), ...sides.flat().flatMap((trial) => trial.route ?? [])];
  const indexes = [...messages, ...steps.map(({ index }) => index)];
  await storedMessages.load(indexes);
  await storedTexts.load(indexes.map(storedMessages.at).flatMap(([, lines]) => lines));
}

// One case, as one candidate answered it. Await its `unpack()` before reading its messages.
class ComparedCase {
  #stored;
  #texts;

  constructor(side, [place, change, causes]) {
    const stored = (this.#stored = storedCases[place]);
    this.id = stored.id;
    this.question = stored.question;
    this.origin = stored.origin;
    this.category = stored.category;
    this.site = stored.site;
    this.signals = stored.signals;
    this.recorded = stored.recorded;
    this.is_turn = stored.is_turn;
    this.change = change;
    this.causes = causes;
    this.route = routeOf(stored.route);
    this.baseline = stored.sides[0];
    this.candidate = stored.sides[side];
  }

  get messages() {
    return this.#stored.messages.map(messageAt);
  }

  // All the text that a search looks through.
  get texts() {
    return (this.#texts ??= textsOfCase(this));
  }

  unpack() {
    return unpackCase(this.#stored);
  }
}

// Returns the cases that one candidate was asked, the worst first.
export const casesOf = (side) =>
  (run.outcomes[side] ?? []).map((outcome) => new ComparedCase(side, outcome));

function textsOfCase(item) {
  const { id, category, site, origin, signals, causes, recorded } = item;
  const texts = [id, category, site, origin, signals?.join(" "), causes.join(" "), recorded?.text];
  // A search remembers its result for a list of lines, which pays only if there are several.
  const addMessage = ({ tool, lines }) => texts.push(tool, lines.length > 1 ? lines : lines[0]);
  item.messages.forEach(addMessage);
  for (const trial of item.baseline.concat(item.candidate)) {
    texts.push(trial.answer?.text, trial.answer?.calls, trial.note, trial.judgement?.reason);
    texts.push(trial.format_change);
    for (const { reason, statement } of trial.grades) texts.push(reason, statement);
    for (const { message } of trial.route ?? []) addMessage(message);
  }
  return texts.filter(Boolean);
}
