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

function formatOf([extent, block, ranks]) {
  return ranks === 1 ? "*" : block * ranks >= extent ? "BLOCK" : block === 1 ? "CYCLIC" : `CYCLIC(${block})`;
}

/** Two dimensions of an array, with each element in the colour of its rank. The first runs down. */
function distributionPicture({ axes, at, since, visits }) {
  const spread = range(axes.length).sort((a, b) => (axes[b][2] > 1) - (axes[a][2] > 1)).slice(0, 2).sort((a, b) => a - b);
  const [down, across] = spread.length > 1 ? spread : [null, spread[0]];
  const [height, width] = [down, across].map((axis) => Math.max(1, Math.min(axes[axis]?.[0] ?? 1, 160)));
  const canvas = html("canvas.picture", { width, height, style: `width:160px;height:${down == null ? 32 : 160}px` });
  const share = (axis, pixel, pixels) => {
    if (axis == null) return 0;
    const [extent, block, ranks] = axes[axis];
    // Blocks thinner than a few pixels are drawn wider, or they would blur.
    const blockPixels = Math.max((block * pixels) / Math.max(extent, 1), pixels < 160 ? 1 : 4);
    return (Math.floor(pixel / blockPixels) % ranks) * axes.slice(0, axis).reduce((all, it) => all * it[2], 1);
  };
  const pen = canvas.getContext("2d");
  for (const y of range(height)) {
    for (const x of range(width)) {
      pen.fillStyle = axes.every((it) => it[2] === 1) ? color("waiting") : rankColor(share(down, y, height) + share(across, x, width));
      pen.fillRect(x, y, 1, 1);
    }
  }
  return html("figure", canvas, html("figcaption",
    html("code", `(${axes.map(formatOf).join(", ")})`),
    html("div.faint", axes.map(([extent]) => extent).join(" × "), visits > 1 ? `, ${visits} times` : `, from ${duration(since)}`),
    at && link(at)));
}

function clusterView(chosen) {
  if (!report.cluster) return lacking("No cluster run yet", "Build with `--cluster --profile`, run under mpirun, and name `farro.profile` beside the sources.");
  const { ranks, exchanges, arrays } = report.cluster;
  const total = (exchange, field) => sum(exchange.sent.map((it) => it[field]));
  const row = (it, at) => [
    it.at ? link(it.at) : it.place || "runtime",
    [it.at && html("div", html("code", shorten(textAt(it.at), 70))), it.advice && html("p.advice", it.advice)],
    html("code", it.array), badge(it.advice ? "blocked" : "distributed", it.pattern),
    it.calls.toLocaleString("en"), total(it, 2).toLocaleString("en"),
    html("a", { href: `#cluster/${at}`, title: "Show its traffic alone" }, size(total(it, 3))), duration(it.seconds),
  ];
  const names = ["All sites", ...exchanges.map((it) => `${it.at ? nameOf(it.at) : "runtime"} ${it.array}, ${it.pattern}`)];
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
