// A searchable list of cases beside the chosen one. On a phone, one or the other.
import { button, counted, el, fill } from "./dom.js";
import { rowList } from "./rows.js";
import { searchFor } from "./search.js";

const SCROLL_PX = 240;

export const suiteOf = (id) => id.slice(0, id.indexOf("/"));
export const nameOf = (id) => id.slice(id.indexOf("/") + 1);

export const caseRow = ({ id, question, category }, status) => [
  el("div.row-text", { dir: "auto" }, question.slice(0, 200).trim() || nameOf(id)),
  el("div.row-foot", el("span", [category, nameOf(id)].filter(Boolean).join(" · ")), status),
];

// Items have an `id`. `row`, `detail` and `texts` take an item. `detail` gives the nodes to show, or
// a promise of a function that builds them, which is called only if the case is still the chosen one.
// Each facet is { name, all, values(item), order }: a menu of the values that occur, with their counts.
// `mayLeave()` can refuse a move to another case.
export function caseBrowser({ row, detail, texts, facets, tools, empty, onSelect, mayLeave }) {
  let items = [];
  let shown = [];
  let current;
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

  function fillMenus() {
    facets.forEach(({ all, values, order }, index) => {
      const menu = menus[index];
      const kept = menu.value;
      const counts = new Map(kept ? [[kept, 0]] : []);
      for (const item of items) {
        for (const value of values(item))
          if (value) counts.set(value, (counts.get(value) ?? 0) + 1);
      }
      const names = order?.filter((name) => counts.has(name)) ?? [...counts.keys()].sort();
      const option = (name) => el("option", { value: name }, `${name} (${counts.get(name)})`);
      fill(menu, el("option", { value: "" }, all), names.map(option));
      menu.value = kept;
      menu.hidden = !kept && [...counts.values()].every((total) => total === items.length);
    });
  }

  // Stays on the case named `wanted` if that is still shown, else goes to `fallback`.
  function filter(wanted = current?.id, fallback = 0) {
    shown = items;
    menus.forEach(({ value }, index) => {
      if (value) shown = shown.filter((item) => facets[index].values(item).includes(value));
    });
    if (search.value) {
      const matches = searchFor(search.value);
      shown = shown.filter((item) => matches(texts(item)));
    }
    const total = counted(items.length, "case");
    const some = shown.length.toLocaleString("en");
    count.textContent = shown.length < items.length ? `${some} of ${total}` : total;
    const index = shown.findIndex(({ id }) => id === wanted);
    select(index < 0 ? Math.min(fallback, shown.length - 1) : index);
  }

  function refilter() {
    if (mayLeave?.() !== false) filter();
  }

  function select(index) {
    const before = current;
    current = shown[index];
    list.show(shown, index);
    element.classList.toggle("none", !current);
    if (current && current === before) return;
    if (current?.id !== before?.id) side.scrollTop = 0;
    redraw();
  }

  function redraw() {
    const mine = ++turn;
    const nothing = items.length ? "No case matches." : empty;
    const content = current ? detail(current) : el("p.nothing", nothing);
    if (content instanceof Promise)
      drawn = content.then((build) => mine === turn && fill(pane, build()));
    else fill(pane, content);
  }

  function choose(index) {
    if (shown[index] !== current && mayLeave?.() === false) return;
    select(index);
    onSelect?.(current);
  }

  function move(step) {
    const index = shown.indexOf(current) + step;
    if (shown.length) choose(Math.max(0, Math.min(shown.length - 1, index)));
  }

  function open(index) {
    choose(index);
    element.classList.add("reading");
    if (phoneBar.offsetParent) element.scrollIntoView();
  }

  function backToList() {
    element.classList.remove("reading");
    list.show(shown, shown.indexOf(current));
  }

  // `wanted` is the id to go to. By default it stays put, or takes the place of a case that went.
  function setItems(newItems, wanted) {
    const place = Math.max(0, shown.indexOf(current));
    items = newItems;
    fillMenus();
    filter(wanted, place);
  }

  function reveal(id) {
    if (mayLeave?.() === false) return;
    if (!shown.some((item) => item.id === id)) {
      for (const control of [search, ...menus]) control.value = "";
    }
    filter(id);
    if (current) open(shown.indexOf(current));
  }

  function only(name, value) {
    search.value = "";
    facets.forEach((facet, index) => (menus[index].value = facet.name === name ? value : ""));
    element.classList.remove("reading");
    filter(null);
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
    reveal,
    only,
    redraw,
    drawn: () => drawn,
    current: () => current,
    shown: () => shown,
  };
}
