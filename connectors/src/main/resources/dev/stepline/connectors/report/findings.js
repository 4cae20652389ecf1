// The findings of a run, those that need attention first.
const TITLES = new Map(Object.entries({
  "host-bound": "Host-bound gaps", "graph-fallback": "CUDA graph fallback", padding: "Padding to graph sizes",
  "long-prefill": "Long prefills", "kv-pressure": "KV cache pressure", throttling: "GPU throttling", "slow-kernel": "Slower kernel",
  straggler: "Straggler rank", "own-overhead": "Stepline's own overhead", "gpu-idle": "GPU idle", "step-regression": "Slower steps",
  "gemm-without-tensor-cores": "GEMM without tensor cores",
  sla: "SLA", "multi-gpu": "Several GPUs", backends: "Back ends", "gpu-utilization": "GPU utilisation",
}));
const SEVERITIES = ["critical", "warning", "info"];
const EVIDENCE_UNITS = [
  ["_ns", duration], ["_share", (value) => percent(value, 1)], ["_pct", (value) => `${brief(value)}%`], ["_mhz", (value) => `${whole(value)} MHz`],
  ["_celsius", (value) => `${brief(value)} °C`], ["_milliwatts", (value) => `${brief(value / 1000)} W`], ["_watts", (value) => `${brief(value)} W`],
  ["_ratio", (value) => `${brief(value)}×`], ["_joules", (value) => `${brief(value)} J`],
  ["_bytes_per_second", (value) => `${brief(value / 1e9)} GB/s`], ["_bytes", (value) => `${brief(value / 1e6)} MB`],
];
const FINDINGS_SHOWN = 20;

const isSubdued = (finding) => finding.state === "closed" || finding.silenced;
const inWords = (key) => key.replace(/[-_]/g, " ").replace(/\b(gpu|sm|kv|cuda)\b/g, (word) => word.toUpperCase()).replace(/^./, (first) => first.toUpperCase());

function findingTitle({ cause, rule }) {
  const key = cause && cause !== "unknown" ? cause : rule;
  return TITLES.get(key) ?? inWords(key);
}

// Where it lies on the chart's axis; null when it does not say.
function findingSpan(finding, timed) {
  const [from, to] = timed ? [finding.start_ns, finding.end_ns] : [finding.first_step, finding.last_step];
  return from === null ? null : [from, Math.max(from, to ?? from)];
}

// The numbers tie a card to its mark on the chart.
function inOrder(findings) {
  const keysOf = (finding) => [finding.severity === "info", isSubdued(finding), SEVERITIES.indexOf(finding.severity), -(finding.start_ns ?? 0), -(finding.time_lost_ns ?? 0)];
  const compare = (a, b) => keysOf(a).map((key, at) => key - keysOf(b)[at]).find((difference) => difference !== 0) ?? 0;
  return [...findings].sort(compare).map((finding, at) => ({ ...finding, number: at + 1 }));
}

// With its time, by which the service finds it once later segments have dropped it.
function findingLink({ id, end_ns: endNs, kernel }) {
  const at = source.offline || endNs === null ? null : new Date(endNs / 1e6).toISOString();
  return { ...NO_RANGE, finding: id, at, step: null, window: null, rank: null, kernel: kernel && kernelKey(kernel) };
}

function terms(pairs) {
  return element("dl", "", ...pairs.filter(([, value]) => value).flatMap(([term, value]) => [element("dt", "", term), element("dd", "", value)]));
}

function evidenceTerms(evidence) {
  return terms(Object.entries(evidence).map(([name, value]) => {
    if (/(?<!per)_step$/.test(name) && Number.isInteger(value)) return [inWords(name), stepAnchor(value, name)];
    const [suffix, format] = EVIDENCE_UNITS.find(([ending]) => name.endsWith(ending)) ?? ["", brief];
    return [inWords(name.slice(0, name.length - suffix.length)), typeof value === "number" ? format(value) : String(value)];
  }));
}

function capturedLinks(listed) {
  if (!listed) return "…";
  const numbers = [...new Set(listed.steps.map((row) => row.step))].filter((number) => source.holdsKernelsOf?.(number) ?? true);
  if (numbers.length === 0) return listed.total ? "not in this report" : "none of its steps";
  return element("span", "links", ...numbers.slice(0, 8).map((step) => stepAnchor(step, "captured")),
    numbers.length > 8 && anchor("all captured", { list: "captured", row: null }, "more"));
}

function findingCard(finding, run, captured) {
  const isChosen = finding.id === link.finding;
  const isBrief = !isChosen && (isSubdued(finding) || finding.severity === "info");
  const { ranks, first_step: first, last_step: last, time_lost_ns: lostNs } = finding;
  const span = findingSpan(finding, true);
  const title = anchor(finding.id, findingLink(finding), `${finding.number}. ${findingTitle(finding)}`);
  if (isChosen) title.setAttribute("aria-current", "true");
  const certainty = finding.certainty === "unsettled" ? "cause not settled" : finding.certainty && `${finding.certainty} cause`;
  const facts = terms([
    ["When", span && timeRange(...span, run.to !== null && dayOf(span[0]) !== dayOf(run.to))],
    ["Steps", first !== null && between(first, last ?? first)],
    [ranks.length > 1 ? "Ranks" : "Rank", ranks.length > 12 ? counted(ranks.length, "rank") : ranks.join(", ")],
    ["Layer", finding.layer?.toString()],
    ["Kernel", finding.kernel && element("span", "name", longName(finding.kernel))],
    ["Rule", finding.rule],
    ["Captured", isChosen && first !== null && capturedLinks(captured)],
    ["Try", finding.suggestion],
  ]);
  const evidence = Object.keys(finding.evidence).length > 0 && evidenceTerms(finding.evidence);
  return element("article", `finding ${finding.severity}${isSubdued(finding) ? " subdued" : ""}${isChosen ? " chosen" : ""}`,
    element("h3", "", title, lostNs !== null && element("span", "", `${duration(lostNs)} lost`)),
    element("div", "", badge(finding.severity, isSubdued(finding) ? "" : finding.severity), certainty && badge(certainty),
      badge(finding.state === "closed" ? "closed" : "open"), finding.silenced && badge("silenced")),
    element("p", "", finding.summary),
    ...(isBrief ? [folding(`details ${finding.id}`, "Details", [facts, evidence])] : [facts, evidence && folding(`evidence ${finding.id}`, "Evidence", [evidence], isChosen)]));
}

// captured is the list of the chosen finding's captured steps, once it has come.
function showFindings(run, captured) {
  const cards = (findings) => findings.map((finding) => findingCard(finding, run, captured));
  const more = run.findings.slice(FINDINGS_SHOWN);
  const unchecked = run.not_checked.map(({ rule, reason }) => element("p", "quiet", `${rule}, because ${reason}.`));
  fill("finding-list",
    link.finding && !run.findings.some((finding) => finding.id === link.finding) && notice("The finding in this link is not among this run's."),
    run.findings.length === 0 && element("p", "", "None."),
    ...cards(run.findings.slice(0, FINDINGS_SHOWN)),
    more.length > 0 && folding("more findings", `${whole(more.length)} more`, cards(more), more.some((finding) => finding.id === link.finding)),
    unchecked.length > 0 && folding("not checked", `${counted(unchecked.length, "rule")} not checked`, unchecked));
}
