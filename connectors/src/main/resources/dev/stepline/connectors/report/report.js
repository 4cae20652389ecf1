const data = JSON.parse(byId("data").textContent);
const ROW_FIELDS = ["rank", "step", "range", "shape", "profiled", "kernels", "busyNs", "wallNs", "baselineNs",
  "correctedNs", "mode", "samples", "lowNs", "highNs", "remarks"];
const allSteps = data.rows.map((row) => Object.fromEntries(ROW_FIELDS.map((field, i) => [field, row[i]])));
const PAGE_STEPS = 50;

function fill(id, isWanted, content) {
  byId(id).hidden = !isWanted;
  if (isWanted) byId(id).append(...content());
}

function showHeader() {
  const named = data.name !== data.run ? data.name : data.sources[0] ?? data.run;
  document.title = `${data.simulated ? "Simulated run" : "Stepline"}: ${named}`;
  byId("title").textContent = document.title;
  const sources = data.sources.length > 6 ? [counted(data.sources.length, "file")] : data.sources.filter((name) => name !== named);
  const kernels = data.ranks.length ? [`${counted(data.kernels, "kernel")}, ${whole(data.unattributed_kernels)} unattributed`] : [];
  byId("subtitle").textContent = [data.run, ...sources, ...data.devices, ...kernels].join(" · ");
  const notices = [...data.notices];
  if (data.step_count > allSteps.length) {
    notices.push(`This page lists the first ${whole(allSteps.length)} of ${counted(data.step_count, "step")}; stepline steps lists them all.`);
  }
  byId("notices").append(...notices.map((text) => element("p", "notice", text)));
}

function findingCard(finding) {
  const facts = [finding.severity, finding.rule, finding.state];
  if (finding.ranks.length > 8) facts.push(counted(finding.ranks.length, "rank"));
  else if (finding.ranks.length) facts.push(`${finding.rank === null ? "ranks" : "rank"} ${finding.ranks.join(", ")}`);
  if (finding.first_step !== null) facts.push(`steps ${finding.first_step} to ${finding.last_step}`);
  if (finding.time_lost_ns !== null) facts.push(`${ms(finding.time_lost_ns)} ms lost`);
  return element("div", `finding ${finding.severity} ${finding.state}`,
    element("strong", "", finding.summary),
    element("p", "quiet", facts.join(" · ")),
    element("p", "", finding.suggestion));
}

function timeTables() {
  const allNs = data.shares.reduce((sum, share) => sum + share.ns, 0);
  if (data.shares.length) {
    return [table([
      ["Profiled steps, summed over ranks", "", (share) => share.label],
      ["ms", "number", (share) => ms(share.ns)],
      ["Share", "number", (share) => percent(share.ns, allNs)],
      ["", "", (share) => bar(share.ns, allNs)],
    ], data.shares)];
  }
  return [table([
    ["Rank", "", (rank) => rank.rank],
    ["Kernels", "number", (rank) => whole(rank.kernels)],
    ["Kernels, ms", "number", (rank) => ms(rank.kernel_ns)],
    ["Copies, ms", "number", (rank) => ms(rank.copy_ns)],
    ["Graphs", "number", (rank) => whole(rank.graphs)],
    ["GPU busy, ms", "number", (rank) => ms(rank.gpu_busy_ns)],
    ["First to last work, ms", "number", (rank) => ms(rank.span_ns)],
    ["Busy", "number", (rank) => percent(rank.gpu_busy_ns, rank.span_ns)],
  ], data.ranks)];
}

function stepTable(steps) {
  const isCorrected = (step) => step.mode !== "none";
  return table([
    ["Step", "number", (step) => step.step],
    ["Shape", "shape", (step) => step.shape || step.range],
    ["Kernels", "number", (step) => whole(step.kernels)],
    ["GPU busy, ms", "number", (step) => ms(step.busyNs)],
    ["Measured, ms", "number", (step) => ms(step.wallNs)],
    ["Corrected, ms", "number", (step) => (isCorrected(step) ? ms(step.correctedNs) : null)],
    ["90% interval", "number", (step) => (isCorrected(step) ? `${ms(step.lowNs)} to ${ms(step.highNs)}` : null)],
    ["Baseline, ms", "number", (step) => ms(step.baselineNs)],
    ["Mode", "", (step) => (!step.profiled ? "unprofiled" : isCorrected(step) ? `${step.mode},\u00a0n=${step.samples}` : "none")],
    ["Remarks", "quiet", (step) => step.remarks],
  ], steps);
}

