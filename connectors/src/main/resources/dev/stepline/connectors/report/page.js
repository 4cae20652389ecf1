// Shows what the link says. Each part loads by itself, and again only when what it rests on changes.
const REFRESH_MS = 5000;
const PAGE_ROWS = 20;
const LISTS = new Map([["all", {}], ["profiled", { only: "profiled" }], ["captured", { only: "captured" }]]);
const PIXELS_PER_BUCKET = 3;

let source = null;
let refreshes = 0;
const loads = new Map();

// Gives a part's answer once it has come, and null until then. An answer that is still being read
// is asked for again. While a part reloads within one scope, its last answer stands.
function load(part, scope, key, ask) {
  const before = loads.get(part);
  const [scopeText, keyText] = [JSON.stringify(scope), JSON.stringify(key)];
  if (before?.scopeText === scopeText && (before.keyText === keyText || before.isBusy) && !before.isStale) return before.answer;
  const current = { scopeText, keyText, isBusy: true, answer: before?.scopeText === scopeText ? before.answer : null, error: before?.error };
  loads.set(part, current);
  ask().then(
    (answer) => Object.assign(current, { answer, error: null, isStale: answer?.pending > 0 }),
    (error) => Object.assign(current, { error }),
  ).then(() => {
    current.isBusy = false;
    if (loads.get(part) === current) show();
  });
  return current.answer;
}

// Builds a part again only if something that it shows is new, which keeps selected text and scrolling.
const drawn = new Map();

function whenChanged(part, inputs, draw) {
  const before = drawn.get(part);
  if (before?.every((input, at) => input === inputs[at])) return;
  drawn.set(part, inputs);
  draw();
}

const currentRun = () => loads.get("run").answer;
const currentChart = () => loads.get("chart")?.answer;

function rescale(factor, middle) {
  const { from = null, to } = currentChart() ?? {};
  if (from !== null) go(rangeAround(currentRun(), middle ?? (from + to) / 2, Math.max(1, to - from) * factor));
}

function openStep(step, layer = null) {
  wantStep(step);
  go({ step, layer, window: null });
}

const chartView = periodChart({
  onZoom: (from, to) => go(rangeLink(currentRun(), from, to)),
  onScale: rescale,
  onPan: (share) => currentChart() && rescale(1, currentChart().from + (0.5 + share) * (currentChart().to - currentChart().from)),
  onWhole: () => go(WHOLE_RUN),
  onStep: openStep,
  onCapture: ({ first_step, last_step }) =>
    source.capturedAmong(link.run, { first_step, last_step, limit: 1 }).then(({ steps }) => openStep(steps[0]?.step), (error) => toast(error.message)),
  onFinding: (finding) => go(findingLink(finding)),
});
const layerView = layerMap({ onStep: openStep, onZoom: (first_step, last_step) => go({ ...NO_RANGE, first_step, last_step }) });
const showStep = stepPanel();

function chartNotes(run, chart) {
  const here = run.findings.filter((finding) => finding.severity !== "info" && placeOnChart(finding, chart));
  const notes = [
    chart.pending > 0 && "Still reading from the store…",
    !chart.exact && !chart.pending && `Drawn from an outline: the fastest and slowest steps are exact, and medians are approximate.${source.offline ? "" : " Zoom in for every step."}`,
    chart.left_out_segments > 0 && `The earliest ${counted(chart.left_out_segments, "segment")} of this range are left out to save memory. Zoom in on them.`,
    chart.unreadable_segments > 0 && `${counted(chart.unreadable_segments, "segment")} could not be read: ${chart.unreadable_reason}.`,
    !run.ended && chart.to > run.to && "The end of this range is not stored yet.",
    !isTimed(run) && "These steps have no clock, so they are drawn by number, with no GPU readings.",
  ];
  const links = here.slice(0, FINDINGS_SHOWN).map((finding) => anchor(finding.id, findingLink(finding), `${finding.number}. ${findingTitle(finding)}`));
  const isPart = here.length > 0 && (chart.from > run.from || chart.to < run.to);
  return [isPart && element("p", "links", "Findings in this range: ", ...links), ...notes.filter(Boolean).map(notice)];
}

