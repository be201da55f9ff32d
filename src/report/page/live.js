// Keeps the page of a running job up to date, and changes no more of it than it must.
import "./page.js";
import { drawAll } from "./charts.js";

/** What the reader or our own script has set. */
const KEPT = "button, .span";

/** Makes a node like another. One that stays keeps its focus, its selection and whether it is unfolded. @param {ChildNode} node @param {ChildNode} next */
function patch(node, next) {
  if (node.isEqualNode(next)) return;
  if (!(node instanceof Element && next instanceof Element) || node.tagName !== next.tagName)
    return node.replaceWith(next);
  if (node.matches(KEPT) && next.matches(KEPT)) return;
  for (const name of new Set([...node.getAttributeNames(), ...next.getAttributeNames()])) {
    const value = next.getAttribute(name);
    if (value !== null) node.setAttribute(name, value);
    else if (name !== "open") node.removeAttribute(name);
  }
  const isOurs = (/** @type {Node} */ one) => one instanceof Element && one.matches(".uplot");
  const children = [...node.childNodes].filter((one) => !isOurs(one));
  const wanted = [...next.childNodes];
  for (const extra of children.slice(wanted.length)) extra.remove();
  for (const [place, child] of wanted.entries()) {
    if (place < children.length) patch(children[place], child);
    else node.append(child);
  }
}

const updates = new EventSource("updates");
updates.addEventListener("message", ({ data }) => {
  const { title, main, isLast } = JSON.parse(data);
  const next = document.createElement("template");
  next.innerHTML = main;
  document.title = title;
  document.body.classList.remove("cut-off");
  const line = document.activeElement?.getAttribute("data-line");
  patch(document.getElementsByTagName("main")[0], next.content.children[0]);
  drawAll();
  // A chart whose scale or lines have changed is drawn anew, with new switches.
  for (const name of document.querySelectorAll("th"))
    if (name.dataset.line === line) name.focus({ preventScroll: true });
  if (isLast) updates.close();
});
updates.addEventListener("error", () => document.body.classList.add("cut-off"));
