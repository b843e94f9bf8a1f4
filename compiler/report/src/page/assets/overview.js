// The first view: where the time goes, what Amdahl's law leaves, and where to start.

/** The seconds of each activity, over all threads, for the mean rank. */
function totals() {
  const of = (activity) => sum(run.threads.map((thread) => thread.totals[activity] ?? 0)) / run.ranks;
  return Object.fromEntries(Object.keys(ACTIVITIES).map((activity) => [activity, of(activity)]));
}

function amdahl() {
  const { parallel, serial, io, opaque, messages } = totals();
  const share = parallel / (parallel + serial + io + opaque + messages || 1);
  return { share, threads: Math.round(run.threads.length / run.ranks), speedUp: (threads) => 1 / (1 - share + share / threads) };
}

function amdahlCard() {
  const { share, threads, speedUp } = amdahl();
  const counts = range(8).map((power) => 2 ** power);
  const x = (count) => 30 + (Math.log2(count) / 7) * 500;
  const y = (gain) => 150 - (gain / Math.max(2, speedUp(128))) * 125;
  const curve = range(71).map((step) => `${x(2 ** (step / 10))},${y(speedUp(2 ** (step / 10)))}`);
  const point = (count) => [
    svg("circle", { cx: x(count), cy: y(speedUp(count)), r: count === threads ? 5 : 3, fill: "var(--parallel)" }),
    svg("text", { x: x(count), y: y(speedUp(count)) - 10, "text-anchor": "middle" }, `${speedUp(count).toFixed(1)}×`),
    svg("text.faint", { x: x(count), y: 166, "text-anchor": "middle" }, String(count)),
  ];
  const limit = share > 0.999 ? "over 1000×" : `${speedUp(Infinity).toFixed(share > 0.95 ? 0 : 1)}×`;
  return card(
    "", "What Amdahl's law leaves",
    note(`${percent(share)} of the work is in parallel regions, so no number of threads can gain more than ${limit} over one.`),
    svg("svg", { viewBox: "0 0 560 186", role: "img", "aria-label": "Best speed-up by number of threads" },
      svg("line.grid", { x1: 20, x2: 540, y1: 150, y2: 150 }),
      svg("polyline", { points: curve.join(" "), fill: "none", stroke: "var(--parallel)", "stroke-width": 2 }),
      counts.map(point),
      svg("text.faint", { x: 280, y: 183, "text-anchor": "middle" }, "threads")),
  );
}

function activityBar(seconds, classes) {
  const all = sum(Object.values(seconds));
  return bar(Object.entries(ACTIVITIES).map(([it, name]) => [(seconds[it] ?? 0) / all, it, name]), classes);
}

function activityCard() {
  const seconds = totals();
  const row = ([activity, name]) =>
    [key(`var(--${activity})`, name), duration(seconds[activity]), percent(seconds[activity] / sum(Object.values(seconds)))];
  const rows = Object.entries(ACTIVITIES).filter(([activity]) => seconds[activity] > 0).map(row);
  return card("", "Where the threads' time goes", activityBar(seconds, "tall"), table(["Activity", "#Time", "#Share"], rows));
}

function blockedCard() {
  const blocked = loops.map((loop, at) => ({ ...loop, at })).filter(isBlocked);
  const gain = (loop) => (run && loop.serial >= run.seconds / 100 ? loop.serial : 0);
  blocked.sort((a, b) => gain(b) - gain(a) || canBeFreed(b) - canBeFreed(a));
  const row = (loop) => [
    html("a", { href: `#loops/${loop.at}` }, nameOf(loop)),
    html("code", shorten(textAt(loop), 28)),
    prose(loop.advice),
    ...(run ? [duration(loop.serial ?? 0)] : []),
  ];
  const headings = ["Loop", "", "What would free it", ...(run ? ["#On one thread"] : [])];
  return card("wide", "Blocked loops to look at first", blocked.length ? table(headings, blocked.slice(0, 6).map(row)) : note("No loop is blocked."));
}

const kindsOf = (procedure) => [
  (procedure.opaque.length === 0 && !procedure.io) || loops.some((loop) => procedures[loop.procedure] === procedure) ? badge("compute") : null,
  procedure.io && badge("io", "I/O"),
  procedure.opaque.length > 0 && [badge("opaque"), html("span.faint", `calls ${shorten(procedure.opaque.join(", "), 60)}`)],
];

function procedureCard() {
  const sorted = procedures.map((procedure, at) => [procedure, at]).sort(([a], [b]) => (b.own ?? 0) - (a.own ?? 0));
  const times = (it) => [duration(it.seconds ?? 0), duration(it.own ?? 0), bar([[it.own / sum(run.lines.map((line) => line[2])), "accent"]])];
  const row = ([procedure, at]) =>
    [html("a", { href: `#calls/${at}` }, procedure.name), link(procedure), kindsOf(procedure), ...(run ? times(procedure) : [])];
  const headings = ["Procedure", "Source", "Kind", ...(run ? ["#With callees", "#Own, all threads", ""] : [])];
  return card("wide", "Procedures", table(headings, sorted.slice(0, 500).map(row)));
}

function overview() {
  const figure = (value, label) => html("div.card", html("b", String(value)), html("span.faint", label));
  const having = (verdict) => loops.filter((loop) => loop.verdicts.includes(verdict)).length;
  const crew = run && counted(amdahl().threads, "thread") + (run.ranks > 1 ? ` on each of ${run.ranks} ranks` : "");
  return sheet(
    html("div.figures.wide",
      run && figure(duration(run.seconds), `with ${crew}`),
      figure(loops.length, "loops and array statements"),
      figure(having("threaded"), "threaded"),
      figure(having("vectorized"), "vectorized"),
      figure(loops.filter(isBlocked).length, "blocked")),
    run ? [activityCard(), amdahlCard()] : card("wide", "No times yet", note(HOW_TO_PROFILE)),
    blockedCard(),
    procedureCard(),
  );
}

const HOW_TO_PROFILE = "Build with `--profile`, run the program, and name `farro.profile` beside the sources when you ask for the report.";
