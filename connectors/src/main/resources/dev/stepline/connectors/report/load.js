// A load test, or several side by side: phases, the Pareto front, and the server's side.
const PLOT = { height: 300, left: 64, right: 24, top: 22, bottom: 42 };
const TIME_PARTS = [
  ["in_client_ns", "In the client", "--series-7"], ["waiting_ns", "Waiting", "--series-1"], ["behind_prefill_ns", "Behind others' prefill", "--series-3"],
  ["preempted_ns", "Preempted", "--series-4"], ["slow_steps_ns", "Slow steps", "--series-6"], ["own_prefill_ns", "Own prefill", "--series-2"],
  ["own_decode_ns", "Own decoding", "--series-0"], ["unexplained_ns", "Outside steps", "--other"],
];

const scaled = (value, unit, digits) => fixed(isKnown(value) ? value / unit : null, digits);
const msAt = (times, key) => scaled(times?.[key], 1e6, 1);
const loadName = (phase) => (phase.rate_per_second === null ? `c=${phase.concurrency}` : `${brief(phase.rate_per_second)}/s`);

function shape(tag, attributes, ...children) {
  const node = document.createElementNS("http://www.w3.org/2000/svg", tag);
  Object.entries(attributes).forEach(([name, value]) => node.setAttribute(name, value));
  node.append(...children);
  return node;
}

function swatch(color, text) {
  const mark = element("span", "swatch");
  mark.style.background = `var(${color})`;
  return element("span", "", mark, text);
}

// From zero to a round number at or above the most.
function roundTicks(most) {
  const power = 10 ** Math.floor(Math.log10(most / 5));
  const step = power * [1, 2, 5, 10].find((factor) => factor * power * 6 >= most);
  return Array.from({ length: Math.ceil(most / step) + 1 }, (_, at) => at * step);
}

function paretoPlot(phases, colorOf, width) {
  const latencyMs = (phase) => phase.latency.p50_ns / 1e6;
  const xTicks = roundTicks(1.05 * highest(phases, latencyMs) || 1);
  const yTicks = roundTicks(1.05 * highest(phases, (phase) => phase.output_tokens_per_second));
  const [right, bottom] = [width - PLOT.right, PLOT.height - PLOT.bottom];
  const x = (value) => PLOT.left + ((right - PLOT.left) * value) / xTicks.at(-1);
  const y = (value) => bottom - ((bottom - PLOT.top) * value) / yTicks.at(-1);
  const place = (phase) => [x(latencyMs(phase)), y(phase.output_tokens_per_second)];
  const text = (atX, atY, align, words) => shape("text", { x: atX, y: atY, "text-anchor": align }, words);
  const front = phases.filter((phase) => phase.on_pareto_front).sort((a, b) => latencyMs(a) - latencyMs(b));
  const labelled = [];
  const labelOf = (phase) => {
    const [atX, atY] = place(phase);
    if (labelled.some(([otherX, otherY]) => Math.abs(atX - otherX) < 44 && Math.abs(atY - otherY) < 13)) return [];
    labelled.push([atX, atY]);
    return [text(atX - 7, atY - 7, "end", loadName(phase))];
  };
  const dot = (phase) => shape("circle", {
    class: phase.on_pareto_front ? "on-front" : "beaten", cx: place(phase)[0], cy: place(phase)[1], r: 5,
    stroke: `var(${colorOf(phase.label)})`, fill: `var(${phase.on_pareto_front ? colorOf(phase.label) : "--panel"})`,
  }, shape("title", {}, `${phase.label}, ${phase.phase}: ${duration(phase.latency.p50_ns)}, ${brief(phase.output_tokens_per_second)} tokens/s`));
  return shape("svg", { class: "pareto", width, height: PLOT.height, role: "img", "aria-label": "Output tokens a second against median latency. The table below has the figures." },
    ...xTicks.flatMap((tick) => [shape("path", { class: "rule", d: `M${x(tick)} ${PLOT.top}V${bottom}` }), text(x(tick), bottom + 15, "middle", brief(tick))]),
    ...yTicks.flatMap((tick) => [shape("path", { class: "rule", d: `M${PLOT.left} ${y(tick)}H${right}` }), text(PLOT.left - 6, y(tick) + 4, "end", brief(tick))]),
    text((PLOT.left + right) / 2, PLOT.height - 6, "middle", "Median latency, ms"), text(4, 11, "start", "Output tokens/s"),
    shape("polyline", { class: "front", points: front.map(place).join(" ") }),
    ...phases.map(dot), ...[...front, ...phases.filter((phase) => !phase.on_pareto_front)].flatMap(labelOf));
}