function showChart(run, chart, summary) {
  const rank = linkedNumber("rank");
  const ranksOf = (gpu) => summary?.gpus.find((other) => other.uuid === gpu.uuid && other.index === gpu.index)?.ranks;
  const gpus = chart.gpus.map((gpu) => ({ ...gpu, ranks: ranksOf(gpu) })).filter((gpu) => rank === null || !gpu.ranks || gpu.ranks.includes(rank));
  gpus.sort((a, b) => (a.ranks?.[0] ?? a.index) - (b.ranks?.[0] ?? b.index));
  byId("range").textContent = chart.from === null ? "" : isTimed(run) ? timeRange(chart.from, chart.to) : `steps ${between(chart.from, chart.to)}`;
  chartView.update({ chart, gpus, findings: run.findings });
  fill("chart-notes", ...chartNotes(run, chart));
}

function showList(run, listed, offset) {
  const end = offset + listed.steps.length;
  fill("step-table", listed.steps.length ? stepTable(listed.steps, run) : element("p", "quiet", "None."),
    !listed.exact && !listed.pending && notice("Of a range this long, only the fastest, median and slowest step of each stretch are listed."));
  byId("page").textContent = listed.steps.length ? `${whole(offset + 1)} to ${whole(end)} of ${whole(listed.total)}` : "";
  offer("previous", offset > 0 && (() => go({ row: Math.max(0, offset - PAGE_ROWS) || null })));
  offer("next", end < listed.total && (() => go({ row: end })));
}

// Until the link names a step: a captured one of the finding or of the range, if it can be one
// that the profiler's start did not disturb.
function typicalStep(captured) {
  const rows = captured.steps.filter((row) => source.holdsKernelsOf?.(row.step) ?? true);
  const disturbed = new Set(rows.filter((row) => /first_of_capture|transition/.test(row.flags ?? "")).map((row) => row.step));
  return (rows.find((row) => !disturbed.has(row.step)) ?? rows[0])?.step ?? null;
}

function loadStep(run, version, captured, why) {
  const linked = linkedNumber("step");
  const number = linked ?? (captured && typicalStep(captured));
  if (number === null) return captured ? null : undefined;
  const before = loads.get("step")?.answer;
  const isSettled = before?.number === number && isKnown(before.detail?.next_step);
  if (isSettled && before.runId === run.id) return before;
  const about = { runId: run.id, number, why: linked === null && why };
  const ask = () => source.step(run.id, number).then((detail) => ({ ...about, detail }), (error) => ({ ...about, error }));
  return load("step", [run.id, number], version, ask) ?? undefined;
}

function showControls(run) {
  whenChanged("ranks", [run.ranks.join()], () => byId("rank").replaceChildren(new Option("all", ""), ...run.ranks.map((rank) => new Option(rank, rank))));
  byId("rank").parentElement.hidden = run.ranks.length < 2;
  for (const key of ["kind", "rank", "list"]) byId(key).value = link[key] ?? "";
  byId("scale").checked = link.scale === "log";
  byId("recent").hidden = !run.segments;
  byId("go-to").placeholder = isTimed(run) && isCalendar(run.to) ? `${clockTime(run.to, MINUTE_NS)} or a step` : "a step";
}

