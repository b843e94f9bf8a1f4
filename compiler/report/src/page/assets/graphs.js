// The call graph, and the macrotask graphs of one procedure with their schedules.

const NODE = { width: 196, height: 44, across: 216, down: 58 };
/** A larger call graph shows only the procedures near the chosen one. */
const MOST_NODES = 80;

/** Draws nodes in layers, each after all those that have an edge to it. Edges go from earlier nodes to later ones. */
function drawGraph(nodes, edges, runsAcross) {
  const layers = [];
  const spots = [];
  nodes.forEach((_, at) => {
    const layer = most(edges.filter((edge) => edge.to === at).map((edge) => spots[edge.from].layer + 1));
    spots.push({ layer, place: (layers[layer] ??= []).push(at) - 1 });
  });
  const widest = most(layers.map((layer) => layer.length));
  const corner = (at) => {
    const place = spots[at].place + (widest - layers[spots[at].layer].length) / 2;
    return runsAcross ? [spots[at].layer * (NODE.across + 30), place * NODE.down] : [place * NODE.across, spots[at].layer * (NODE.down + 22)];
  };
  const curve = ({ from, to, label }) => {
    const [[x, y], [u, v], { width, height }] = [corner(from), corner(to), NODE];
    const d = runsAcross
      ? `M${x + width},${y + height / 2} C${u - 25},${y + height / 2} ${u - 25},${v + height / 2} ${u},${v + height / 2} m-6,-4 l6,4 l-6,4`
      : `M${x + width / 2},${y + height} C${x + width / 2},${v - 16} ${u + width / 2},${v - 24} ${u + width / 2},${v} m-4,-6 l4,6 l4,-6`;
    return svg(`path.edge.${[from, to].some((end) => nodes[end].isChosen) ? "chosen" : ""}`, { d }, label && svg("title", label));
  };
  const box = ({ href, title, subtitle, tooltip, classes, isChosen, share }, at) =>
    svg("a", { href }, svg(`g.node.${classes}.${isChosen ? "chosen" : ""}`, { transform: `translate(${corner(at)})` },
      svg("title", tooltip),
      svg("rect", { width: NODE.width, height: NODE.height, rx: 7 }),
      svg("text", { x: 10, y: 17, "font-weight": 600 }, shorten(title, 27)),
      svg("text.faint", { x: 10, y: 32 }, shorten(subtitle, 32)),
      share > 0 && svg("rect", { x: 10, y: 37, height: 3, rx: 1.5, width: Math.min(share, 1) * (NODE.width - 20), fill: "var(--accent)" })));
  const [width, height] = [0, 1].map((axis) => most(nodes.map((_, at) => corner(at)[axis])) + [NODE.width, NODE.height][axis] + 4);
  return html("div.scrolls", svg("svg", { width, height, viewBox: `-2 -2 ${width} ${height}` }, edges.map(curve), nodes.map(box)));
}

function callGraph(chosen) {
  const shown = new Set(procedures.length > MOST_NODES ? [chosen] : procedures.keys());
  for (const near of shown) {
    const callers = procedures.flatMap((caller, at) => (caller.calls.includes(near) ? [at] : []));
    for (const next of [...procedures[near].calls, ...callers]) if (shown.size < MOST_NODES) shown.add(next);
  }
  const [order, seen] = [[], new Set()];
  const visit = (at) => {
    if (seen.has(at) || !shown.has(at)) return;
    seen.add(at);
    procedures[at].calls.toReversed().forEach(visit);
    order.unshift(at);
  };
  [...shown].reverse().forEach(visit);
  const edges = order.flatMap((caller, from) => procedures[caller].calls.map((callee) => ({ from, to: order.indexOf(callee) })));
  const node = (at) => {
    const { name, seconds, io, opaque } = procedures[at];
    const facts = [seconds != null && duration(seconds), io && "I/O", opaque.length > 0 && "opaque"].filter(Boolean);
    const isThreaded = loops.some((loop) => loop.procedure === at && loop.verdicts.includes("threaded"));
    return {
      href: `#calls/${at}`, title: name, tooltip: `${name}, ${nameOf(procedures[at])}`, share: run && seconds / run.seconds,
      subtitle: [...facts, nameOf(procedures[at])].join(" · "), classes: isThreaded ? "threaded" : "", isChosen: at === chosen,
    };
  };
  return drawGraph(order.map(node), edges.filter(({ from, to }) => from < to), true);
}

