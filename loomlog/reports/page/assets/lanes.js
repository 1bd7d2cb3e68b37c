// The picture of one access. Each row is something that it pays for: a cycle of LDS, or a cache line.

const LANES = { width: 440, top: 15, row: 15, digit: 5.2 };
const CAVEATS = {
  "unknown address":
    "Its addresses are not known, or no lane of the first workgroup runs it. " +
    "If they depend on an argument or on the size of the workgroup, `--arg K=V` or `--block X,Y,Z` may help.",
  "no model": "Its addresses are known, but not how this processor serves them.",
  "sampled argument": "An argument that was not given is taken to be large and aligned.",
  "guessed banks": "The bank model is a guess for this instruction on this processor.",
  "guessed lines": "The size of a cache line is a guess for this processor.",
};

/** As in "0–3, 20–23". */
function lanesText(lanes) {
  const present = Array.from({ length: Math.max(...lanes) + 1 }, (_, lane) => lanes.includes(lane));
  return runsOf(present, Boolean)
    .map(([first, end]) => (end - first > 1 ? `${first}–${end - 1}` : first))
    .join(", ");
}

function headingOf({ space, conflict_cycles: cycles, cache_lines: lines, least_cache_lines: least }) {
  if (space === "lds") return cycles ? `Bank conflicts cost ${counted(cycles, "cycle")}` : "No bank conflict";
  return `${counted(lines, "cache line")}, where ${lines > least ? number(least) : "no fewer"} would do`;
}

function accessOf(access, kernel) {
  const caveats = access.caveats.map((caveat) => html("p", { class: "caveat" }, prose(CAVEATS[caveat] ?? caveat)));
  const picture = kernel.pictures[access.picture];
  if (!picture) return html("div", { id: "access" }, html("h3", {}, "No picture of its lanes"), caveats);
  const isLds = access.space === "lds";
  const name = kernel.arguments[access.root];
  const root = access.root !== undefined && [" of ", name ? html("code", {}, name) : `argument ${access.root}`];
  const rows = isLds ? "A row is a cycle" : ["A row is a cache line", root];
  const reading = html("p", { class: "reading" }, rows, ". Point at a lane for its address.");
  const legend = isLds
    ? `LDS serves each group of lanes apart, with one word from each of ${picture.width} banks in a cycle.`
    : `A cache line has ${picture.width} bytes.`;
  const read = ([first, end, address, lanes]) => {
    const who = `${lanes.length > 1 ? "lanes" : "lane"} ${lanesText(lanes)}`;
    const banks = end - first > 1 ? `banks ${first}–${end - 1}` : `bank ${first}`;
    const start = access.caveats.includes("sampled argument") ? `+${number(address)}` : number(access.base + address);
    reading.textContent = `${who}: ${isLds ? banks : counted(end - first, "byte")}, at byte ${start}`;
  };
  return html(
    "div",
    { id: "access" },
    html("h3", {}, headingOf(access)),
    caveats,
    reading,
    drawingOf(picture, isLds, read),
    html(
      "p",
      { class: "muted" },
      `${legend} This is wave ${access.wave}, the first time that it gets here. No wave does worse.`,
    ),
  );
}

function drawingOf({ width: units, parts }, isLds, read) {
  const labelOf = ([, rows]) => {
    const [[first, , address]] = rows[0];
    return `+${number(address - first)}`;
  };
  const left = isLds ? 0 : 6 + 1.25 * LANES.digit * Math.max(...parts.map((part) => labelOf(part).length));
  const unit = (LANES.width - left) / units;
  const box = (piece, y) => {
    const [first, end, , lanes] = piece;
    const [x, width] = [left + first * unit, (end - first) * unit];
    const label = [lanesText(lanes), `${lanes[0]}+`, `${lanes[0]}`].find(
      (text) => text.length * LANES.digit <= width - 1 && (lanes.length > 1 || !text.endsWith("+")),
    );
    return svg(
      "g",
      { class: "piece", pointerenter: () => read(piece) },
      svg("rect", { x: x + 0.4, y, width: Math.max(1, width - 0.8), height: LANES.row - 1.5, rx: 1.5 }),
      svg("text", { x: x + width / 2, y: y + 10 }, label),
    );
  };
  const hasElements = parts.some(([element]) => element > 0);
  const shapes = [];
  let y = LANES.top;
  for (const part of parts) {
    const [element, rows] = part;
    if (isLds) {
      const lanes = lanesText(rows.flat().flatMap((piece) => piece[3]));
      const caption = `${hasElements ? `address ${element + 1}, ` : ""}lanes ${lanes}: ${counted(rows.length, "cycle")}`;
      shapes.push(svg("text", { x: 0, y: y + 11 }, caption));
      y += LANES.row;
    } else {
      shapes.push(svg("text", { x: left - 5, y: y + 10, "text-anchor": "end" }, labelOf(part)));
    }
    rows.forEach((pieces, cycle) => {
      shapes.push(
        svg(
          "g",
          { class: cycle ? "row conflict" : "row" },
          svg("rect", { class: "unused", x: left, y, width: units * unit, height: LANES.row - 1.5, rx: 1.5 }),
          pieces.map((piece) => box(piece, y)),
        ),
      );
      y += LANES.row;
    });
    y += isLds ? 3 : 0;
  }
  const ticks = [0, 1, 2, 3]
    .map((quarter) => (quarter * units) / 4)
    .map((at) => [
      svg("line", { x1: left + at * unit + 0.5, x2: left + at * unit + 0.5, y1: 2, y2: 12 }),
      svg("text", { x: left + at * unit + 3, y: 10 }, at ? `${at}` : `${isLds ? "bank" : "byte"} 0`),
    ]);
  const label = isLds ? "Lanes against LDS banks" : "Lanes against cache lines";
  return svg("svg", { viewBox: `0 0 ${LANES.width} ${y}`, role: "img", "aria-label": label }, ticks, shapes);
}
