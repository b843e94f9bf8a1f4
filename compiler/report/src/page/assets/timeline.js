// What each thread of each rank did, moment by moment.

const LANE_PIXELS = 1600;

/** A thread's stretches, each with its start and end in seconds. */
function stretchesOf(thread) {
  let end = thread.start;
  return thread.stretches.map(([activity, loop, milliseconds]) => ({ activity, loop, start: end, end: (end += milliseconds / 1000) }));
}

/** Each column of pixels is shared out among the activities in it, so that short ones show too. */
function paintLane(canvas, stretches, [from, to]) {
  const columns = range(LANE_PIXELS).map(() => ({}));
  for (const { activity, start, end } of stretches) {
    const [left, right] = [start, end].map((time) => ((time - from) / (to - from)) * LANE_PIXELS);
    for (let x = Math.max(0, Math.floor(left)); x < Math.min(right, LANE_PIXELS); x++) {
      columns[x][activity] = (columns[x][activity] ?? 0) + Math.min(right, x + 1) - Math.max(left, x);
    }
  }
  const [pen, tints] = [canvas.getContext("2d"), Object.keys(ACTIVITIES).map((activity) => [activity, color(activity)])];
  pen.clearRect(0, 0, canvas.width, canvas.height);
  columns.forEach((column, x) => {
    let y = canvas.height;
    for (const [activity, tint] of tints.filter(([it]) => column[it])) {
      pen.fillStyle = tint;
      pen.fillRect(x, (y -= column[activity] * canvas.height), 1, column[activity] * canvas.height);
    }
  });
}

function timelineView() {
  if (!run) return lacking("No timeline yet", HOW_TO_PROFILE);
  const HINT = "Drag to zoom in. Click to go to the loop.";
  const [ticks, status] = [html("div.ticks"), html("p.faint", HINT)];
  let shown, dragStart;
  const timeAt = (event) => shown[0] + (event.offsetX / event.target.clientWidth) * (shown[1] - shown[0]);
  const lanes = run.threads.map((thread) => {
    const stretches = stretchesOf(thread);
    const under = (event) => stretches.find((stretch) => stretch.end > timeAt(event));
    const onpointermove = (event) => {
      const { activity, loop } = under(event) ?? {};
      const where = loop == null ? "" : ` in ${nameOf(loops[loop])}, ${textAt(loops[loop])}`;
      status.textContent = activity ? `At ${duration(timeAt(event))}, ${threadName(thread)}: ${ACTIVITIES[activity]}${where}` : HINT;
    };
    const onpointerup = (event) => {
      const ends = [dragStart ?? timeAt(event), timeAt(event)].sort((a, b) => a - b);
      if (ends[1] - ends[0] > (shown[1] - shown[0]) / 200) show(ends);
      else if (under(event)?.loop != null) location.hash = `#loops/${under(event).loop}`;
      dragStart = null;
    };
    const handlers = { onpointermove, onpointerup, onpointerdown: (event) => (dragStart = timeAt(event)), onpointerleave: () => (status.textContent = HINT) };
    return { thread, stretches, canvas: html("canvas", { width: LANE_PIXELS, height: 60, ...handlers }) };
  });
  function show([from, to]) {
    shown = [from, to];
    lanes.forEach(({ canvas, stretches }) => paintLane(canvas, stretches, shown));
    ticks.replaceChildren(...range(6).map((at) => html("span", duration(from + ((to - from) * at) / 5))));
  }
  show([0, run.seconds]);
  const used = Object.entries(ACTIVITIES).filter(([activity]) => run.threads.some((thread) => thread.totals[activity] > 0));
  const row = (thread) => [threadName(thread), ...used.map(([activity]) => duration(thread.totals[activity] ?? 0)), activityBar(thread.totals)];
  return sheet(
    card("wide", "Timeline",
      html("div.row", used.map(([activity, name]) => key(`var(--${activity})`, name)),
        html("button", { style: "margin-left:auto", onclick: () => show([0, run.seconds]) }, "Whole run")),
      html("div.lanes", lanes.map(({ thread, canvas }) => [html("span.faint", threadName(thread)), canvas]), html("span"), ticks),
      status),
    card("wide", "Threads", table(["", ...used.map(([, name]) => `#${name}`), ""], run.threads.map(row))),
  );
}
