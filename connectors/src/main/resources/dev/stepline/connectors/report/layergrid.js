// The figures of the layer map: which steps share a column, and what shade each cell has.
const FEWEST_FOR_MEDIAN = 3;
const RATIO_BOUNDS = [1.05, 1.1, 1.25, 1.5, 2];
const RATIO_ALPHAS = [0, 0.16, 0.32, 0.52, 0.75, 1];
const TIME_SHADES = 8;

const sortedNumbers = (values) => Float64Array.from(values).sort();
const signedPercent = (ratio) => `${ratio < 0.995 ? "−" : "+"}${whole(Math.abs(ratio - 1) * 100)}%`;

// Gives each step its times, and each layer's median among the steps of that kind and number of passes.
function comparedSteps(steps, timeKey) {
  return grouped(steps, (step) => `${step.kind} ${step.passes}`).flatMap((peers) => {
    const medianOf = (unused, layer) => sortedNumbers(peers.map((step) => step[timeKey][layer]))[(peers.length - 1) >> 1];
    const mediansNs = peers.length < FEWEST_FOR_MEDIAN ? null : peers[0][timeKey].map(medianOf);
    return peers.map((step) => ({ ...step, timesNs: step[timeKey], mediansNs, peers: peers.length }));
  }).sort((a, b) => a.step - b.step);
}

const ratioOf = (step, layer) => (step.mediansNs?.[layer] > 0 ? step.timesNs[layer] / step.mediansNs[layer] : null);
const timeOf = (step, layer) => step.timesNs[layer];

// The mean over a column's steps, so that one stall among them still shows. Null with nothing to go by.
function layerCell(steps, layer, valueOf) {
  const known = steps.filter((step) => valueOf(step, layer) !== null);
  if (known.length === 0) return { value: null, slowest: steps[nearestIndex(steps, (step) => -timeOf(step, layer))] };
  return { value: sum(known, (step) => valueOf(step, layer)) / known.length, slowest: known[nearestIndex(known, (step) => -valueOf(step, layer))] };
}

// Fixed, so that noise stays pale however quiet the run is.
function ratioScale() {
  const side = (name, ratioAt) => RATIO_BOUNDS.map((bound, at) => ({ name, alpha: RATIO_ALPHAS[at + 1], label: signedPercent(ratioAt(bound)) }));
  const shades = [...side("faster", (bound) => 1 / bound).reverse(), { name: "slower", alpha: 0, label: "median" }, ...side("slower", (bound) => bound)];
  const passed = (ratio) => RATIO_BOUNDS.filter((bound) => ratio >= bound).length;
  return { shades, shadeOf: (ratio) => shades[RATIO_BOUNDS.length + passed(ratio) - passed(1 / ratio)] };
}

// Logarithmic, since a prefill can take a hundred decodes. It fits all but the extremes.
function timeScale(timesNs) {
  const sorted = sortedNumbers(timesNs);
  const lowNs = Math.max(1, sorted[Math.floor(0.01 * sorted.length)]);
  const factor = Math.max(1.02, (sorted[Math.floor(0.99 * sorted.length)] / lowNs) ** (1 / TIME_SHADES));
  const shades = Array.from({ length: TIME_SHADES }, (unused, at) => ({ name: "heat", alpha: (at + 0.5) / (TIME_SHADES - 0.5), label: duration(lowNs * factor ** at) }));
  return { shades, shadeOf: (ns) => shades[clamp(Math.floor(Math.log(ns / lowNs) / Math.log(factor)), 0, TIME_SHADES - 1)] };
}

function commonestKinds({ steps, layouts }) {
  const byLayout = grouped(steps, (step) => step.layout);
  return layouts[byLayout[nearestIndex(byLayout, (group) => -group.length)][0].layout];
}

// Of an answer that has steps. With no mode asked for, it is relative if any step has a median.
function layerGrid(answer, { mode, timeKey, mostColumns }) {
  const steps = comparedSteps(answer.steps, timeKey);
  const hasMedians = steps.some((step) => step.mediansNs);
  const isRelative = mode === "relative" || (mode !== "absolute" && hasMedians);
  const kinds = commonestKinds(answer);
  const merged = Math.ceil(steps.length / mostColumns);
  const columns = Array.from({ length: Math.ceil(steps.length / merged) }, (unused, at) => {
    const own = steps.slice(at * merged, (at + 1) * merged);
    return { steps: own, cells: kinds.map((kind, layer) => layerCell(own, layer, isRelative ? ratioOf : timeOf)) };
  });
  const cells = columns.flatMap((column) => column.cells).filter((cell) => cell.value !== null);
  const scale = isRelative ? ratioScale() : timeScale(cells.map((cell) => cell.value));
  cells.forEach((cell) => (cell.shade = scale.shadeOf(cell.value)));
  return { steps, columns, kinds, layouts: answer.layouts, merged, isRelative, timeKey, shades: scale.shades, hasGaps: cells.length < columns.length * kinds.length };
}

// The column and layer of the highest value, or null.
function hottestCell({ columns }) {
  let best = null;
  columns.forEach(({ cells }, column) => cells.forEach(({ value }, layer) => {
    if (value !== null && (best === null || value > best.value)) best = { column, layer, value };
  }));
  return best;
}