function showRun(run) {
  const { id } = run;
  const hash = location.hash;
  const range = linkedRange(run);
  const filters = { ...range, rank: linkedNumber("rank"), kind: link.kind };
  // The range itself can move with a live run, so the scope is what the link says of it.
  const scope = [id, ...["finding", ...RANGE_KEYS, "rank", "kind"].map((key) => link[key])];
  const version = [run.segments, run.to, range];
  const finding = chosenFinding(run);
  const isStored = run.segments !== 0;
  const hasSteps = isStored && (run.segments !== null || run.ranks.length > 0) && run.from !== null;
  showControls(run);
  offerTrace("range", run, range, "");

  const findingSteps = isKnown(finding?.first_step) && { first_step: finding.first_step, last_step: finding.last_step };
  const captured = !hasSteps ? { steps: [], total: 0 } : findingSteps
    ? load("captured", [id, finding.id], version, () => source.capturedAmong(id, { ...findingSteps, limit: Math.min(1000, 10 * run.ranks.length) }))
    : load("captured", scope, version, () => source.steps(id, { ...filters, only: "captured", order: "slowest", limit: 200 }));
  whenChanged("findings", [run, captured, hash], () => showFindings(run, captured));

  const buckets = clamp(Math.round(byId("run").querySelector(".views").clientWidth / PIXELS_PER_BUCKET / 50) * 50, 100, 1000);
  const chart = isStored && load("chart", scope, [version, buckets], () => source.chart(id, { ...filters, buckets }));
  const step = hasSteps ? loadStep(run, version, captured, findingSteps ? "captured in this finding" : "a slow captured step of this range") : null;
  const atNs = run.segments ? step?.detail?.ranks[0].end_ns ?? range.to_ns : null;
  const summary = isStored && load("summary", id, [run.segments, atNs], () => source.summary(id, { at_ns: atNs }));
  whenChanged("heading", [run, summary, link.zone, refreshes], () => {
    showRunHeading(run, summary || null);
    showNotices(run, summary || null);
  });

  const isLoadTest = Boolean(summary?.load);
  whenChanged("load", [summary, byId("load").parentElement.clientWidth], () => showLoad(summary));
  byId("period").classList.toggle("stepless", isLoadTest);
  byId("period").hidden = !isStored || (isLoadTest && run.from === null);
  byId("period").classList.toggle("charted", run.from !== null);
  byId("period-title").textContent = run.from === null ? "No steps" : isLoadTest ? "GPU readings" : "Step time";
  byId("steps").hidden = byId("layers").hidden = !hasSteps;
  byId("totals").hidden = !summary || isLoadTest;
  if (chart) whenChanged("chart", [chart, run, summary, link.zone, link.scale, hash], () => showChart(run, chart, summary));
  tracedKernels = summary?.instructions ?? [];
  if (step !== undefined) whenChanged("step", [step, hash, tracedKernels.length], () => showStep(step, run));
  whenChanged("marker", [shownStep], () => {
    chartView.update({ step: shownStep });
    layerView.draw();
  });
  if (summary) whenChanged("totals", [summary, link.zone, link.kernel], () => showTotals(summary));
  showSimulation(run);
  if (!hasSteps) return;
  const layers = load("layers", scope, version, () => fetchLayers(id, filters));
  if (layers) whenChanged("layers", [layers, link.layer_time, link.layer_scale, link.zone, byId("layers").clientWidth], () => layerView.update(layers, run));
  const offset = clamp(linkedNumber("row") ?? 0, 0, 2e9);
  const wanted = { ...filters, ...(LISTS.get(link.list) ?? { order: "slowest" }), offset, limit: PAGE_ROWS };
  const listed = load("list", [scope, link.list, offset], version, () => source.steps(id, wanted));
  if (listed) whenChanged("list", [listed, hash], () => showList(run, listed, offset));
}

// An unchanged run stays the same object, so that nothing is built again.
async function fetchRun(id, atNs) {
  const run = await source.run(id, { at_ns: atNs });
  const before = loads.get("run")?.answer;
  const text = JSON.stringify(run);
  return before?.text === text ? before : { ...run, text, findings: inOrder(run.findings) };
}

function forgetRun() {
  loads.clear();
  drawn.clear();
  chartView.clear();
  layerView.update(null);
  showStep(null);
  ["step-table", "chart-notes"].forEach((id) => fill(id));
  showHeading("");
}

