// Makes elements. A string always becomes a text node, so nothing in the data is ever read as markup.

function filled(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") element.addEventListener(name, value);
    else if (value !== null && value !== false) element.setAttribute(name, value);
  }
  for (const child of children.flat(Infinity)) {
    if (child) element.append(child);
  }
  return element;
}

function html(tag, attributes = {}, ...children) {
  return filled(document.createElement(tag), attributes, children);
}

function svg(tag, attributes = {}, ...children) {
  return filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

const NUMBERS = new Intl.NumberFormat("en-US");
const number = (value) => NUMBERS.format(value);
const counted = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;

/** Messages put code between backticks. */
function prose(text) {
  const parts = text.split("`");
  return parts.length % 2 ? parts.map((part, at) => (at % 2 ? html("code", {}, part) : part)) : text;
}

/** Each run of neighbours for which `holds`, as [first, end). */
function runsOf(list, holds) {
  const runs = [];
  list.forEach((each, at) => {
    if (!holds(each)) return;
    if (runs.at(-1)?.[1] === at) runs.at(-1)[1] += 1;
    else runs.push([at, at + 1]);
  });
  return runs;
}

/** A column is {title, isNumber}. */
function table(columns, rows) {
  const cell = (tag) => (content, at) => html(tag, { class: columns[at].isNumber && "number" }, content);
  const head = html("thead", {}, html("tr", {}, columns.map((column) => column.title).map(cell("th"))));
  const body = html(
    "tbody",
    {},
    rows.map((row) => html("tr", {}, row.map(cell("td")))),
  );
  return html("div", { class: "table" }, html("table", {}, head, body));
}

/** Scrolls only the `pane`, and only if the `element` is near its edge or out of sight. */
function reveal(pane, element) {
  const outer = pane.getBoundingClientRect();
  const inner = element.getBoundingClientRect();
  const margin = Math.min(40, outer.height / 4);
  const above = outer.top + margin - inner.top;
  const below = inner.bottom - outer.bottom + margin;
  if (above > 2 * margin || below > 2 * margin) pane.scrollTop += inner.top - outer.top - outer.height / 4;
  else if (above > 0) pane.scrollTop -= above;
  else if (below > 0) pane.scrollTop += below;
}
