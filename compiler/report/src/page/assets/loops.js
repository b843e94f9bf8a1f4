// The list of loops, hottest first, with each one's verdict, conflict and source.

const loopFilter = { kind: 0, words: "" };
const LOOP_KINDS = {
  All: () => true,
  Blocked: isBlocked,
  Threaded: (loop) => loop.verdicts.includes("threaded"),
  Vectorized: (loop) => loop.verdicts.includes("vectorized"),
};

function loopItem(loop, at) {
  const where = [procedures[loop.procedure]?.name, nameOf(loop)].filter(Boolean).join(" · ");
  const [seconds, serial] = [loop.seconds ?? 0, Math.min(loop.serial ?? 0, loop.seconds ?? 0)];
  return html("a.item", { href: `#loops/${at}`, "data-loop": at },
    html("div", html("code.clipped", textAt(loop)), run && html("span.number", duration(seconds))),
    html("div", html("span.faint.clipped", where), html("span.number", badges(loop).slice(0, 2))),
    run && bar([[serial / run.seconds, "serial", "on one thread"], [(seconds - serial) / run.seconds, "parallel"]]));
}

/** Made once, so that it keeps its place while the user goes from loop to loop. */
let loopList;

function makeLoopList() {
  const list = html("div.list");
  const refresh = (change) => {
    Object.assign(loopFilter, change);
    const words = (loop) => `${nameOf(loop)} ${procedures[loop.procedure]?.name} ${textAt(loop)}`.toLowerCase();
    const passes = (loop) => Object.values(LOOP_KINDS)[loopFilter.kind](loop) && words(loop).includes(loopFilter.words);
    list.replaceChildren();
    loops.forEach((loop, at) => passes(loop) && list.append(loopItem(loop, at)));
    if (!list.firstChild) list.append(html("p.item.faint", "No loop matches."));
  };
  refresh({});
  const oninput = (event) => refresh({ words: event.target.value.toLowerCase() });
  return html("div.side",
    html("div.row",
      html("input", { type: "search", placeholder: "File, procedure or text", "aria-label": "Find a loop", oninput }),
      choice("Kind of loop", Object.keys(LOOP_KINDS), 0, (kind) => refresh({ kind }))),
    list);
}

function conflictSide(side, title) {
  const step = (call) => html("li", link(call), " ", html("code", shorten(textAt(call), 48)));
  const name = procedures[side.procedure]?.name;
  return html("div.conflict",
    html("h3", title, " · ", link(side), name && ` in ${name}`),
    excerpt([side], side.mark),
    side.chain.length > 0 && [html("h3", "Reached from the loop through"), html("ol.chain", side.chain.map(step))],
    side.slice.length > 1 && [html("h3", "Statements that feed it"), excerpt(side.slice)]);
}

/** How long each thread worked in a loop that took `seconds`, and how long it did not. */
function balance({ busy, seconds }) {
  const meter = (thread, at) => [
    html("span.faint", threadName(thread)),
    bar([[busy[at] / seconds, "parallel", "working"], [1 - busy[at] / seconds, "waiting", "waiting"]]),
    html("span.faint", `${duration(busy[at])} working, ${duration(Math.max(0, seconds - busy[at]))} waiting`),
  ];
  const excess = most(busy) / (sum(busy) / busy.length) - 1;
  return [html("h3", `The busiest thread works ${percent(excess)} longer than the mean`), html("div.meters", run.threads.map(meter))];
}

function verdictCard(loop) {
  const facts = [
    run && `${duration(loop.seconds ?? 0)}, ${percent((loop.seconds ?? 0) / run.seconds)} of the run`,
    loop.trips && `started ${counted(loop.trips[0], "time")}, with ${counted(Math.round(loop.trips[1] / loop.trips[0]), "iteration")} on average`,
  ];
  const prices = loop.candidates.map((it) => `${it.plan} ${it.cycles.toLocaleString("en")}${it.kept ? " (kept)" : ""}`);
  const sides = loop.conflict.length === 2 ? ["One iteration writes", "Another one touches"] : ["What blocks it"];
  const sentence = (text) => prose(/^(it|its|the|if|no|several|a) /.test(text) ? `${text[0].toUpperCase()}${text.slice(1)}.` : `${text}.`);
  return card("verdict", null,
    html("div.row", html("h2", nameOf(loop)), html("span", badges(loop)), html("span.faint", facts.filter(Boolean).join("; "))),
    html("p", sentence(loop.reason)),
    prices.length > 0 && note(`Estimated cycles: ${prices.join(", ")}.`),
    loop.advice && html("p.advice", canBeFreed(loop) && html("b", "To free it: "), canBeFreed(loop) ? prose(`${loop.advice}.`) : sentence(loop.advice)),
    loop.verdicts.includes("threaded") && loop.busy?.length > 1 && sum(loop.busy) > 0 && balance(loop),
    html("div.pair", loop.conflict.map((side, at) => conflictSide(side, sides[at]))));
}

/** A whole file with its verdicts and times. */
function sourceCard({ file, line, last }, guilty = []) {
  const [heat, verdicts] = [new Map(), new Map()];
  for (const [inFile, at, seconds] of run?.lines ?? []) if (inFile === file) heat.set(at, (heat.get(at) ?? 0) + seconds);
  loops.forEach((loop, at) => loop.file === file && verdicts.set(loop.line, html("a.badges", { href: `#loops/${at}`, title: loop.reason }, badges(loop))));
  const [all, hottest] = [sum(run?.lines.map((it) => it[2]) ?? []), most(run?.lines.map((it) => it[2]) ?? [])];
  const listing = html("div.code.source");
  for (const at of range(files[file].lines.length).map((it) => it + 1)) {
    const style = heat.has(at) && `background:color-mix(in srgb,var(--serial) ${6 + 44 * Math.min(1, heat.get(at) / hottest)}%,transparent)`;
    const before = run && html("span.heat", { style, title: style && duration(heat.get(at)) }, style && percent(heat.get(at) / all));
    const row = codeLine(file, at, { before, after: verdicts.get(at) });
    row.classList.toggle("chosen", at >= line && at <= last);
    row.classList.toggle("guilty", guilty.some((side) => side.file === file && at >= side.line && at <= side.last));
    listing.append(row);
  }
  queueMicrotask(() => reveal(listing, line));
  const chooser = choice("File", files.map((it) => it.path), file, (at) => (location.hash = `#source/${at}/0`));
  return card("fills", null, html("p", chooser), listing);
}

function besideLoopList(chosen, ...cards) {
  loopList ??= makeLoopList();
  const list = loopList.querySelector(".list");
  const { scrollTop } = list;
  list.querySelector("[aria-current]")?.removeAttribute("aria-current");
  const item = list.querySelector(`[data-loop="${chosen}"]`);
  item?.setAttribute("aria-current", "true");
  queueMicrotask(() => {
    list.scrollTop = scrollTop;
    item?.scrollIntoView({ block: "nearest" });
  });
  return html("div.split", loopList, html("div.detail", cards));
}

function loopsView(at = 0) {
  const loop = loops[at];
  return loop ? besideLoopList(at, verdictCard(loop), sourceCard(loop, loop.conflict)) : sourceView();
}

function sourceView(file = 0, line = 0) {
  return besideLoopList(-1, files[file] && sourceCard({ file, line, last: line }));
}