function workloadView(phases, labels, width) {
  const colorOf = (label) => `--series-${labels.indexOf(label) % 8}`;
  const compared = phases.filter((phase) => phase.on_pareto_front !== null);
  return [
    element("h3", "", `For ${phases[0].workload}`),
    compared.length > 0 && paretoPlot(compared, colorOf, width),
    compared.length > 0 && element("p", "legend", ...[...new Set(compared.map((phase) => phase.label))].map((label) => swatch(colorOf(label), shortened(label, 80))),
      element("span", "push", "Filled points are the Pareto front: no other is both quicker and more productive")),
    table([
      ["Run", "", (phase) => phase.source],
      ["Label", "words", (phase) => (labels.length > 1 ? phase.label : null)],
      ["Phase", "line", (phase) => shortened(phase.phase, 40)],
      ["Front", "", (phase) => (phase.on_pareto_front === null ? null : phase.on_pareto_front ? "yes" : "no")],
      ["Requests", "number", (phase) => whole(phase.requests)],
      ["Failed", "number", (phase) => whole(phase.failed)],
      ["Output tokens/s", "number", (phase) => fixed(phase.output_tokens_per_second, 1)],
      ["Good requests/s", "number", (phase) => fixed(phase.good_requests_per_second, 2)],
      ...[["latency", "Latency"], ["first_token", "First token"], ["time_per_token", "Per token"]].flatMap(([key, name]) =>
        ["p50", "p95", "p99"].map((at) => [at === "p50" ? `${name} p50, ms` : at, "number", (phase) => msAt(phase[key], `${at}_ns`)])),
      ["$/M output", "number", (phase) => fixed(phase.usd_per_million_output_tokens, 2)],
    ], phases),
  ];
}

const slaTable = (sla) => table([
  ["Criterion", "", (each) => each.criterion],
  ["Measured", "number", (each) => each.measured],
  ["Phase", "", (each) => each.phase],
  ["Requests", "number", (each) => whole(each.requests)],
  ["Verdict", "", (each) => (each.met ? badge("met", "live") : badge(each.measured === null ? "not measured" : "missed", "critical"))],
], sla);

function partsBar(request, mostNs) {
  const stack = element("div", "stack", ...TIME_PARTS.filter(([key]) => request.parts[key] > 0).map(([key, name, color]) => {
    const part = Object.assign(element("span", ""), { title: `${name}: ${duration(request.parts[key])}` });
    Object.assign(part.style, { flex: `${request.parts[key]} 1 0`, background: `var(${color})` });
    return part;
  }));
  stack.style.width = `${(120 * request.latency_ns) / mostNs}px`;
  return stack;
}

function joinView(join) {
  const used = TIME_PARTS.filter(([key]) => join.slowest.some((request) => request.parts?.[key] > 0));
  const mostNs = highest(join.slowest, (request) => request.latency_ns);
  return [
    element("h3", "", "The slowest requests, by their steps"),
    element("p", "quiet", dotted([join.run, `${whole(join.joined_requests)} of ${counted(join.requests, "request")} with all their steps`,
      join.other_requests > 0 && `${whole(join.other_requests)} of other clients meanwhile`])),
    table([
      ["Request", "line", (request) => Object.assign(element("span", "name", request.request_id.replace(/^.{4,}(.{9})$/, "…$1")), { title: request.request_id })],
      ["Latency, ms", "number", (request) => scaled(request.latency_ns, 1e6, 1)],
      ["", "", (request) => request.parts && partsBar(request, mostNs)],
      ["Reason", "line", (request) => (request.reason ? inWords(request.reason) : "Steps missing")],
      ...used.map(([key, name]) => [name, "number", (request) => scaled(request.parts?.[key], 1e6, 1)]),
      ["Steps", "line", (request) => request.parts && between(request.first_step, request.last_step)],
    ], join.slowest),
    element("p", "legend", ...used.map(([, name, color]) => swatch(color, name))),
  ];
}

