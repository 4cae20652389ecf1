// Hands a trace to Perfetto's own page, or saves it. Nothing here runs without a click.
const PERFETTO_ORIGIN = "https://ui.perfetto.dev";
const PERFETTO_PATIENCE_MS = 30_000;
const MOST_TRACE_LANES = 32;
const TOP_TRACKS = ["steps", "layers"];
const SMALL_OVERLAP_DIVISOR = 4;

// A report cannot ask the service, so it lays out a trace as PerfettoTrace.java does.
function chromeTrace(run, rows, heldSteps) {
  const events = [];
  const views = new Map();
  let threads = 0;
  const originNs = run.axis === "time" ? lowest(rows, (row) => row.end_ns - row.wall_ns) : 0;

  function view(rank, kind) {
    const name = `${run.simulated ? "simulated " : ""}rank ${rank}, ${kind}`;
    if (!views.has(name)) {
      views.set(name, { pid: ++threads, tracks: new Map(), endNs: 0, removedNs: 0 });
      events.push({ ph: "M", name: "process_name", pid: threads, tid: threads, args: { name } });
      threads += TOP_TRACKS.length;
    }
    return views.get(name);
  }

  // Slices on one thread must nest, so one that overlaps gets another lane.
  function slice({ pid, tracks }, track, cat, name, startNs, durationNs, args) {
    const lanes = tracks.get(track) ?? tracks.set(track, []).get(track);
    let lane = lanes.find((each) => each.freeFromNs <= startNs) ?? lanes[MOST_TRACE_LANES - 1];
    if (!lane) {
      const tid = lanes.length === 0 && TOP_TRACKS.includes(track) ? pid + 1 + TOP_TRACKS.indexOf(track) : ++threads;
      events.push({ ph: "M", name: "thread_name", pid, tid, args: { name: lanes.length ? `${track}, overlapping` : track } });
      lanes.push((lane = { tid }));
    }
    lane.freeFromNs = startNs + durationNs;
    events.push({ ph: "X", cat, name, pid, tid: lane.tid, ts: startNs / 1000, dur: durationNs / 1000, args });
  }

  // A layer that overlaps the next by a little ends where that one starts.
  function addLayers(into, layers, texts, zeroNs, prefix) {
    const [startsNs, wallsNs, kernelsNs] = ["start_ns", "duration_ns", "kernel_ns"].map((key) => layers[prefix + key]);
    layers.index.forEach((index, at) => {
      const overlapNs = Math.max(0, startsNs[at] + wallsNs[at] - (startsNs[at + 1] ?? Infinity));
      const cutNs = overlapNs <= Math.min(wallsNs[at], wallsNs[at + 1] ?? 0) / SMALL_OVERLAP_DIVISOR ? overlapNs : 0;
      slice(into, "layers", "layer", `layer ${index}: ${texts[layers.kind[at]]}`, zeroNs + startsNs[at], wallsNs[at] - cutNs,
        { pass: layers.pass[at], wall_ns: wallsNs[at], kernel_ns: kernelsNs[at] });
    });
  }

  function addStep(into, row, name, startNs, wallNs, prefix) {
    slice(into, "steps", "step", name, startNs, wallNs);
    const detail = heldSteps.get(row.step);
    const { work, totals, layers } = detail?.ranks.find((each) => each.rank === row.rank) ?? {};
    const kinds = new Map(totals?.map((total) => [total.name, total.kind]));
    work?.name.forEach((text, op) =>
      slice(into, `GPU ${work.device[op]} stream ${work.stream[op]}`, `stepline_${kinds.get(text)}`, detail.texts[text],
        startNs + work[`${prefix}start_ns`][op], work[`${prefix}duration_ns`][op]));
    if (layers) addLayers(into, layers, detail.texts, startNs, prefix);
  }

  for (const row of rows) {
    const measured = view(row.rank, "measured");
    // Rounded times must not make a step overlap the one before.
    const placedNs = run.axis === "time" ? row.end_ns - originNs - row.wall_ns : measured.endNs;
    const startNs = Math.abs(placedNs - measured.endNs) < 1000 ? measured.endNs : placedNs;
    measured.endNs = startNs + row.wall_ns;
    const name = `step ${row.step}${row.range === null ? "" : `: ${row.range}`}`;
    addStep(measured, row, name, startNs, row.wall_ns, "");
    if (!row.profiled || run.mode === "none") continue;
    const corrected = view(row.rank, "corrected");
    const wallNs = row.corrected_wall_ns ?? row.wall_ns;
    if (row.flags?.includes("first_of_capture")) corrected.removedNs = 0;
    addStep(corrected, row, row.correction_mode ? name : `${name} (as measured)`, startNs - corrected.removedNs, wallNs, "corrected_");
    corrected.removedNs += row.wall_ns - wallNs;
  }
  return JSON.stringify({ displayTimeUnit: "ns", traceEvents: events });
}

// Perfetto drops what is sent before it listens, so it is sent PING until it answers PONG.
function perfettoIsReady(tab) {
  return new Promise((resolve, reject) => {
    const listening = new AbortController();
    const giveUpAt = Date.now() + PERFETTO_PATIENCE_MS;
    const timer = setInterval(() => {
      if (!tab.closed && Date.now() < giveUpAt) return tab.postMessage("PING", PERFETTO_ORIGIN);
      finish(() => reject(new Error("Perfetto did not answer. Download the trace and open it there")));
    }, 200);
    function finish(settle) {
      clearInterval(timer);
      listening.abort();
      settle();
    }
    addEventListener("message", (event) => {
      if (event.source === tab && event.origin === PERFETTO_ORIGIN && event.data === "PONG") finish(resolve);
    }, { signal: listening.signal });
  });
}

async function openInPerfetto(makeTrace, title) {
  // Opened before the trace is made: a browser allows it only right after the click.
  const tab = window.open(PERFETTO_ORIGIN);
  if (!tab) throw new Error("the browser blocked the new tab. Download the trace and open it in Perfetto");
  const { blob, extension } = await makeTrace().catch((error) => {
    tab.close();
    throw error;
  });
  await perfettoIsReady(tab);
  tab.postMessage({ perfetto: { buffer: await blob.arrayBuffer(), title, fileName: `${title}.${extension}` } }, PERFETTO_ORIGIN);
}

async function saveTrace(makeTrace, title) {
  const { blob, extension } = await makeTrace();
  const file = Object.assign(element("a", ""), { href: URL.createObjectURL(blob), download: `${title}.${extension}` });
  file.click();
  setTimeout(() => URL.revokeObjectURL(file.href), 60_000);
}

// Sets the two buttons of a part of the page.
function offerTrace(part, run, parameters, suffix) {
  const title = `${run.id}${suffix}`;
  const using = (use) => () => use(() => source.trace(run.id, parameters), title).catch((error) => toast(`No trace: ${error.message}.`));
  offer(`${part}-perfetto`, using(openInPerfetto));
  offer(`${part}-download`, using(saveTrace));
}
