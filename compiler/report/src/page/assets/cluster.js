// Communication sites, the traffic between ranks, and how each array is distributed.

const rankColor = (rank) => `hsl(${(210 + 137.5 * rank) % 360} 55% ${rank % 2 ? 62 : 50}%)`;

/** `sent` holds a sender, a receiver, messages and bytes. Neighbouring ranks share a cell when there are many. */
function trafficMatrix(sent, ranks) {
  const group = Math.ceil(ranks / 48);
  const side = Math.ceil(ranks / group);
  const [cell, margin, cells] = [Math.min(76, 380 / side), 44, range(side * side).map(() => [0, 0])];
  for (const [from, to, messages, bytes] of sent) {
    const totals = cells[Math.floor(from / group) * side + Math.floor(to / group)];
    totals[0] += messages;
    totals[1] += bytes;
  }
  const largest = most(cells.map(([, bytes]) => bytes));
  const square = ([messages, bytes], at) => {
    const [row, column] = [Math.floor(at / side), at % side];
    const [x, y] = [margin + column * cell, margin + row * cell];
    const fill = bytes ? `color-mix(in srgb,var(--messages) ${12 + (48 * bytes) / largest}%,var(--card))` : "var(--wash)";
    return svg("g",
      svg("title", `Rank ${row * group} to rank ${column * group}: ${counted(messages, "message")}, ${size(bytes)}`),
      svg("rect", { x, y, width: cell - 1, height: cell - 1, rx: 3, style: `fill:${fill}` }),
      bytes > 0 && cell > 54 && svg("text", { x: x + cell / 2, y: y + cell / 2 + 4, "text-anchor": "middle" }, size(bytes)));
  };
  const label = (text, x, y, transform) => svg("text.faint", { x, y, transform, "text-anchor": "middle" }, String(text));
  const [middle, length] = [margin + (side * cell) / 2, margin + side * cell];
  const numbers = range(side).filter((at) => at % Math.ceil(side / 16) === 0);
  return svg("svg.traffic", { width: length, height: length, role: "img", "aria-label": "Bytes from each rank to each other" },
    cells.map(square),
    numbers.map((at) => [label(at * group, margin + (at + 0.5) * cell, margin - 8), label(at * group, margin - 12, margin + (at + 0.5) * cell + 4)]),
    label("to rank", middle, 14), label("from rank", -middle, 14, "rotate(-90)"));
}

function formatOf({ runs }) {
  const owners = new Set(runs.map(([rank]) => rank)).size;
  return owners < 2 ? "*" : owners === runs.length ? "BLOCK" : runs[1][1] === 1 ? "CYCLIC" : `CYCLIC(${runs[1][1]})`;
}

/** The distributed dimensions in order, with one that is not wherever the strides show some. */
function dimensionsOf({ bytes, axes }) {
  const LARGEST_ELEMENT = 16;
  const [whole, dimensions] = [{ runs: [[0, 1]] }, []];
  let reach = LARGEST_ELEMENT;
  for (const axis of axes.toSorted((a, b) => a.unit - b.unit)) {
    dimensions.push(...(axis.unit > reach ? [whole] : []), axis);
    reach = axis.unit * axis.extent;
  }
  return reach < bytes ? [...dimensions, whole] : dimensions;
}

/** Two dimensions of an array, with each part in the colour of its rank. The first runs down. */
function distributionPicture({ layout, at, since, visits }) {
  const dimensions = dimensionsOf(layout);
  const drawn = dimensions.length > 2 ? dimensions.filter((it, at) => it.unit || (at === 0 && layout.axes.length < 2)) : dimensions;
  const [across, down] = drawn.slice(-2).reverse();
  const [width, height] = [120, down ? 120 : 28];
  const stripes = (axis, length) => {
    const runs = axis?.runs ?? [[0, 1]];
    const scale = length / sum(runs.map(([, count]) => count));
    let end = 0;
    return runs.map(([rank, count]) => ({ rank, start: end, size: count * scale, end: (end += count * scale) }));
  };
  const part = (row, column) => {
    const rank = layout.first + row.rank + column.rank;
    return svg("rect", { x: column.start, y: row.start, width: column.size, height: row.size, fill: rankColor(rank) }, svg("title", `rank ${rank}`));
  };
  return html("figure",
    svg("svg.picture", { width, height, style: "margin:0", "shape-rendering": "crispEdges" },
      stripes(down, height).map((row) => stripes(across, width).map((column) => part(row, column)))),
    html("figcaption",
      html("code", `(${dimensions.map(formatOf).join(", ")})`),
      html("div.faint", size(layout.bytes), visits > 1 ? `, ${visits} times` : ` from ${duration(since)}`),
      at && link(at)));
}

function clusterView(chosen) {
  if (!report.cluster) return lacking("No cluster run yet", "Build with `--cluster --profile`, run under mpirun, and name `farro.profile` beside the sources.");
  const { ranks, exchanges, arrays } = report.cluster;
  const total = (exchange, field) => sum(exchange.sent.map((it) => it[field]));
  const row = (it, at) => [
    it.at ? link(it.at) : "runtime",
    [it.at && html("div", html("code", shorten(textAt(it.at), 70))), it.advice && html("p.advice", it.advice)],
    html("code", it.arrays.join(", ") || "scalars"), badge(it.advice ? "blocked" : "distributed", it.pattern),
    it.calls.toLocaleString("en"), total(it, 2).toLocaleString("en"),
    html("a", { href: `#cluster/${at}`, title: "Show its traffic alone" }, size(total(it, 3))), duration(it.seconds),
  ];
  const names = ["All sites", ...exchanges.map((it) => `${it.at ? nameOf(it.at) : "runtime"} ${it.arrays.join(" ")} ${it.pattern}`)];
  const phases = (array) => html("div", html("h3", html("code", array.name)),
    html("div.row", array.phases.map((phase, at) => [at > 0 && html("span.faint", "→"), distributionPicture(phase)])));
  return sheet(
    card("", "Traffic",
      html("p", choice("Site", names, (chosen ?? -1) + 1, (at) => (location.hash = at ? `#cluster/${at - 1}` : "#cluster"))),
      html("div.scrolls", trafficMatrix(exchanges[chosen]?.sent ?? exchanges.flatMap((it) => it.sent), ranks))),
    card("", "Distributions, phase by phase",
      html("div.row", range(Math.min(ranks, 16)).map((rank) => key(rankColor(rank), `rank ${rank}`))),
      html("div.row.scrolls", { style: "max-height:400px;gap:0 28px;align-items:start" }, arrays.map(phases))),
    card("wide", "Communication sites", table(["Site", "", "Array", "Pattern", "#Visits", "#Messages", "#Bytes", "#Slowest rank"], exchanges.map(row))),
  );
}