function gpuViews({ gpus, interconnect_detail: links }) {
  const figure = (heading, key, unit = 1, digits = 0) => [heading, "number", (gpu) => scaled(gpu[key], unit, digits)];
  const index = ["GPU", "", (gpu) => gpu.index];
  return [
    element("h3", "", links ? `GPUs, linked by ${links}` : "GPU"),
    table([
      index, ["Name", "line", (gpu) => gpu.name], figure("Samples", "samples"),
      figure("Mean utilisation, %", "mean_utilization_pct", 1, 1), figure("least", "least_utilization_pct"), figure("p95", "p95_utilization_pct"),
      figure("Mean memory, GiB", "mean_memory_bytes", 2 ** 30, 1), figure("most", "most_memory_bytes", 2 ** 30, 1), figure("total", "total_memory_bytes", 2 ** 30, 1),
      figure("Mean power, W", "mean_watts"), figure("most", "most_watts"), figure("limit", "limit_watts"),
    ], gpus),
    table([
      index, figure("Mean, °C", "mean_celsius", 1, 1), figure("Hottest", "most_celsius"), figure("Slows at", "slowdown_celsius"),
      ["Throttled", "number", (gpu) => shareText(gpu.throttled_share)], ["Power-capped", "number", (gpu) => shareText(gpu.power_capped_share)],
      figure("Mean SM clock, MHz", "mean_sm_clock_mhz"), figure("least", "least_sm_clock_mhz"), figure("most", "most_sm_clock_mhz"),
      figure("Most PCIe out, GB/s", "most_pcie_tx_bytes_per_second", 1e9, 2), figure("in", "most_pcie_rx_bytes_per_second", 1e9, 2), figure("NVLinks up", "nvlinks_up"),
      figure("Most NVLink out, GB/s", "most_nvlink_tx_bytes_per_second", 1e9, 2), figure("in", "most_nvlink_rx_bytes_per_second", 1e9, 2),
    ], gpus),
  ];
}

const serverPhaseTable = (phases) => table([
  ["Phase", "line", (phase) => shortened(phase.name, 40)],
  ["Utilisation, %", "number", (phase) => fixed(phase.mean_utilization_pct, 1)],
  ["Joules", "number", (phase) => whole(phase.energy_joules)],
  ["Mean power, W", "number", (phase) => whole(phase.mean_watts)],
  ["Tokens per joule", "number", (phase) => fixed(phase.tokens_per_joule, 3)],
  ["Electricity, $/M tokens", "number", (phase) => fixed(phase.electricity_usd_per_million_tokens, 4)],
  ["Mean KV cache", "number", (phase) => shareText(phase.kv_cache?.mean_share)],
  ["most", "number", (phase) => shareText(phase.kv_cache?.most_share)],
  ["Growth a second", "number", (phase) => shareText(phase.kv_cache?.growth_share_per_second)],
  ["Preemptions", "number", (phase) => whole(phase.kv_cache?.preemptions)],
], phases);

function rooflineView({ phases, roofline_basis: basis }) {
  const steps = phases.flatMap((phase) => [["decode step", phase.decode], ["prompt", phase.prefill]].filter(([, step]) => step).map(([kind, step]) => ({ ...step, kind, phase: phase.name })));
  return steps.length === 0 ? [] : [
    element("h3", "", "Roofline"),
    element("p", "quiet", basis),
    table([
      ["Phase", "line", (step) => shortened(step.phase, 40)],
      ["Typical", "line", (step) => step.kind],
      ["Tokens", "number", (step) => fixed(step.tokens, 1)],
      ["ms", "number", (step) => scaled(step.time_ns, 1e6, 2)],
      ["TFLOP/s a GPU", "number", (step) => scaled(step.flops_per_second, 1e12, 2)],
      ["of peak", "number", (step) => shareText(step.compute_share)],
      ["GB/s a GPU", "number", (step) => scaled(step.bytes_per_second, 1e9, 0)],
      ["of peak", "number", (step) => shareText(step.bandwidth_share)],
      ["Counts", "line", (step) => step.accuracy.replace("_", " ")],
    ], steps),
  ];
}

function serverViews(server) {
  const phases = server.phases.filter((phase) => phase.kv_cache || isKnown(phase.energy_joules ?? phase.mean_utilization_pct));
  return [
    ...(server.join ? joinView(server.join) : []),
    ...(server.gpus.length ? gpuViews(server) : []),
    ...(phases.length ? [element("h3", "", "The server in each phase"), serverPhaseTable(phases)] : []),
    ...rooflineView(server),
  ];
}

function showLoad(summary) {
  const { load: test, server } = summary || {};
  byId("load").hidden = !test;
  if (!test) return;
  const labels = [...new Set(test.phases.map((phase) => phase.label))];
  const width = clamp(byId("load").clientWidth - 34, 280, 900);
  fill("load",
    element("h2", "", test.phases.some((phase) => phase.source) ? "Load tests" : "Load test"),
    test.phases.length === 0 && element("p", "quiet", "No request ended."),
    ...(test.sla.length ? [element("h3", "", "SLA"), slaTable(test.sla)] : []),
    ...grouped(test.phases, (phase) => phase.workload).flatMap((phases) => workloadView(phases, labels, width)),
    ...(server ? serverViews(server) : []));
}
