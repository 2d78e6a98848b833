// The review page: two views, each made when it is first opened.
import { el, fill, pageData } from "../../web/assets/dom.js";
import { startShell } from "../../web/assets/shell.js";
import { casesView } from "./cases.js";
import { labellingView } from "./labelling.js";

const settings = pageData();
const views = [
  { hash: "#cases", name: "Cases", make: () => casesView(settings) },
  { hash: "#audit", name: "Audit", make: () => labellingView(settings.answers) },
];
const activeView = () => views.find(({ hash }) => hash === location.hash) ?? views[0];

function showView() {
  const active = activeView();
  if (!active.made) {
    active.made = active.make();
    document.getElementById("main").append(active.made.element);
  }
  for (const view of views) if (view.made) view.made.element.hidden = view !== active;
  const link = (view) =>
    el("a", { href: view.hash, "aria-current": view === active && "page" }, view.name);
  fill(document.getElementById("nav"), views.map(link));
}

function otherView() {
  location.hash = views.find((view) => view !== activeView()).hash;
}

addEventListener("hashchange", showView);
showView();
startShell(() => [
  ...(activeView().made?.keys ?? []),
  { key: "v", does: "Cases or audit", run: otherView },
]);
