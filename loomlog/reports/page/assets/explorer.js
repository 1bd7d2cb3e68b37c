// The curve, the source, the assembly and the details, which all show one selection.

const ACCESSES_LISTED = 40;
const OPCODES_LISTED = 6;
const KEYS = [
  ["↑ ↓", "line"],
  ["← →", "source or assembly"],
  ["Enter", "next instruction of this source line"],
  ["a", "next access"],
  ["f", "next finding"],
  ["Shift", "back"],
];

class Explorer {
  /** `onSelect` is told what the reader selects. */
  constructor(kernel, onSelect) {
    this.kernel = kernel;
    this.choose = (selection) => {
      this.show(selection);
      onSelect(selection);
    };
    this.curve = new Curve(kernel, (selection) => {
      this.choose(selection);
      this.focus();
    });
    this.source = kernel.sources.length ? sourcePane(kernel, this.choose) : null;
    this.assembly = assemblyPane(kernel, this.choose);
    this.details = html("div", { id: "details" });
    const layout = this.source ? !kernel.sources.some((source) => source.is_found) && "no-text" : "no-source";
    const keys = KEYS.filter(([key]) => this.source || !["← →", "Enter"].includes(key));
    this.element = html(
      "section",
      { id: "explorer", keydown: (event) => this.onKey(event) },
      this.curve.element,
      html("div", { id: "panes", class: layout }, this.source?.element, this.assembly.element, this.details),
      html(
        "footer",
        {},
        keys.map(([key, meaning]) => html("span", {}, html("kbd", {}, key), meaning)),
        !this.source && html("span", {}, "There is no debug information, and so no source."),
      ),
    );
  }

  show(selection) {
    const { rows, places } = this.kernel;
    this.row = selection.row;
    this.place = selection.place ?? rows[selection.row].place;
    const linked = places[this.place]?.rows ?? [];
    const line = this.place === null ? undefined : this.source.places.indexOf(this.place);
    this.source?.show(line);
    this.assembly.show(this.row, linked);
    this.curve.show(this.row, linked);
    this.details.replaceChildren(this.row === undefined ? this.lineDetails() : this.instructionDetails());
    this.details.scrollTop = 0;
  }

  focus() {
    (this.row === undefined ? this.source : this.assembly).list.focus({ preventScroll: true });
  }

  onKey(event) {
    if (event.altKey || event.ctrlKey || event.metaKey || (event.key === "Enter" && event.target.closest("a"))) return;
    const selection = this.selectionFor(event.key.toLowerCase(), event.shiftKey);
    if (!selection) return;
    event.preventDefault();
    this.choose(selection);
    this.focus();
  }

  selectionFor(key, isBack) {
    const { rows, places } = this.kernel;
    const where = (holds) => [...rows.keys()].filter((at) => holds(rows[at]));
    const linked = places[this.place]?.rows ?? [];
    const next = (among) => {
      const here = this.row ?? linked[0] - 0.5;
      const row = isBack
        ? (among.findLast((at) => at < here) ?? among.at(-1))
        : (among.find((at) => at > here) ?? among[0]);
      return row !== undefined && { row };
    };
    switch (key) {
      case "arrowleft":
        return this.source && { place: this.place ?? this.source.places[this.source.current ?? 0] };
      case "arrowright":
        return { row: this.row ?? linked[0] };
      case "enter":
        return next(linked);
      case "a":
        return next(where((row) => row.access));
      case "f":
        return next(where((row) => row.findings.length));
      default:
        return null;
    }
  }

  /** A remark's notes make room for a picture. */
  findings(findings, hasPicture) {
    return findings.map((finding) =>
      html(
        "div",
        { class: "finding" },
        html(
          "details",
          { open: !(hasPicture && finding.severity === "remark") && "" },
          html("summary", {}, badge(finding.severity, finding.code), prose(finding.message)),
          explanationOf(finding, this.kernel, this.row),
        ),
        helpOf(finding),
      ),
    );
  }

  instructionDetails() {
    const { kernel } = this;
    const row = kernel.rows[this.row];
    const named = (name) => kernel.link(kernel.placeNamed(name), name);
    const [own, ...calls] = row.chain ?? (row.place === null ? [] : [kernel.places[row.place].name]);
    const isPeak = kernel.peak && kernel.rowAt(kernel.peak.line).row === this.row;
    const shares = isPeak && kernel.peak.shares.map(([name, count]) => [named(name), number(count)]);
    return html(
      "div",
      {},
      html(
        "h2",
        {},
        `Line ${row.line} `,
        own &&
          html(
            "small",
            {},
            "from ",
            named(own),
            calls.map((call) => [", inlined at ", named(call)]),
          ),
      ),
      html("p", {}, html("code", {}, `${row.opcode} ${row.operands} ${row.comment}`)),
      this.findings(row.findings, row.access?.picture !== undefined),
      row.access && accessOf(row.access, kernel),
      isPeak && html("h3", {}, `The peak: ${counted(kernel.peak.live, "vector register")} live`),
      shares.length && table([{ title: "live values come from" }, { title: "registers", isNumber: true }], shares),
    );
  }

  lineDetails() {
    const { kernel } = this;
    const place = kernel.places[this.place];
    const accesses = place.rows.filter((at) => kernel.rows[at].access);
    const entry = (at) => {
      const row = kernel.rows[at];
      return [kernel.link({ row: at }, `${row.line}`), html("code", {}, row.opcode), wordsOf([costOf(row.access)])];
    };
    const opcodes = new Map();
    for (const at of place.rows) opcodes.set(kernel.rows[at].opcode, (opcodes.get(kernel.rows[at].opcode) ?? 0) + 1);
    const mix = [...opcodes].sort((one, other) => other[1] - one[1]).slice(0, OPCODES_LISTED);
    const hidden = accesses.length - ACCESSES_LISTED;
    return html(
      "div",
      {},
      html(
        "h2",
        {},
        html("span", { class: "name" }, place.name),
        " ",
        html("small", {}, counted(place.rows.length, "instruction")),
      ),
      this.findings(place.findings),
      table(
        [{ title: "commonest instructions" }, { title: "count", isNumber: true }],
        mix.map(([opcode, count]) => [html("code", {}, opcode), number(count)]),
      ),
      accesses.length &&
        table(
          [{ title: "line" }, { title: "access" }, { title: "cost", isNumber: true }],
          accesses.slice(0, ACCESSES_LISTED).map(entry),
        ),
      hidden > 0 && html("p", { class: "muted" }, `and ${number(hidden)} more`),
    );
  }
}
