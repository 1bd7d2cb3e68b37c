// The live vector registers before each instruction, in the order of the text.

const CURVE = { height: 116, left: 34, right: 8, top: 26, floor: 102, snap: 4 };

class Curve {
  constructor(kernel, select) {
    this.kernel = kernel;
    this.marked = [];
    this.width = 1;
    this.marks = svg("path", { class: "marked" });
    this.cursor = svg("path", { class: "cursor" });
    this.reading = html("span", { class: "muted" });
    this.drawing = svg("svg", {
      height: CURVE.height,
      role: "img",
      "aria-label": "Live vector registers at each instruction",
      click: (event) => select({ row: this.rowUnder(event) }),
      pointermove: (event) => this.read(this.rowUnder(event)),
      pointerleave: () => this.read(this.row),
    });
    this.element = html("div", { id: "curve" }, html("h2", {}, "Live vector registers ", this.reading), this.drawing);
    new ResizeObserver(() => this.draw()).observe(this.element);
  }

  x(row) {
    return CURVE.left + (this.width * row) / this.kernel.rows.length;
  }

  rowUnder(event) {
    const { rows, peak } = this.kernel;
    const x = event.clientX - this.drawing.getBoundingClientRect().left;
    const step = this.x(1) - this.x(0);
    const top = peak && this.kernel.rowAt(peak.line).row;
    if (peak && Math.abs(x - this.x(top + 0.5)) < CURVE.snap) return top;
    return Math.max(0, Math.min(rows.length - 1, Math.floor((x - CURVE.left) / step)));
  }

  read(at) {
    const row = this.kernel.rows[at];
    const place = this.kernel.places[row?.place];
    this.reading.textContent =
      row?.live == null ? "" : `${row.live} at line ${row.line}${place ? `, ${place.name}` : ""}`;
  }

  draw() {
    const { rows, peak, levels } = this.kernel;
    this.width = Math.max(1, this.element.clientWidth - CURVE.left - CURVE.right);
    const most = Math.max(1, peak?.live ?? 0, ...levels.map((level) => level.vgprs));
    const { floor } = CURVE;
    const y = (live) => floor - ((floor - CURVE.top) * live) / most;
    const [left, right] = [this.x(0), this.x(rows.length)];
    const steps = rows.map((row, at) => (row.live === rows[at - 1]?.live ? "" : `H${this.x(at)}V${y(row.live ?? 0)}`));
    const level = ({ vgprs, text, tone }, at) =>
      svg(
        "g",
        { class: `level ${tone}` },
        svg("line", { x1: left, x2: right, y1: y(vgprs), y2: y(vgprs) }),
        svg("text", { x: right - 2, y: y(vgprs) + (at ? 12 : -4), "text-anchor": "end" }, text),
      );
    const finding = ({ severity, selection }) =>
      selection?.row !== undefined &&
      svg("path", { class: `finding ${severity}`, d: `M${this.x(selection.row + 0.5)},${floor + 6}l4,7h-8z` });
    this.drawing.replaceChildren(
      svg(
        "g",
        {},
        this.loops(floor),
        svg("path", { class: "area", d: `M${left},${floor}${steps.join("")}H${right}V${floor}` }),
        [0, most].map((live) => svg("text", { x: left - 6, y: y(live) + 4, "text-anchor": "end" }, `${live}`)),
        levels.map(level),
        this.kernel.findings.map(finding).reverse(),
        this.marks,
        this.cursor,
        peak && this.peak(y),
      ),
    );
    this.drawMarks();
    this.drawCursor();
  }

  loops(floor) {
    const bands = [];
    for (let depth = 1, runs; (runs = runsOf(this.kernel.rows, (row) => row.depth >= depth)).length; depth++) {
      for (const [first, end] of runs) {
        const [x, width] = [this.x(first), this.x(end) - this.x(first)];
        bands.push(svg("rect", { class: "loop", x, width, y: 0, height: floor }));
        if (depth === 1 && width > 36) bands.push(svg("text", { x: x + 4, y: 11 }, "loop"));
      }
    }
    return bands;
  }

  peak(y) {
    const { peak, rows } = this.kernel;
    const x = this.x(this.kernel.rowAt(peak.line).row + 0.5);
    const side = x > this.x(rows.length * 0.7) ? -1 : 1;
    const label = { x: x + 7 * side, y: y(peak.live) - 4, "text-anchor": side < 0 ? "end" : "start" };
    return svg(
      "g",
      { class: "peak" },
      svg("circle", { cx: x, cy: y(peak.live), r: 3.5 }),
      svg("text", label, `peak ${peak.live}`),
    );
  }

  /** The selected `row`, and the `marked` ones of its source line. */
  show(row, marked) {
    const isSameLine = marked === this.marked;
    Object.assign(this, { row, marked });
    this.read(row);
    this.drawCursor();
    if (!isSameLine) this.drawMarks();
  }

  drawCursor() {
    this.cursor.setAttribute("d", this.row === undefined ? "" : `M${this.x(this.row + 0.5)},0V${CURVE.floor}`);
  }

  drawMarks() {
    const marked = new Set(this.marked);
    const runs = runsOf([...this.kernel.rows.keys()], (at) => marked.has(at));
    const mark = ([first, end]) => `M${this.x(first)},${CURVE.floor + 3}h${Math.max(1, this.x(end) - this.x(first))}`;
    this.marks.setAttribute("d", runs.map(mark).join(""));
  }
}
