// Chooses the view from the address, so that links and the back button work.

const TABS = { overview: "Overview", loops: "Loops", calls: "Calls and tasks", timeline: "Timeline", cluster: "Cluster", accesses: "Accesses" };
const VIEWS = new Map(Object.entries({
  overview, loops: loopsView, source: sourceView, calls: callsView, timeline: timelineView, cluster: clusterView, accesses: accessesView,
}));

let shownView;

function render() {
  const [wanted, ...numbers] = location.hash.slice(1).split("/");
  const name = VIEWS.has(wanted) ? wanted : "overview";
  const current = name === "source" ? "loops" : name;
  const tab = ([view, title]) => html("a", { href: `#${view}`, "aria-current": view === current && "page" }, title);
  document.querySelector("nav").replaceChildren(...Object.entries(TABS).map(tab));
  const main = document.querySelector("main");
  const [scrollTop, hadFocus] = [name === shownView ? main.scrollTop : 0, document.activeElement];
  main.replaceChildren(VIEWS.get(name)(...numbers.map((number) => parseInt(number) || 0)));
  [main.scrollTop, shownView] = [scrollTop, name];
  hadFocus?.focus({ preventScroll: true });
}

function setTheme(isDark) {
  document.documentElement.dataset.theme = isDark ? "dark" : "light";
  document.getElementById("theme").textContent = isDark ? "Light" : "Dark";
  render();
}

const prefersDark = matchMedia("(prefers-color-scheme: dark)");
const mainFile = files[procedures.find((it) => it.isMain)?.file ?? 0];
document.getElementById("program").textContent = mainFile?.path.split("/").pop() ?? "";
document.title = `${document.querySelector("h1").textContent} report`;
document.getElementById("theme").addEventListener("click", () => setTheme(document.documentElement.dataset.theme !== "dark"));
prefersDark.addEventListener("change", () => setTheme(prefersDark.matches));
addEventListener("hashchange", render);
setTheme(prefersDark.matches);
