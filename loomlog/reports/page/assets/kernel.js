// One kernel's data, with the ways to look it up. A selection is {row} of the assembly or {place} of the source.

const SEVERITIES = ["error", "warning", "remark"];

class Kernel {
  constructor(data, position, isAlone) {
    Object.assign(this, data);
    this.fragment = isAlone ? {} : { kernel: position + 1 };
    this.rows = data.rows.map(([line, labels, opcode, operands, comment, kind, depth, live, place, chain, access]) => ({
      line,
      labels,
      opcode,
      operands,
      comment,
      kind,
      depth,
      live,
      place,
      chain: data.chains[chain],
      access: data.accesses[access],
      findings: [],
    }));
    this.places = [];
    for (const source of data.sources) {
      for (const [line, , place] of source.lines) {
        if (place !== null) this.places[place] = { name: `${source.name}:${line}`, rows: [], findings: [] };
      }
    }
    this.rows.forEach((row, at) => this.places[row.place]?.rows.push(at));
    for (const finding of this.findings) {
      const row = finding.marks[0]?.row ?? null;
      const place = row === null ? this.placeNamed(finding.origin)?.place : this.rows[row].place;
      finding.selection = row === null ? this.placeNamed(finding.origin) : { row };
      this.rows[row]?.findings.push(finding);
      this.places[place]?.findings.push(finding);
    }
  }

  /** The first instruction from that line on. */
  rowAt(line) {
    const row = this.rows.findIndex((each) => each.line >= line);
    return row < 0 ? null : { row };
  }

  placeNamed(name) {
    const place = this.places.findIndex((each) => each.name === name);
    return place < 0 ? null : { place };
  }

  fragmentOf({ row, place } = {}) {
    const fields = new URLSearchParams(this.fragment);
    if (row !== undefined) {
      const { line } = this.rows[row];
      const repeat = row - this.rows.findIndex((each) => each.line === line); // a macro puts many on one line
      fields.set("asm", repeat ? `${line}.${repeat}` : line);
    } else if (place !== undefined) {
      fields.set("source", this.places[place].name);
    }
    return `#${fields}`.replaceAll("%3A", ":").replaceAll("%2F", "/");
  }

  selectionIn(fields) {
    if (!fields.has("asm")) return this.placeNamed(fields.get("source"));
    const [line, repeat = 0] = fields.get("asm").split(".").map(Number);
    const first = this.rowAt(line);
    return first && this.rows[first.row + repeat] ? { row: first.row + repeat } : first;
  }

  link(selection, ...children) {
    return html(selection ? "a" : "span", { href: selection ? this.fragmentOf(selection) : null }, children);
  }
}
