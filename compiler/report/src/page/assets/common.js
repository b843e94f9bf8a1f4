// What all views share. Strings reach the page only as text nodes and attribute values.

const report = JSON.parse(document.getElementById("data").textContent);
const { files, loops, procedures, run } = report;

function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (value != null && value !== false) element.setAttribute(name, value);
  }
  element.append(...children.flat(Infinity).filter((child) => child != null && child !== false));
  return element;
}

/** `tag` may carry classes, as in `div.card.wide`. The attributes may be left out. */
function maker(create) {
  return (tag, ...children) => {
    const [name, ...classes] = tag.split(".");
    const attributes = children[0]?.constructor === Object ? children.shift() : {};
    const element = fill(create(name), attributes, children);
    element.classList.add(...classes.filter(Boolean));
    return element;
  };
}
const html = maker((name) => document.createElement(name));
const svg = maker((name) => document.createElementNS("http://www.w3.org/2000/svg", name));

const sum = (numbers) => numbers.reduce((total, number) => total + number, 0);
const most = (numbers) => numbers.reduce((largest, number) => Math.max(largest, number), 0);
const range = (length) => Array.from({ length }, (_, at) => at);
const color = (name) => getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();
const counted = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
const percent = (share) => `${(100 * share).toFixed(share > 0 && share < 0.1 ? 1 : 0)}%`;
const duration = (seconds) => (seconds >= 1 ? `${seconds.toFixed(2)} s` : `${(1000 * seconds).toFixed(0)} ms`);
const shorten = (text, length) => (text.length > length ? `${text.slice(0, length - 1)}…` : text);

function size(bytes) {
  const power = Math.min(4, Math.floor(Math.log10(Math.max(bytes, 1)) / 3));
  return `${(bytes / 1000 ** power).toFixed(power ? 1 : 0)} ${["B", "kB", "MB", "GB", "TB"][power]}`;
}

const ACTIVITIES = {
  parallel: "parallel compute",
  serial: "serial compute",
  io: "input and output",
  opaque: "opaque code",
  messages: "messages",
  waiting: "waiting",
  idle: "idle",
};

const textAt = (place) => (files[place.file].lines[place.line - 1] ?? "").trim();
const nameOf = (place) => `${files[place.file].path.split("/").pop()}:${place.line}`;
const link = (place) => html("a", { href: `#source/${place.file}/${place.line}`, title: files[place.file].path }, nameOf(place));
const threadName = (thread) => (run.ranks > 1 ? `rank ${thread.rank}, ` : "") + `thread ${thread.number}`;
const isBlocked = (loop) => loop.advice != null;
const canBeFreed = (loop) => !loop.advice.startsWith("no directive");
const badge = (kind, text = kind) => html(`span.badge.${kind}`, text);
const badges = (loop) =>
  (isBlocked(loop) ? [...loop.verdicts.filter((it) => it !== "serial"), "blocked"] : loop.verdicts).map((it) => badge(it));
const key = (tint, ...text) => html("span.key", html("i", { style: `background:${tint}` }), text);
const card = (classes, title, ...children) => html(`section.card.${classes}`, title && html("h2", title), children);
const note = (text) => html("p.faint", prose(text));
const sheet = (...cards) => html("div.sheet", cards);
const lacking = (title, how) => sheet(card("wide", title, note(how)));

/** Text in which backquotes mark code. */
function prose(text) {
  return text.split("`").map((part, at) => (at % 2 ? html("code", part) : part));
}

/** Each part is a share of the whole, a colour's name and perhaps a tooltip. */
function bar(parts, classes = "") {
  const part = ([share, tint, title]) => html("div", { title, style: `width:${100 * share}%;background:var(--${tint})` });
  return html(`div.bar.${classes}`, parts.filter(([share]) => share > 0).map(part));
}

/** A heading that starts with `#` is that of a column of numbers. */
function table(headings, rows) {
  const cell = (tag) => (content, at) => html(headings[at].startsWith("#") ? `${tag}.number` : tag, [content]);
  const head = html("tr", headings.map((heading) => heading.replace("#", "")).map(cell("th")));
  return html("div.scrolls", html("table", head, rows.map((row) => html("tr", row.map(cell("td"))))));
}

function choice(label, options, chosen, choose) {
  const option = (text, at) => html("option", { selected: at === chosen }, text);
  return html("select", { "aria-label": label, onchange: (event) => choose(event.target.selectedIndex) }, options.map(option));
}

const KEYWORDS =
  "allocatable|allocate|call|case|character|common|complex|contains|continue|cycle|data|deallocate|dimension|do|" +
  "double|else|elseif|elsewhere|end|enddo|endif|exit|forall|function|goto|if|implicit|include|integer|intent|logical|" +
  "module|none|parameter|precision|print|program|read|real|return|save|select|stop|subroutine|then|type|use|where|while|write";
const TOKEN = new RegExp(`(!.*)|('[^']*'|"[^"]*")|\\b(${KEYWORDS})\\b`, "gi");

function highlight(text) {
  const parts = [];
  let done = 0;
  for (const token of text.matchAll(TOKEN)) {
    parts.push(text.slice(done, token.index), html(`span.${token[1] ? "comment" : token[2] ? "string" : "keyword"}`, token[0]));
    done = token.index + token[0].length;
  }
  return [...parts, text.slice(done)];
}

/** One numbered line. `mark` is a first line and column, and a last line and column. */
function codeLine(file, line, { mark, before, after, indent = 0 } = {}) {
  const text = files[file].lines[line - 1] ?? "";
  const isComment = /\.(f|for|ftn|f77|h)$/i.test(files[file].path) && /^[c*]/i.test(text);
  let parts = isComment ? html("span.comment", text) : highlight(text.slice(indent));
  if (mark && line >= mark[0] && line <= mark[2]) {
    const [from, to] = [line === mark[0] ? mark[1] : indent, line === mark[2] ? mark[3] : text.length];
    parts = [highlight(text.slice(indent, from)), html("mark", text.slice(from, to)), highlight(text.slice(to))];
  }
  return html("div.line", { "data-line": line }, html("span", String(line)), before, html("span", [parts]), after);
}

/** Some statements, without the indentation that they share. */
function excerpt(places, mark) {
  const lines = places.flatMap(({ file, line, last }) => range(last - line + 1).map((at) => [file, line + at]));
  const indents = lines.map(([file, line]) => (files[file].lines[line - 1] ?? "").search(/\S/)).filter((it) => it >= 0);
  const indent = Math.min(...indents, 80);
  const distinct = new Map(lines.map((line) => [line.join(), line]));
  return html("div.code", [...distinct.values()].map(([file, line]) => codeLine(file, line, { mark, indent })));
}

/** Scrolls a listing, and not the page, to one of its lines. */
function reveal(listing, line) {
  const row = listing.querySelector(`[data-line="${line}"]`);
  if (row) listing.scrollTop = row.offsetTop - listing.clientHeight / 4;
}
