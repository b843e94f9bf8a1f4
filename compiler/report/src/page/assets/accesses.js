// Plays back the sampled accesses to one array as a heat map, beside the lines that make them.

/** The numbers that make one sample: its source, and three subscripts counted from zero. */
const SAMPLE = 4;
const MOST_CELLS = 64;
const PLAYBACK_SECONDS = 20;
const WINDOWS = { "The last 0.2% of the run": 0.002, "The last 2%": 0.02, "The last 10%": 0.1, "All so far": 1 };

function accessesView(chosen = 0) {
  const array = report.arrays[chosen];
  if (!array) return lacking("No trace yet", "Build with `--trace` or `--trace=NAME`, run the program on a small input, and name `farro.trace` beside the sources.");
  const { samples, sources, rank } = array;
  const count = samples.length / SAMPLE;
  const extents = range(3).map((axis) => most(range(count).map((at) => samples[at * SAMPLE + 1 + axis])) + 1);
  const planes = rank < 2 ? [[1, 0]] : rank < 3 ? [[0, 1]] : [[0, 1], [0, 2], [1, 2]];
  const state = { plane: planes[0], window: count < 5000 ? 0.1 : 0.02, isPlaying: false };
  const canvas = html("canvas.picture", { style: `width:100%;aspect-ratio:${rank < 2 ? 8 : 1.25}` });
  const [caption, cell] = [html("p.faint"), html("span.faint")];
  const slider = html("input", { type: "range", min: 1, max: count, value: Math.ceil(count / 2), "aria-label": "Moment of the run", oninput: () => paint() });

  const lines = [...Map.groupBy(sources.keys(), (at) => `${sources[at].file}:${sources[at].line}`).values()].map((members) => {
    const place = sources[members[0]];
    const row = html("tr", html("td", link(place)), html("td", html("code", shorten(textAt(place), 46))), html("td"));
    return { members, place, row };
  });
  lines.sort((a, b) => a.place.file - b.place.file || a.place.line - b.place.line);

  function paint() {
    const [rows, columns] = state.plane.map((axis) => Math.min(extents[axis], rank < 2 ? 4 * MOST_CELLS : MOST_CELLS));
    const [cells, bySource] = [range(rows * columns).map(() => [0, 0]), sources.map(() => 0)];
    const end = Number(slider.value);
    const start = Math.max(0, end - Math.ceil(state.window * count));
    for (let at = start; at < end; at++) {
      const [y, x] = state.plane.map((axis, it) => Math.floor((samples[at * SAMPLE + 1 + axis] * [rows, columns][it]) / extents[axis]));
      // Older accesses fade, so that the direction of a sweep shows.
      cells[y * columns + x][Number(sources[samples[at * SAMPLE]].writes)] += state.window < 1 ? (at - start + 1) / (end - start) : 1;
      bySource[samples[at * SAMPLE]]++;
    }
    [canvas.width, canvas.height] = [columns, rows];
    const [pen, hottest, tints] = [canvas.getContext("2d"), most(cells.map(sum)), [color("vector"), color("serial")]];
    cells.forEach((heats, at) => heats.forEach((heat, writes) => {
      [pen.fillStyle, pen.globalAlpha] = [tints[writes], Math.sqrt(heat / hottest) || 0];
      pen.fillRect(at % columns, Math.floor(at / columns), 1, 1);
    }));
    for (const { members, row } of lines) {
      const parts = members.map((at) => [bySource[at] / (end - start), sources[at].writes ? "serial" : "vector"]);
      row.lastChild.replaceChildren(bar(parts));
      row.classList.toggle("chosen", members.includes(samples[(end - 1) * SAMPLE]));
    }
    const side = (axis, way) => `dimension ${axis + 1} runs ${way}, ${counted(extents[axis], "element")}`;
    const sides = [rank > 1 && side(state.plane[0], "down"), side(state.plane[1], "across")];
    caption.textContent = `Sample ${end.toLocaleString("en")} of ${count.toLocaleString("en")}; ${sides.filter(Boolean).join("; ")}.`;
  }
  canvas.addEventListener("pointermove", ({ offsetX, offsetY }) => {
    const shares = [offsetY / canvas.clientHeight, offsetX / canvas.clientWidth];
    const position = (axis) => (state.plane.includes(axis) ? 1 + Math.floor(shares[state.plane.indexOf(axis)] * extents[axis]) : ":");
    cell.textContent = `position (${range(rank).map(position).join(", ")})`;
  });

  function step() {
    if (!state.isPlaying || !canvas.isConnected) return;
    slider.value = Number(slider.value) + Math.ceil(count / (60 * PLAYBACK_SECONDS));
    paint();
    if (Number(slider.value) < count) requestAnimationFrame(step);
    else toggle();
  }
  function toggle() {
    state.isPlaying = !state.isPlaying;
    play.textContent = state.isPlaying ? "Pause" : "Play";
    if (state.isPlaying && Number(slider.value) === count) slider.value = 1;
    step();
  }
  const play = html("button.play", { onclick: toggle, style: "width:68px" }, "Play");
  const set = (change) => paint(Object.assign(state, change));
  const title = ({ names: [name, ...others] }) => name + (others.length ? ` (also ${shorten(others.join(", "), 30)})` : "");
  paint();
  return sheet(
    html("div.card.wide.row",
      choice("Array", report.arrays.map(title), chosen, (at) => (location.hash = `#accesses/${at}`)),
      planes.length > 1 && choice("Plane", planes.map(([a, b]) => `Dimensions ${a + 1} and ${b + 1}`), 0, (at) => set({ plane: planes[at] })),
      choice("Window", Object.keys(WINDOWS), Object.values(WINDOWS).indexOf(state.window), (at) => set({ window: Object.values(WINDOWS)[at] })),
      play, slider),
    card("", ["Accesses to ", html("code", array.names[0])], html("p.row", key("var(--vector)", "reads"), key("var(--serial)", "writes"), cell), canvas, caption),
    card("", "The lines that make them", html("div.scrolls", { style: "max-height:560px" }, html("table", lines.map((it) => it.row)))),
  );
}
