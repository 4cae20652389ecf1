// The view is the URL's fragment, so that any view can be linked to and Back works.
const RANGE_KEYS = ["from", "to", "first_step", "last_step", "span"];
const LINK_KEYS = ["run", "finding", "at", ...RANGE_KEYS, "kind", "rank", "scale", "layer_time", "layer_scale", "list", "row", "step", "window", "kernel", "layer", "zone"];
const NO_RANGE = Object.fromEntries([...RANGE_KEYS, "row"].map((key) => [key, null]));
let link = {};

function readLink() {
  const given = new URLSearchParams(location.hash.slice(1));
  link = Object.fromEntries(LINK_KEYS.filter((key) => given.get(key)).map((key) => [key, given.get(key)]));
}

// Null takes a key out.
function hrefWith(changes, base = link) {
  const next = { ...base, ...changes };
  if (!next.finding) next.at = null;
  const pairs = LINK_KEYS.filter((key) => isKnown(next[key]) && next[key] !== "").map((key) => [key, next[key]]);
  return "#" + new URLSearchParams(pairs).toString().replaceAll("%3A", ":");
}

function go(changes) {
  history.pushState(null, "", hrefWith(changes));
  show();
}

function anchor(key, changes, ...content) {
  const node = keyed(key, element("a", "", ...content));
  node.href = hrefWith(changes);
  return node;
}

const linkedNumber = (key) => (/^-?\d{1,15}$/.test(link[key] ?? "") ? Number(link[key]) : null);

function linkedTimeNs(key) {
  const ns = Date.parse(link[key]) * 1e6;
  return Math.abs(ns) < 9e18 ? ns : null;
}

// A kernel's name can have thousands of characters, so a link has its FNV-1a hash.
function kernelKey(name) {
  let hash = 0x811c9dc5;
  for (let i = 0; i < name.length; i++) hash = Math.imul(hash ^ name.charCodeAt(i), 0x01000193);
  return (hash >>> 0).toString(16).padStart(8, "0");
}
