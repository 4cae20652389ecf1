// The tables of steps and of a run's totals.
const SHAPE_PARTS = [["prefill", "prefill_tokens"], ["decode", "decode_tokens"], ["requests", "requests"], ["new", "new_requests"], ["kv", "kv_tokens"]];

const shapeOf = (row) => SHAPE_PARTS.filter(([, key]) => row[key] !== null).map(([label, key]) => `${label}\u00a0${row[key]}`).join(", ");

function remarksOf(row, run) {
  if (row.flags?.includes("transition") && !row.correction_mode) return "a profiler was starting or stopping";
  const flags = row.flags?.split(" ").map((flag) => flag.replaceAll("_", " ")) ?? [];
  const engine = [row.waiting_requests > 0 && `${whole(row.waiting_requests)} waiting`, row.preemptions > 0 && counted(row.preemptions, "preemption")];
  return [...engine, ...flags, run.mode !== "none" && row.correction_reason].filter(Boolean).join("; ");
}

function stepAnchor(step, key) {
  const node = anchor(`${key} ${step}`, { step, window: null }, String(step));
  node.onclick = (event) => {
    if (!event.ctrlKey && !event.metaKey) wantStep(step);
  };
  return node;
}

const wallColumns = (run) => [
  ["Period, ms", "number", (row) => ms(row.period_ns)],
  ["Measured wall, ms", "number", (row) => ms(row.wall_ns)],
  ["Corrected, ms", "number", (row) => ms(row.corrected_wall_ns)],
  ["90% interval", "number", (row) => row.correction_mode && `${ms(row.correction_low_ns)} to ${ms(row.correction_high_ns)}`],
  ["Baseline, ms", "number", (row) => ms(row.baseline_wall_ns)],
  ["Correction", "line", (row) => (!row.profiled ? null : row.correction_mode ? `${row.correction_mode}, n=${row.correction_samples}` : "none")],
  ["Kernels", "number", (row) => whole(row.kernels)],
  ["GPU busy, ms", "number", (row) => ms(row.gpu_busy_ns)],
  ["Remarks", "words", (row) => remarksOf(row, run)],
];

function stepTable(rows, run) {
  return table([
    ["Step", "number", (row) => stepAnchor(row.step, `rank ${row.rank}`)],
    ["Rank", "number", (row) => (run.ranks.length > 1 ? row.rank : null)],
    ["Ended", "line", (row) => (row.end_ns === null ? null : clockTime(row.end_ns, 1))],
    ["Shape", "words", (row) => shapeOf(row) || (row.range && shortened(row.range, 80))],
    ...wallColumns(run),
  ], rows, (row) => row.step === linkedNumber("step"));
}

function rankTable(rows, run) {
  const columns = wallColumns(run);
  columns.splice(-1, 0, ["GPU idle, ms", "number", (row) => ms(row.gpu_idle_ns)], ["Waiting for ranks, ms", "number", (row) => ms(row.collective_wait_ns)]);
  return table([["Rank", "number", (row) => row.rank], ...columns], rows);
}

function timeTable({ shares, ranks }) {
  const allNs = sum(shares, (share) => share.ns);
  if (shares.length) {
    return table([
      ["Profiled steps, summed over ranks", "", (share) => share.label],
      ["ms", "number", (share) => ms(share.ns)],
      ["Share", "number", (share) => percent(share.ns, allNs)],
      ["", "", (share) => bar(share.ns, allNs)],
    ], shares);
  }
  return ranks.length > 0 && table([
    ["Rank", "", (rank) => rank.rank],
    ["Kernels", "number", (rank) => whole(rank.kernels)],
    ["Kernels, ms", "number", (rank) => ms(rank.kernel_ns)],
    ["Copies, ms", "number", (rank) => ms(rank.copy_ns)],
    ["Graphs", "number", (rank) => whole(rank.graphs)],
    ["GPU busy, ms", "number", (rank) => ms(rank.gpu_busy_ns)],
    ["First to last work, ms", "number", (rank) => ms(rank.span_ns)],
    ["Busy", "number", (rank) => percent(rank.gpu_busy_ns, rank.span_ns)],
  ], ranks);
}

function topKernelTable({ top_kernels: kernels, kernel_ns: allNs }) {
  return kernels.length > 0 && table([
    ["Kernel", "name", (kernel) => longName(kernel.name)],
    ["Count", "number", (kernel) => whole(kernel.count)],
    ["ms", "number", (kernel) => ms(kernel.kernel_ns)],
    ["Share", "number", (kernel) => percent(kernel.kernel_ns, allNs)],
    ["", "", (kernel) => bar(kernel.kernel_ns, allNs)],
  ], kernels, (kernel) => kernelKey(kernel.name) === link.kernel);
}

function gpuTable({ gpus }) {
  return gpus.length > 0 && table([
    ["GPU", "", (gpu) => [gpu.index, gpu.name].filter(isKnown).join(": ") || gpu.uuid],
    ["Ranks", "", (gpu) => (gpu.ranks === null ? "unknown" : gpu.ranks.join(", ") || "none")],
    ["Samples", "number", (gpu) => whole(gpu.samples)],
    ["Mean utilisation, %", "number", (gpu) => fixed(gpu.mean_utilization_pct, 1)],
    ["Mean power, W", "number", (gpu) => fixed(gpu.mean_power_watts, 1)],
    ["Mean SM clock, MHz", "number", (gpu) => whole(gpu.mean_sm_clock_mhz)],
    ["Most memory, MiB", "number", (gpu) => whole(gpu.max_memory_used_bytes === null ? null : gpu.max_memory_used_bytes / 2 ** 20)],
    ["Hottest, °C", "number", (gpu) => whole(gpu.max_temperature_celsius)],
  ], gpus);
}

function showTotals(summary) {
  const part = (id, heading, content) => content && Object.assign(element("div", "", element("h3", "", heading), content), { id });
  const ranges = summary.step_range_candidates;
  fill("totals",
    element("h2", "", summary.segment === null ? "Totals of the run" : `Totals of the segment from ${dateTime(summary.segment_start_ns)}`),
    element("p", "quiet", dotted([
      summary.run,
      ...(summary.sources.length > 6 ? [counted(summary.sources.length, "file")] : summary.sources),
      ...summary.devices,
      `${counted(summary.step_rows, "step")} over all ranks`,
      summary.ranks.length > 0 && `${counted(summary.kernels, "kernel")}, ${whole(summary.unattributed_kernels)} unattributed`,
    ])),
    part("time", "Where the time went", timeTable(summary)),
    part("yardstick", "Kernels against their time alone, by what could be won", yardstickPart(summary)),
    part("kernels", "Top kernels, by share of kernel time", topKernelTable(summary)),
    part("instructions", "Traced kernels: what their instructions do", instructionTable(summary)),
    part("ranges", "Ranges that might be steps", ranges.length > 0 && table([
      ["Range, for --step-range", "name", (range) => range.name],
      ["Count", "number", (range) => whole(range.count)],
    ], ranges)),
    part("gpus", "GPU samples", gpuTable(summary)));
}