const taskColor = (at) => `hsl(${(215 + 47 * at) % 360} 52% 46%)`;

/** What each thread ran, in the order of the source. Macrotasks that run side by side start together. */
function schedule(nodes) {
  const steps = [];
  nodes.forEach((node, at) => {
    if (!node.busy) return;
    const last = steps.at(-1);
    if (node.task && last && nodes[last[0]].task) last.push(at);
    else steps.push([at]);
  });
  const load = (step, thread) => sum(step.map((at) => nodes[at].busy[thread]));
  const lengths = steps.map((step) => most(run.threads.map((_, thread) => load(step, thread))));
  if (sum(lengths) === 0) return null;
  const lane = (thread, number) => {
    const seconds = (at) => nodes[at].busy[number];
    const piece = (length, style, label, title) =>
      length > 0 && html("div.clipped", { title, style: `flex:${length / sum(lengths)} 0 0;color:#fff;text-align:center;line-height:24px;${style}` }, label);
    const pieces = steps.map((step, at) => [
      step.map((it) => piece(seconds(it), `background:${taskColor(it)}`, seconds(it) > sum(lengths) / 20 ? `line ${nodes[it].line}` : "", `${textAt(nodes[it])}: ${duration(seconds(it))}`)),
      piece(lengths[at] - load(step, number), "", ""),
    ]);
    return [html("span.faint", threadName(thread)), html("div.bar.tall", { style: "margin:0" }, pieces)];
  };
  return [html("h3", `Schedule, summed over the run: ${duration(sum(lengths))}`), html("div.lanes", run.threads.map(lane))];
}

function macrotaskCard({ around, nodes }, procedure) {
  const node = (it) => {
    const facts = [`line ${it.line}`, it.busy && duration(most(it.busy)), it.task ? "task" : it.verdicts?.[0]];
    return {
      href: `#source/${it.file}/${it.line}`, title: it.statements > 1 ? counted(it.statements, "statement") : textAt(it), tooltip: textAt(it),
      subtitle: facts.filter(Boolean).join(" · "), classes: it.task ? "threaded" : (it.verdicts?.[0] ?? ""), share: it.busy && most(it.busy) / run.seconds,
    };
  };
  const edges = nodes.flatMap((it, to) => it.needs.map(({ from, names }) => ({ from, to, label: names.join(", ") || "input, output or opaque calls" })));
  return card("wide.macrotasks", around ? ["Macrotasks in ", html("code", textAt(around)), " at ", link(around)] : `Macrotasks of ${procedure.name}`,
    note("An arrow marks a variable that orders two of them; point at it for the names. Those marked “task” run side by side."),
    drawGraph(nodes.map(node), edges, false),
    run && schedule(nodes));
}

function callsView(chosen) {
  const weight = (it) => (it.seconds ?? 0) + (it.blocks.length > 0) / 1e3;
  const procedure = procedures[chosen] ?? procedures.toSorted((a, b) => weight(b) - weight(a))[0];
  if (!procedure) return lacking("No procedures", "The sources hold no code.");
  chosen = procedures.indexOf(procedure);
  return sheet(
    card("wide", "Call graph",
      html("p.row", choice("Procedure", procedures.map((it) => it.name), chosen, (at) => (location.hash = `#calls/${at}`)),
        link(procedure), html("span", kindsOf(procedure)), key("var(--parallel)", "has threaded loops")),
      callGraph(chosen)),
    procedure.blocks.toReversed().map((block) => macrotaskCard(block, procedure)),
    procedure.blocks.length === 0 && card("wide", `Macrotasks of ${procedure.name}`, note("No block of it has more than one loop or call.")),
  );
}