function showSteps() {
  const ranks = [...new Set(allSteps.map((step) => step.rank))].sort((a, b) => a - b);
  const isMixed = allSteps.some((step) => step.profiled) && allSteps.some((step) => !step.profiled);
  byId("rank").append(...ranks.map((rank) => new Option(rank, rank)));
  byId("profiled-only").parentElement.hidden = !isMixed;
  byId("profiled-only").checked = isMixed;
  let listed = [];
  let first = 0;

  function showPage(from) {
    first = from;
    const end = Math.min(first + PAGE_STEPS, listed.length);
    byId("step-table").replaceChildren(stepTable(listed.slice(first, end)));
    byId("page").textContent = `Rows ${whole(Math.min(first + 1, end))} to ${whole(end)} of ${whole(listed.length)}`;
    byId("previous").disabled = first === 0;
    byId("next").disabled = end === listed.length;
  }

  function showRank() {
    const ofRank = allSteps.filter((step) => step.rank === Number(byId("rank").value));
    const { svg, drawn } = stepChart(ofRank);
    byId("chart").replaceChildren(svg);
    byId("legend").replaceChildren(...drawn.map((name) => element("span", name, `● ${name}`)));
    listed = ofRank.filter((step) => step.profiled || !byId("profiled-only").checked);
    showPage(0);
  }

  byId("rank").onchange = showRank;
  byId("profiled-only").onchange = showRank;
  byId("previous").onclick = () => showPage(first - PAGE_STEPS);
  byId("next").onclick = () => showPage(first + PAGE_STEPS);
  showRank();
}

showHeader();
fill("findings", true, () => [
  ...(data.findings.length ? data.findings.map(findingCard) : [element("p", "", "None.")]),
  ...data.not_checked.map((rule) => element("p", "quiet", `Not checked: ${rule.rule}, because ${rule.reason}.`)),
]);
fill("time", data.shares.length || data.ranks.length, timeTables);
byId("steps").hidden = allSteps.length === 0;
if (allSteps.length) showSteps();
fill("kernels", data.top_kernels.length, () => [table([
  ["Kernel", "name", (kernel) => longName(kernel.name)],
  ["Count", "number", (kernel) => whole(kernel.count)],
  ["ms", "number", (kernel) => ms(kernel.kernel_ns)],
  ["Of kernel time", "number", (kernel) => percent(kernel.kernel_ns, data.kernel_ns)],
  ["", "", (kernel) => bar(kernel.kernel_ns, data.kernel_ns)],
], data.top_kernels)]);
fill("ranges", data.step_range_candidates.length, () => [table([
  ["Range, for --step-range", "name", (range) => range.name],
  ["Count", "number", (range) => whole(range.count)],
], data.step_range_candidates)]);
fill("gpus", data.gpus.length, () => [table([
  ["GPU", "", (gpu) => [gpu.index, gpu.name].filter((part) => part !== null).join(": ") || gpu.uuid],
  ["Ranks", "", (gpu) => (gpu.ranks === null ? "unknown" : gpu.ranks.join(", ") || "none")],
  ["Samples", "number", (gpu) => whole(gpu.samples)],
  ["Mean utilisation, %", "number", (gpu) => fixed(gpu.mean_utilization_pct, 1)],
  ["Mean power, W", "number", (gpu) => fixed(gpu.mean_power_watts, 1)],
  ["Mean SM clock, MHz", "number", (gpu) => whole(gpu.mean_sm_clock_mhz)],
  ["Most memory, MiB", "number", (gpu) => whole(gpu.max_memory_used_bytes === null ? null : gpu.max_memory_used_bytes / 2 ** 20)],
  ["Hottest, °C", "number", (gpu) => whole(gpu.max_temperature_celsius)],
], data.gpus)]);
