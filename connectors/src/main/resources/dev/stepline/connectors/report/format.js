// Figures as text, and the elements that hold them.
const UNKNOWN = "–";
const byId = (id) => document.getElementById(id);
const isKnown = (value) => value !== null && value !== undefined;
const clamp = (value, least, most) => Math.max(least, Math.min(most, value));
// Making a formatter takes far longer than using one.
const FIXED = [0, 1, 2, 3, 4, 5, 6].map((digits) => new Intl.NumberFormat("en-US", { minimumFractionDigits: digits, maximumFractionDigits: digits }));
const THREE_DIGITS = new Intl.NumberFormat("en-US", { maximumSignificantDigits: 3 });
const fixed = (value, digits) => (isKnown(value) ? FIXED[digits].format(value) : UNKNOWN);
const whole = (value) => fixed(value, 0);
const brief = (value) => (Math.abs(value) >= 1000 ? whole(value) : THREE_DIGITS.format(value));
const ms = (ns) => fixed(isKnown(ns) ? ns / 1e6 : null, 3);
const percent = (part, all) => (all > 0 ? fixed((100 * part) / all, 1) + "%" : UNKNOWN);
const shareText = (share) => (isKnown(share) ? percent(share, 1) : null);
const counted = (count, noun) => `${whole(count)} ${noun}${count === 1 ? "" : "s"}`;
const shortened = (text, most) => (text.length <= most ? text : text.slice(0, most - 1) + "…");
const between = (first, last) => (first === last ? `${first}` : `${first} to ${last}`);
const dotted = (parts) => parts.filter(Boolean).join(" · ");
const sum = (items, valueOf) => items.reduce((total, item) => total + valueOf(item), 0);
const highest = (items, valueOf) => items.reduce((most, item) => Math.max(most, valueOf(item)), -Infinity);
const lowest = (items, valueOf) => -highest(items, (item) => -valueOf(item));

function grouped(items, keyOf) {
  const groups = new Map();
  items.forEach((item) => (groups.get(keyOf(item)) ?? groups.set(keyOf(item), []).get(keyOf(item))).push(item));
  return [...groups.values()];
}

function duration(ns) {
  const [unitNs, unit] = [[3600e9, "h"], [60e9, "min"], [1e9, "s"], [1e6, "ms"]].find(([size]) => Math.abs(ns) >= size) ?? [1e3, "µs"];
  return `${brief(ns / unitNs)} ${unit}`;
}

// Names come from users' files, so text only ever enters the page as text nodes.
function element(tag, className, ...children) {
  const node = document.createElement(tag);
  node.className = className;
  node.append(...children.filter((child) => child !== false && isKnown(child)));
  return node;
}

const notice = (text) => element("p", "notice", text);
const badge = (text, style = "") => element("span", `badge ${style}`, text);

// Replaces a part's content. The keyboard stays on the control that has the same key.
function fill(id, ...children) {
  const part = byId(id);
  const key = part.contains(document.activeElement) ? document.activeElement.dataset.key : undefined;
  part.replaceChildren(...children.filter(Boolean));
  if (key) [...part.querySelectorAll("[data-key]")].find((node) => node.dataset.key === key)?.focus({ preventScroll: true });
}

function keyed(key, node) {
  node.dataset.key = key;
  return node;
}

// A disabled button would drop the keyboard's focus, so this one only does nothing.
function offer(id, action) {
  byId(id).onclick = action || null;
  byId(id).setAttribute("aria-disabled", String(!action));
}

const unfolded = new Set();

// It stays open when a refresh builds it again.
function folding(key, heading, content, isOpen = false) {
  const details = element("details", "", keyed(key, element("summary", "", heading)), ...content);
  details.open = isOpen || unfolded.has(key);
  details.firstChild.onclick = () => (details.open ? unfolded.delete(key) : unfolded.add(key));
  return details;
}

// A column is [heading, class, cell of a row]. One in which nothing is known is left out.
function table(allColumns, rows, isChosen = () => false) {
  const cells = allColumns.map(([, , cell]) => rows.map((row) => cell(row) ?? UNKNOWN));
  const shown = [...allColumns.keys()].filter((column) => cells[column].some((cell) => cell !== UNKNOWN && cell !== ""));
  const head = element("tr", "", ...shown.map((column) => element("th", allColumns[column][1] === "number" ? "number" : "", allColumns[column][0])));
  const body = rows.map((row, at) =>
    element("tr", isChosen(row) ? "chosen" : "", ...shown.map((column) => element("td", allColumns[column][1], cells[column][at]))));
  return element("div", "scroll", element("table", "", element("thead", "", head), element("tbody", "", ...body)));
}

function bar(part, all) {
  const filled = element("div", "bar");
  filled.style.width = `${clamp((100 * part) / all, 0, 100)}%`;
  return element("div", "track", filled);
}

function longName(name) {
  return name.length <= 130 ? name : folding(`name ${name}`, shortened(name, 110), [name]);
}

let toastTimer;

function toast(text) {
  byId("toast").textContent = text;
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => (byId("toast").textContent = ""), 7000);
}