function show() {
  readLink();
  link.run ??= source.runId;
  whenChanged("run", [link.run], () => {
    forgetRun();
    drawn.set("run", [link.run]);
  });
  const atNs = linkedTimeNs("at") ?? linkedTimeNs("to");
  const answer = link.run ? load("run", link.run, [refreshes, atNs], () => fetchRun(link.run, atNs)) : load("runs", null, refreshes, source.runs);
  const errors = [...loads.values()].map((each) => each.error).filter(Boolean);
  const needsSignIn = errors.some((error) => error instanceof NeedsSignIn);
  const wasSignedIn = byId("sign-in").hidden;
  byId("sign-in").hidden = !needsSignIn;
  if (needsSignIn && wasSignedIn) byId("token").focus();
  byId("error").hidden = needsSignIn || errors.length === 0;
  byId("error").textContent = errors.length ? `Cannot load: ${errors[0].message}.` : "";
  byId("zone").value = link.zone === "utc" ? "utc" : "";
  byId("home").href = hrefWith({ zone: link.zone }, {});
  byId("runs").hidden = needsSignIn || !answer || Boolean(link.run);
  byId("run").hidden = needsSignIn || !answer || !link.run;
  if (needsSignIn) showHeading("");
  else if (answer && link.run) showRun(answer);
  else if (answer) whenChanged("runs", [answer, link.zone], () => showRuns(answer));
  else if (errors.length === 0) showHeading("Reading…");
  document.body.setAttribute("aria-busy", String([...loads.values()].some((each) => each.isBusy)));
}

// Asks again for a run that goes on, for the list, and for whatever failed.
function refresh() {
  if (document.hidden || !byId("sign-in").hidden) return;
  const failed = [...loads.values()].filter((each) => each.error && !each.isBusy);
  failed.forEach((each) => (each.isStale = true));
  if (loads.get("run")?.answer?.ended && failed.length === 0) return;
  refreshes++;
  show();
}

// "Latest" moves on and a default step changes, so a copied link fixes both.
async function copyLink() {
  const run = loads.get("run")?.answer;
  const chart = currentChart();
  const isMoving = run?.segments && !link.finding && !RANGE_KEYS.some((key) => link[key]) && isKnown(chart?.from);
  const address = location.href.split("#")[0] + hrefWith({ ...(isMoving ? rangeLink(run, chart.from, chart.to) : {}), step: link.step ?? shownStep });
  try {
    await navigator.clipboard.writeText(address);
    toast("Link copied.");
  } catch {
    // Browsers offer no clipboard to a page on plain HTTP.
    prompt("Copy this link:", address);
  }
}

function listen() {
  const submitted = (act) => async (event) => {
    event.preventDefault();
    try {
      await act();
    } catch (error) {
      toast(error instanceof NeedsSignIn ? "That is not this service's token." : error.message);
    }
  };
  for (const key of ["kind", "rank", "list", "zone"]) byId(key).onchange = () => go({ [key]: byId(key).value, row: null });
  for (const key of ["layer_time", "layer_scale"]) byId(key).onchange = () => go({ [key]: byId(key).value });
  byId("scale").onchange = () => go({ scale: byId("scale").checked ? "log" : null });
  byId("go").onsubmit = submitted(() => go(destination(currentRun(), byId("go-to").value.trim())));
  byId("sign-in").onsubmit = submitted(async () => {
    await source.signIn(byId("token").value);
    byId("token").value = "";
    drawn.clear();
    show();
  });
  byId("sign-out").onclick = submitted(() => source.signOut().then(() => location.reload()));
  offer("zoom-in", () => rescale(1 / 2));
  offer("zoom-out", () => rescale(2));
  offer("whole", () => go(WHOLE_RUN));
  offer("recent", () => go({ ...NO_RANGE, finding: null, step: null, window: null }));
  offer("copy", copyLink);
  addEventListener("hashchange", show);
  addEventListener("resize", show);
}

async function start() {
  const data = JSON.parse(byId("data").textContent);
  byId("data").remove();
  document.body.setAttribute("aria-busy", "true");
  showHeading("Reading…");
  source = data ? await embeddedSource(data) : servedSource();
  byId("zone").options[0].text = `local (${offsetName(localOffsetNs(Date.now() * 1e6))})`;
  listen();
  if (!source.offline) {
    setInterval(refresh, REFRESH_MS);
    document.addEventListener("visibilitychange", refresh);
  }
  show();
}

start().catch((error) => Object.assign(byId("error"), { hidden: false, textContent: `Cannot start: ${error.message}.` }));
