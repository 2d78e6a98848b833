// A list box that draws only the rows in view, so that a long list stays fast.
import { el, fill } from "./dom.js";

const ROW_REM = 4.25;
const SPARE_ROWS = 6;

export function rowList({ label, row, onChoose, onMove }) {
  const height = ROW_REM * parseFloat(getComputedStyle(document.documentElement).fontSize);
  const canvas = el("div.canvas");
  const element = el(
    "div.rows",
    { role: "listbox", tabindex: 0, "aria-label": label, onscroll: draw, onkeydown },
    canvas,
  );
  let items = [];
  let chosen = -1;

  function onkeydown(event) {
    const page = Math.floor(element.clientHeight / height);
    const steps = { ArrowDown: 1, ArrowUp: -1, PageDown: page, PageUp: -page };
    const step = { ...steps, Home: -items.length, End: items.length }[event.key];
    if (step) onMove(step);
    else if (event.key === "Enter" && chosen >= 0) onChoose(chosen);
    else return;
    event.preventDefault();
  }

  function option(index) {
    const attributes = {
      id: `row-${index}`,
      role: "option",
      "aria-selected": String(index === chosen),
      "aria-posinset": index + 1,
      "aria-setsize": items.length,
      onclick: () => onChoose(index),
    };
    const node = el("div.row", attributes, row(items[index]));
    node.style.top = `${index * height}px`;
    node.style.height = `${height}px`;
    return node;
  }

  function draw() {
    const first = Math.max(0, Math.floor(element.scrollTop / height) - SPARE_ROWS);
    const fitting = Math.ceil(innerHeight / height) + 2 * SPARE_ROWS;
    const length = Math.min(fitting, items.length - first);
    fill(
      canvas,
      Array.from({ length }, (_, offset) => option(first + offset)),
    );
  }

  // Marks a row as the chosen one, and scrolls to it. Scrolling draws the rows that come into view.
  function choose(index) {
    canvas.querySelector(`#row-${chosen}`)?.setAttribute("aria-selected", "false");
    canvas.querySelector(`#row-${index}`)?.setAttribute("aria-selected", "true");
    chosen = index;
    element.setAttribute("aria-activedescendant", chosen < 0 ? "" : `row-${chosen}`);
    const top = chosen * height;
    const least = top + height - element.clientHeight;
    element.scrollTop = Math.min(top, Math.max(element.scrollTop, least));
  }

  function show(newItems, index) {
    items = newItems;
    canvas.style.height = `${items.length * height}px`;
    choose(index);
    draw();
  }

  addEventListener("resize", draw);
  return { element, show, choose };
}
