// The page of `operators extract`: a panel for each device and source, which are never set against each other.

const MOST_CURVES = 48;
const MOST_ROWS = 2000;
const BACKENDS = ["torch", "vllm", "flashinfer", "flash_attn", "triton", "sglang"];
const SOURCE_WORDS = { trace: "from another tool's traces", nsight_compute: "under Nsight Compute" };

const extracted = JSON.parse(byId("data").textContent);
const headingOf = (row) => dotted([row.device, SOURCE_WORDS[row.source], row.cache_flushed === false && "warm cache"]);
const us = (ns) => (isKnown(ns) ? fixed(ns / 1e3, 1) : null);
const known = (value, text) => (isKnown(value) ? text(value) : null);
const times = (ratio) => `${fixed(ratio, 2)}×`;
const titleOf = (row) => dotted([row.operator, row.dtype, row.shape, row.backend, row.tuning, duration(row.median_ns)]);
const fastest = (rows) => rows.reduce((best, row) => (row.median_ns < best.median_ns ? row : best));

function rooflinePlot(rows, roofs) {
  const placed = rows.filter((row) => row.times_best === 1 && isKnown(row.roofline_share));
  if (!placed.length) return null;
  const roof = (name, flops) => ({ name: `${name}: ${brief(flops / 1e12)}`, top: flops / 1e12, slope: roofs.bytes_per_second / 1e12 });
  const pointOf = (row) => ({ x: (1e3 * row.tflops) / row.gbps, y: row.tflops / (row.sizes.gpus ?? 1), title: titleOf(row) });
  return logPlot({
    caption: "Roofline: the fastest result of each shape",
    xLabel: "FLOPs a byte",
    yLabel: "TFLOP/s a GPU",
    width: 860,
    height: 340,
    roofs: [roof("16 bits", roofs.flops_per_second), ...(placed.some((row) => row.dtype === "fp8") ? [roof("FP8", roofs.fp8_flops_per_second)] : [])],
    series: grouped(placed, (row) => row.operator).map((own, index) => ({ name: own[0].operator, colour: seriesColour(index), points: own.map(pointOf) })),
  });
}

// Shapes that differ only in their tokens, or for attention in their length, make one plot.
function curvePlots(rows) {
  const axisOf = (row) => ("m" in row.sizes ? "m" : "length");
  const familyOf = (row) => dotted([row.operator, row.dtype, row.shape.replace(new RegExp(`\\b${axisOf(row)}=\\d+ ?`), "")]);
  const sizeOf = (row) => row.sizes[axisOf(row)];
  const pointOf = (row) => ({ x: sizeOf(row), y: row.median_ns / 1e3, low: row.least_ns / 1e3, high: row.most_ns / 1e3, title: titleOf(row) });
  const families = grouped(rows.filter((row) => row.shape), familyOf).filter((family) => new Set(family.map(sizeOf)).size > 1);
  return [
    element("div", "plots", ...families.slice(0, MOST_CURVES).map((family) => logPlot({
      caption: familyOf(family[0]),
      xLabel: axisOf(family[0]),
      yLabel: "µs",
      series: grouped(family, (row) => row.backend).map((own) => ({
        name: own[0].backend + (own[0].tuning ? ", best setting" : ""),
        colour: seriesColour(BACKENDS.indexOf(own[0].backend)),
        joined: true,
        points: grouped(own, sizeOf).map(fastest).map(pointOf),
      })),
    }))),
    families.length > MOST_CURVES && notice(`${counted(families.length - MOST_CURVES, "more plot")} left out.`),
  ];
}

const shapeColumns = [["Operator", "line", (row) => row.operator], ["Type", "", (row) => row.dtype], ["Shape", "line", (row) => row.shape]];

const bestTable = (choices) => table([
  ...shapeColumns,
  ["Best", "line", (row) => row.backend],
  ["Median, µs", "number", (row) => us(row.median_ns)],
  ["Runner-up", "line", (row) => row.runner_up],
  ["Of best", "number", (row) => known(row.runner_up_ns, (ns) => times(ns / row.median_ns) + (row.beyond_spread ? "" : ", within the spread"))],
  ["Best MoE setting", "words", (row) => row.best_tuning],
  ["Tried", "number", (row) => (row.best_tuning ? row.tunings : null)],
  ["Middle one takes", "number", (row) => known(row.median_tuning_ns, (ns) => times(ns / row.best_tuning_ns))],
], choices.slice(0, MOST_ROWS));

const resultTable = (rows) => table([
  ...shapeColumns,
  ["Back end", "line", (row) => row.backend],
  ["Median, µs", "number", (row) => us(row.median_ns)],
  ["Least to most", "number", (row) => (row.samples > 1 ? `${us(row.least_ns)} to ${us(row.most_ns)}` : null)],
  ["Runs", "number", (row) => whole(row.samples)],
  ["TFLOP/s", "number", (row) => known(row.tflops, brief)],
  ["GB/s", "number", (row) => known(row.gbps, brief)],
  ["Of roof", "number", (row) => known(row.roofline_share, (share) => `${percent(share, 1)} ${row.bound}`)],
  ["DRAM GB/s", "number", (row) => known(row.dram_bytes_per_second, (rate) => brief(rate / 1e9))],
  ["DRAM %", "number", (row) => fixed(row.dram_pct, 1)],
  ["SM %", "number", (row) => fixed(row.compute_pct, 1)],
  ["Occupancy %", "number", (row) => fixed(row.occupancy_pct, 1)],
  ["L2 hits %", "number", (row) => fixed(row.l2_hit_pct, 1)],
  ["Tuning or kernel", "name", (row) => row.tuning ?? known(row.kernel, longName)],
], rows.slice(0, MOST_ROWS));

function devicePanel(rows) {
  const heading = headingOf(rows[0]);
  const { cpu, roofs } = extracted.devices.find((each) => each.device === rows[0].device);
  const contests = extracted.best.filter((choice) => headingOf(choice) === heading && (choice.runner_up || choice.best_tuning));
  const listed = rows.length > MOST_ROWS ? `The first ${whole(MOST_ROWS)} of ${whole(rows.length)} results` : counted(rows.length, "result");
  return element("section", "panel",
    element("h2", "", cpu && badge("CPU", "simulated"), heading),
    element("p", "quiet", dotted([roofs && `Roofs: ${roofs.text}`, ...new Set(rows.flatMap((row) => row.versions))])),
    roofs && rooflinePlot(rows, roofs),
    ...curvePlots(rows),
    contests.length > 0 && element("div", "", element("h3", "", "The fastest for each shape"), bestTable(contests)),
    folding(heading, listed, [resultTable(rows)], contests.length === 0));
}

fill("notices", ...extracted.notices.map(notice));
fill("devices",
  ...grouped(extracted.results, headingOf).map(devicePanel),
  extracted.skipped.length > 0 && element("section", "panel", element("h2", "", "Cases with no time"), table([
    ["Cases", "number", (alike) => whole(alike.length)],
    ["Status", "line", (alike) => alike[0].status.replaceAll("_", " ")],
    ["Reason", "words", (alike) => alike[0].reason],
    ["Such as", "name", (alike) => alike[0].id],
  ], grouped(extracted.skipped, (each) => `${each.status} ${each.reason}`).slice(0, MOST_ROWS))));
