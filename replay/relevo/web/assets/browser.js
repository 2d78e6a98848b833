// A searchable list of cases, beside the details of the chosen one. A phone shows one at a time.
import { button, counted, el, fill, joined } from "./dom.js";
import { rowList } from "./rows.js";
import { searchFor } from "./search.js";

const SCROLL_PX = 240;
// The width at which browser.css shows either the list or a case.
const isPhone = () => matchMedia("(max-width: 48rem)").matches;

export const suiteOf = (id) => id.slice(0, id.indexOf("/"));
export const nameOf = (id) => id.slice(id.indexOf("/") + 1);

export const caseRow = ({ id, question, category }, status) => [
  el("div.row-text", { dir: "auto" }, question.slice(0, 200).trim() || nameOf(id)),
  el("div.row-foot", el("span", joined([category, nameOf(id)])), status),
];

// Builds the list and its detail pane. Items have an `id`, and the options `row`, `detail` and
// `texts` (the strings to search) take an item. `detail` returns nodes, or a promise of a function
// that builds them, which is called only if the case is still selected. Each facet is a filter
// menu: { name, all: its label when unset, values(item), order }. `mayLeave()` can veto a change of
// case. `onChange()` reports a change to `view()`. The first search awaits `loadTexts()`, if given.
export function caseBrowser(options) {
  const { row, detail, texts, loadTexts, facets, tools, empty, onChange, mayLeave } = options;
  let isSearchable = !loadTexts;
  let loadingTexts;
  let items = [];
  let shown = [];
  let applied = [];
  let current;
  let message;
  let turn = 0;
  let drawn = Promise.resolve();

  const search = el("input", {
    type: "search",
    placeholder: "Search",
    maxlength: 500,
    "aria-label": "Search the cases",
    oninput: refilter,
    onkeydown: (event) => event.key === "Enter" && list.element.focus(),
  });
  const menus = facets.map(({ all }) => el("select", { "aria-label": all, onchange: refilter }));
  const controls = [search, ...menus];
  const count = el("span.count", { role: "status" });
  const list = rowList({ label: "Cases", row, onMove: move, onChoose: open });
  const pane = el("div.pane");
  const phoneBar = el(
    "div.phone-bar",
    button("‹ All cases", null, backToList),
    button("Previous", null, () => move(-1)),
    button("Next", null, () => move(1)),
  );
  const side = el(
    "div.detail",
    { tabindex: 0, role: "region", "aria-label": "Case" },
    phoneBar,
    pane,
  );
  const element = el(
    "div.browser",
    el("div.toolbar", search, menus, tools, count),
    el("div.split", list.element, side),
  );

  const isReading = () => element.classList.contains("reading");

  // Fills the menus, and sets them to `wanted`. A wanted value is listed even if no item has it.
  function fillMenus(wanted = menus.map(({ value }) => value)) {
    facets.forEach(({ all, values, order }, index) => {
      const menu = menus[index];
      const kept = wanted[index];
      const counts = new Map(kept ? [[kept, 0]] : []);
      for (const item of items) {
        values(item).forEach((value, at, own) => {
          if (value && own.indexOf(value) === at) counts.set(value, (counts.get(value) ?? 0) + 1);
        });
      }
      const names = order?.filter((name) => counts.has(name)) ?? [...counts.keys()].sort();
      const option = (name) => el("option", { value: name }, `${name} (${counts.get(name)})`);
      fill(menu, el("option", { value: "" }, all), names.map(option));
      menu.value = kept;
      menu.hidden = !kept && [...counts.values()].every((total) => total === items.length);
    });
  }

  // Applies the filters, and selects the case with the id `wanted`, or else the index `fallback`.
  function filter(wanted = current?.id, fallback = 0) {
    applied = controls.map(({ value }) => value);
    shown = items;
    menus.forEach(({ value }, index) => {
      if (value) shown = shown.filter((item) => facets[index].values(item).includes(value));
    });
    if (search.value && isSearchable) {
      const { matches } = searchFor(search.value);
      shown = shown.filter((item) => matches(texts(item)));
    }
    const total = counted(items.length, "case");
    const some = shown.length.toLocaleString("en");
    count.textContent = shown.length < items.length ? `${some} of ${total}` : total;
    if (search.value && !isSearchable) searchOnceLoaded();
    const index = shown.findIndex(({ id }) => id === wanted);
    select(index < 0 ? Math.min(fallback, shown.length - 1) : index);
  }

  function searchOnceLoaded() {
    count.textContent = "Searching…";
    loadingTexts ??= loadTexts().then(() => {
      isSearchable = true;
      refilter();
    });
  }

  function refilter() {
    if (mayLeave?.() === false) {
      controls.forEach((control, index) => (control.value = applied[index]));
      return;
    }
    filter();
    onChange?.();
  }

  // Selects the case at `index`. With `isSameList`, the list's rows are not drawn again.
  function select(index, isSameList = false) {
    const before = current;
    current = shown[index];
    message = null;
    if (isSameList) list.choose(index);
    else list.show(shown, index);
    element.classList.toggle("none", !shown.length);
    if (current && current === before) return;
    if (current?.id !== before?.id) side.scrollTop = 0;
    redraw();
  }

  function redraw() {
    const mine = ++turn;
    const nothing = message ?? (items.length ? "No case matches." : empty);
    const content = current ? detail(current) : el("p.nothing", nothing);
    if (content instanceof Promise)
      drawn = content.then((build) => mine === turn && fill(pane, build()));
    else fill(pane, content);
  }

  function choose(index) {
    if (shown[index] !== current && mayLeave?.() === false) return;
    select(index, true);
    onChange?.();
  }

  function move(step) {
    const index = shown.indexOf(current) + step;
    if (shown.length) choose(Math.max(0, Math.min(shown.length - 1, index)));
  }

  // On a phone a case is a page of its own in the history, so that Back returns to the list.
  function open(index) {
    if (isPhone() && !isReading()) {
      onChange?.();
      history.pushState({ readingCase: true }, "");
    }
    element.classList.add("reading");
    choose(index);
    if (isPhone()) element.scrollIntoView();
  }

  function setReading(reading) {
    element.classList.toggle("reading", reading);
    list.show(shown, shown.indexOf(current));
  }

  function backToList() {
    if (history.state?.readingCase) return history.back();
    setReading(false);
    onChange?.();
  }

  addEventListener("popstate", ({ state }) => setReading(Boolean(state?.readingCase)));

  // Replaces the items, and selects the one with the id `wanted`. By default the selection stays,
  // or moves to the case that took the place of a removed one.
  function setItems(newItems, wanted) {
    const place = Math.max(0, shown.indexOf(current));
    items = newItems;
    fillMenus();
    filter(wanted, place);
  }

  // Updates the menus after the items' values have changed, and the list if a menu filters it.
  function recount() {
    fillMenus();
    if (menus.some(({ value }) => value)) filter();
  }

  function reveal(id) {
    if (mayLeave?.() === false) return;
    if (!shown.some((item) => item.id === id)) {
      for (const control of controls) control.value = "";
    }
    filter(id);
    if (current) open(shown.indexOf(current));
  }

  // Returns the state of the screen: the search, each facet's value by name, and the chosen case.
  function view() {
    const entries = [
      ["case", (isReading() || !isPhone()) && current?.id],
      ["search", search.value],
      ...facets.map(({ name }, index) => [name, menus[index].value]),
    ];
    return Object.fromEntries(entries.filter(([, value]) => value));
  }

  const listShown = () => JSON.stringify(controls.map(({ value }) => value));

  // Restores a state that `view()` returned.
  function show(wanted) {
    const before = listShown();
    search.value = wanted.search ?? "";
    fillMenus(facets.map(({ name }) => wanted[name] ?? ""));
    const sameList = before === listShown();
    element.classList.toggle("reading", Boolean(wanted.case));
    filter(wanted.case ?? (sameList && isPhone() ? current?.id : null));
    if (wanted.case && wanted.case !== current?.id) {
      if (items.some(({ id }) => id === wanted.case)) return show({ case: wanted.case });
      return showMessage(`This report has no case ${wanted.case}.`);
    }
    redraw();
  }

  // Shows a sentence in place of a case.
  function showMessage(text) {
    element.classList.add("reading");
    select(-1);
    message = text;
    redraw();
  }

  const inView = (run) => () => {
    element.scrollIntoView({ block: "nearest" });
    run();
  };
  const keys = [
    { key: "j", does: "Next case", repeats: true, run: inView(() => move(1)) },
    { key: "k", does: "Previous case", repeats: true, run: inView(() => move(-1)) },
    {
      key: "J",
      does: "Scroll the case down",
      repeats: true,
      run: () => side.scrollBy(0, SCROLL_PX),
    },
    {
      key: "K",
      does: "Scroll the case up",
      repeats: true,
      run: () => side.scrollBy(0, -SCROLL_PX),
    },
    { key: "/", does: "Search", run: inView(() => search.focus()) },
  ];
  return {
    element,
    keys,
    setItems,
    recount,
    reveal,
    view,
    show,
    showMessage,
    redraw,
    drawn: () => drawn,
    current: () => current,
    shown: () => shown,
  };
}
