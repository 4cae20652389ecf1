const UNKNOWN = "–";
const byId = (id) => document.getElementById(id);
const fixed = (value, digits) =>
  value === null ? UNKNOWN : value.toLocaleString("en-US", { minimumFractionDigits: digits, maximumFractionDigits: digits });
const whole = (value) => fixed(value, 0);
const ms = (ns) => fixed(ns === null ? null : ns / 1e6, 3);
const percent = (part, all) => (all > 0 ? fixed((100 * part) / all, 1) + "%" : UNKNOWN);
const counted = (count, noun) => `${whole(count)} ${noun}${count === 1 ? "" : "s"}`;

// Names come from users' files, so text only ever enters the page as text nodes.
function element(tag, className, ...children) {
  const node = document.createElement(tag);
  node.className = className;
  node.append(...children);
  return node;
}

// A column is [heading, class, cell of a row].
function table(columns, rows) {
  const head = element("tr", "", ...columns.map(([heading, style]) => element("th", style, heading)));
  const body = rows.map((row) =>
    element("tr", "", ...columns.map(([, style, cell]) => element("td", style, cell(row) ?? UNKNOWN))));
  return element("div", "scroll", element("table", "", element("thead", "", head), element("tbody", "", ...body)));
}

function bar(part, all) {
  const filled = element("div", "bar");
  filled.style.width = `${Math.max(0, Math.min(100, (100 * part) / all))}%`;
  return element("div", "track", filled);
}

function longName(name) {
  if (name.length <= 130) return name;
  return element("details", "", element("summary", "", name.slice(0, 110) + "…"), name);
}
