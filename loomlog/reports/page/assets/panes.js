// The source and the assembly, as two lists in which a line is selected.

const ROWS_IN_CHUNK = 100; // the browser lays out only the chunks that are in sight
const STEPS = { ArrowUp: -1, ArrowDown: 1, PageUp: -20, PageDown: 20, Home: -Infinity, End: Infinity };

class Pane {
  /** `lines` are the elements that can be selected, in order, and `choose` is told the position of one. */
  constructor(id, title, content, lines, choose) {
    this.lines = lines;
    this.linked = [];
    lines.forEach((line, at) => filled(line, { id: `${id}-${at}`, role: "option" }, []));
    const click = (event) => {
      const at = lines.indexOf(event.target.closest("[role=option]"));
      if (at >= 0 && !event.target.closest("a")) choose(at);
    };
    const keydown = (event) => {
      if (!Object.hasOwn(STEPS, event.key) || event.altKey || event.ctrlKey || event.metaKey) return;
      event.preventDefault();
      choose(Math.max(0, Math.min(lines.length - 1, (this.current ?? -1) + STEPS[event.key])));
    };
    this.list = html(
      "div",
      { class: "lines", tabindex: 0, role: "listbox", "aria-label": id, click, keydown },
      content,
    );
    this.element = html("div", { id, class: "pane" }, html("h2", {}, title), this.list);
  }

  /** Marks the `current` line and those that are `linked` to it, and brings the first of these into sight. */
  show(current, linked = []) {
    if (linked !== this.linked) {
      for (const at of this.linked) this.lines[at].classList.remove("linked");
      for (const at of linked) this.lines[at].classList.add("linked");
      this.linked = linked;
    }
    this.lines[this.current]?.removeAttribute("aria-selected");
    this.lines[current]?.setAttribute("aria-selected", "true");
    const first = current ?? linked[0];
    if (first === undefined) return;
    this.current = first;
    this.list.setAttribute("aria-activedescendant", this.lines[first].id);
    reveal(this.list, this.lines[first]);
  }
}

function gutter(line, findings) {
  const [gravest] = findings;
  return html("span", { class: `gutter ${gravest?.severity ?? ""}`, title: gravest?.message ?? null }, `${line}`);
}

/** What an access costs, as [text, tone]. */
function costOf(access) {
  if (access.picture === undefined) return ["?", "muted"];
  if (access.space === "lds") {
    const cycles = access.conflict_cycles;
    return cycles ? [`+${counted(cycles, "cycle")}`, "costly"] : ["no conflict", "muted"];
  }
  const tone = access.cache_lines > access.least_cache_lines ? "costly" : "muted";
  return [counted(access.cache_lines, "line"), tone];
}

function assemblyPane(kernel, select) {
  const labelled = new Map(kernel.rows.flatMap((row, at) => row.labels.map((label) => [label, at])));
  const lines = kernel.rows.map((row) => {
    const target = labelled.get(row.operands);
    const [cost, tone] = row.access ? costOf(row.access) : [];
    return html(
      "div",
      { class: `line depth-${Math.min(row.depth, 3)} kind-${row.kind}` },
      gutter(row.line, row.findings),
      html(
        "span",
        { class: "text" },
        html("b", {}, row.opcode),
        " ",
        target === undefined ? row.operands : kernel.link({ row: target }, row.operands),
        row.comment && html("i", {}, ` ${row.comment}`),
      ),
      cost && html("span", { class: `aside ${tone}` }, cost),
    );
  });
  const chunks = [];
  for (let first = 0; first < lines.length; first += ROWS_IN_CHUNK) {
    const chunk = html(
      "div",
      { class: "chunk" },
      kernel.rows
        .slice(first, first + ROWS_IN_CHUNK)
        .map((row, at) => [row.labels.map((label) => html("div", { class: "label" }, `${label}:`)), lines[first + at]]),
    );
    chunk.style.setProperty("--rows", chunk.childElementCount);
    chunks.push(chunk);
  }
  const title = ["Assembly ", html("small", {}, counted(lines.length, "instruction"))];
  return new Pane("assembly", title, chunks, lines, (row) => select({ row }));
}

/** Its `places` are those of its lines, in order. */
function sourcePane(kernel, select) {
  const [places, lines] = [[], []];
  const line = ([at, text, place]) => {
    const { rows, findings = [] } = kernel.places[place] ?? {};
    const indent = text.search(/\S|$/);
    const code = html("span", { class: "text" }, text);
    code.style.setProperty("--indent", Math.min(indent, 16) + 2);
    const element = html(
      "div",
      { class: "line" },
      gutter(at, findings),
      code,
      rows && html("span", { class: "aside muted", title: counted(rows.length, "instruction") }, number(rows.length)),
    );
    if (rows) {
      places.push(place);
      lines.push(element);
    }
    return element;
  };
  const file = ({ name, is_found, lines: all }) =>
    html(
      "div",
      {},
      html(
        "div",
        { class: "file" },
        name,
        !is_found && html("span", { class: "muted" }, " was not found, or has changed"),
      ),
      all.map((each, at) => [
        is_found && at > 0 && each[0] > all[at - 1][0] + 1 && html("div", { class: "gap" }, "⋯"),
        line(each),
      ]),
    );
  const content = kernel.sources.map(file);
  const title = ["Source ", html("small", {}, "with counts of instructions")];
  return Object.assign(new Pane("source", title, content, lines, (at) => select({ place: places[at] })), { places });
}
