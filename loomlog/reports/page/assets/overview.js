// What a page opens with: the index of kernels, and for one kernel its limits, loops and findings.

const FINDINGS_IN_SIGHT = 5;
const LOOPS_IN_SIGHT = 2;

function badge(severity, text) {
  return html("span", { class: `badge ${severity}` }, text);
}

/** Pieces of text, each as [text, tone]. */
function wordsOf(pieces) {
  return html(
    "span",
    {},
    pieces.map(([text, tone]) => html("span", { class: tone }, text)),
  );
}

function indexOf(page) {
  const tally = (findings) =>
    SEVERITIES.map((severity) => {
      const count = findings.filter((each) => each.severity === severity).length;
      return count && badge(severity, counted(count, severity));
    });
  const rows = page.kernels.map((kernel, at) =>
    [
      html("a", { href: `#kernel=${at + 1}`, class: "name" }, kernel.name),
      page.index.rows[at].map(wordsOf),
      [tally(kernel.findings)],
      html("span", { class: "muted" }, kernel.short_file),
    ].flat(),
  );
  const columns = [{ title: "kernel" }, ...page.index.columns, { title: "findings" }, { title: "file" }];
  return html(
    "section",
    { id: "index" },
    html("h1", {}, rows.length ? counted(rows.length, "kernel") : "No kernels"),
    refusalsOf(page),
    rows.length && table(columns, rows),
    rows.length &&
      html(
        "p",
        { class: "note" },
        "Conflict cycles are summed over all instructions. A ~ marks a bank model that is a guess, ",
        "and a ? counts the accesses whose addresses are not known.",
      ),
  );
}

function refusalsOf({ errors }) {
  const refusal = ({ file, code, message }) =>
    html("li", {}, badge("error", code), html("span", { class: "name" }, file), ": ", prose(message));
  return (
    errors.length &&
    html(
      "div",
      { id: "refused" },
      html("h2", {}, `${counted(errors.length, "file")} refused`),
      html("ul", {}, errors.map(refusal)),
    )
  );
}

function overviewOf(kernel, page) {
  const config = Object.entries(kernel.config).map(([key, value]) => html("span", {}, `${key}=${value}`));
  const limit = ({ title, lines }) =>
    html(
      "div",
      { class: "card" },
      html(
        "h2",
        {},
        title,
        title === "registers" && kernel.peak && kernel.link(kernel.rowAt(kernel.peak.line), "go to the peak"),
      ),
      lines.map((line) => html("p", {}, wordsOf(line))),
    );
  const loop = ({ line, lines: [counts, ...spaces] }) =>
    html(
      "li",
      {},
      html("p", {}, kernel.link(kernel.rowAt(line), wordsOf(counts))),
      spaces.map((space) => html("p", { class: "space" }, wordsOf(space))),
    );
  return html(
    "section",
    { id: "overview" },
    html(
      "header",
      {},
      page.kernels.length > 1 && html("a", { href: "#", id: "all" }, `← ${counted(page.kernels.length, "kernel")}`),
      html("h1", { class: "name" }, kernel.name),
      html("span", { class: "chip" }, kernel.target),
      html("span", { class: "muted file" }, kernel.file),
      config.length && html("p", { id: "config" }, config),
    ),
    page.kernels.length === 1 && refusalsOf(page),
    html("div", { id: "limits" }, kernel.limits.map(limit)),
    html(
      "div",
      { id: "lists" },
      kernel.is_checked && findingsOf(kernel),
      kernel.loops.length &&
        html(
          "div",
          { id: "loops" },
          html("h2", {}, "Loops ", html("small", {}, "for one pass, with the bytes of one lane")),
          shortList(kernel.loops.map(loop), LOOPS_IN_SIGHT),
        ),
    ),
    kernel.notes.map((note) => html("p", { class: "note" }, prose(note))),
  );
}

function findingsOf(kernel) {
  const item = (finding) => {
    const { severity, code, message, origin, marks, selection } = finding;
    const where = origin ?? (selection ? `line ${kernel.rows[selection.row].line}` : "details");
    const words = [badge(severity, code), html("span", {}, prose(message)), html("span", { class: "place" }, where)];
    if (selection) return html("li", {}, kernel.link(selection, words));
    if (!marks.length && !finding.notes.length && !finding.help)
      return html("li", {}, html("div", {}, words.slice(0, 2)));
    return html(
      "li",
      {},
      html(
        "details",
        { open: severity !== "remark" && marks.length > 0 && "" },
        html("summary", {}, words),
        html("div", { class: "explanation" }, explanationOf(finding, kernel), helpOf(finding)),
      ),
    );
  };
  return html(
    "div",
    { id: "findings" },
    html("h2", {}, "Findings ", html("small", {}, kernel.findings.length ? "the gravest first" : "none")),
    shortList(kernel.findings.map(item), FINDINGS_IN_SIGHT),
  );
}

function shortList(items, inSight) {
  const rest = items.length > inSight + 1 ? items.splice(inSight) : [];
  const folded = html(
    "details",
    { class: "rest" },
    html("summary", {}, `${number(rest.length)} more`),
    html("ul", {}, rest),
  );
  return [html("ul", {}, items), rest.length && folded];
}

function explanationOf({ marks, notes }, kernel, selectedRow) {
  const mark = ({ row, place, quote, text }) => {
    if (row === selectedRow) return text && html("p", {}, prose(text));
    const where =
      row === null ? html("span", { class: "place" }, place) : kernel.link({ row }, `line ${kernel.rows[row].line}`);
    return html("p", {}, where, " ", html("code", {}, quote), text && html("br"), prose(text));
  };
  return html(
    "div",
    {},
    marks.map(mark),
    notes.map((note) => html("p", { class: "muted" }, prose(note))),
  );
}

function helpOf({ help }) {
  return help && html("p", {}, html("b", {}, "Help: "), prose(help));
}
