// One step: its timeline, its walls by rank, and its kernels.
const KERNELS_SHOWN = 12;
const MOST_KERNELS = 500;

let shownStep = null;
let wantedStep = null;

// The page and the keyboard go to a step that was clicked, once it is shown.
function wantStep(number) {
  wantedStep = number === shownStep ? null : number;
  if (number !== shownStep) return;
  byId("step-title").focus({ preventScroll: true });
  byId("step").scrollIntoView({ block: "nearest" });
}

function kernelTotals(ranks, texts) {
  const byName = new Map();
  for (const rank of ranks) {
    for (const total of rank.totals ?? []) {
      if (!byName.has(total.name)) byName.set(total.name, { number: total.name, name: texts[total.name], kind: total.kind, parts: [] });
      byName.get(total.name).parts.push({ ...total, rank: rank.rank });
    }
  }
  const added = (kernel, key) => sum(kernel.parts, (part) => part[key]);
  return [...byName.values()]
    .map((kernel) => ({ ...kernel, key: kernelKey(kernel.name), count: added(kernel, "count"), untimed: added(kernel, "untimed"), ns: added(kernel, "total_ns") }))
    .sort((a, b) => b.ns - a.ns);
}

function kernelTable(kernels, allNs, colourOf, rankCount) {
  function nameCell(kernel) {
    const swatch = element("span", "swatch");
    swatch.style.background = `var(--${colourOf(kernel.number)})`;
    const isChosen = kernel.key === link.kernel;
    return anchor(`kernel ${kernel.key}`, { kernel: isChosen ? null : kernel.key, step: shownStep }, swatch, isChosen ? kernel.name : shortened(kernel.name, 90));
  }
  function extreme(kernel, sign) {
    const part = kernel.parts[nearestIndex(kernel.parts, (each) => sign * each.total_ns)];
    return rankCount > 1 ? `${ms(part.total_ns)} (${part.rank})` : null;
  }
  const isTimed = (kernel) => kernel.count > kernel.untimed;
  return table([
    ["Name", "name", nameCell],
    ["Kind", "", (kernel) => (kernel.kind === "kernel" ? "" : kernel.kind)],
    ["Count", "number", (kernel) => whole(kernel.count)],
    ["Untimed", "number", (kernel) => kernel.untimed || null],
    ["Mean, µs", "number", (kernel) => (isTimed(kernel) ? fixed(kernel.ns / (kernel.count - kernel.untimed) / 1e3, 1) : null)],
    ["Total, ms", "number", (kernel) => (isTimed(kernel) ? ms(kernel.ns) : null)],
    ["Least, ms (rank)", "number", (kernel) => extreme(kernel, 1)],
    ["Most, ms (rank)", "number", (kernel) => extreme(kernel, -1)],
    ["Share", "number", (kernel) => percent(kernel.ns, allNs)],
    ["", "", (kernel) => bar(kernel.ns, allNs)],
  ], kernels, (kernel) => kernel.key === link.kernel);
}

function stepNotes(ranks, lanesLeftOut) {
  const opsLeftOut = sum(ranks, (rank) => rank.work_left_out ?? 0);
  const isCaptured = ranks.some((rank) => rank.captured);
  return [
    !isCaptured && "No kernels were captured in this step.",
    isCaptured && !ranks[0].work && "This report leaves out this step's kernels. perfetto.json.gz and stepline serve have them.",
    opsLeftOut > 0 && `The timeline leaves out the last ${whole(opsLeftOut)} kernels and copies. The table counts them, and Perfetto shows them.`,
    lanesLeftOut > 0 && `The timeline leaves out ${counted(lanesLeftOut, "row")}. Choose a rank to see its own.`,
  ].filter(Boolean);
}

function stepPanel() {
  let shown = null;
  const openNeighbour = (key) => isKnown(shown?.[key]) && go({ step: shown[key], window: null });
  const timeline = stepTimeline({
    onKernel: (name) => go({ step: shownStep, kernel: kernelKey(name) === link.kernel ? null : kernelKey(name) }),
    onLayer: (layer, range) => go({ step: shownStep, layer, window: range.map(Math.round).join("_") }),
    onWindow: (range) => go({ step: shownStep, window: range && range.map(Math.round).join("_") }),
    onNeighbour: openNeighbour,
  });

  function showContent(detail, run, why) {
    const ofRank = detail.ranks.filter((rank) => rank.rank === linkedNumber("rank"));
    const ranks = ofRank.length ? ofRank : detail.ranks;
    const kernels = kernelTotals(ranks, detail.texts);
    const colours = new Map(kernels.slice(0, SERIES_COLOURS).map((kernel, at) => [kernel.number, `series-${at}`]));
    const colourOf = (number) => colours.get(number) ?? "other";
    const chosen = kernels.find((kernel) => kernel.key === link.kernel);
    const [first] = ranks;
    byId("step-about").textContent =
      dotted([why, first.end_ns !== null && `ended ${clockTime(first.end_ns, 1)} ${zoneName(first.end_ns)}`, shapeOf(first) || shortened(first.range ?? "", 80)]);
    const notes = stepNotes(ranks, timeline.update(detail, ranks, colourOf, chosen?.number ?? null));
    if (link.kernel && !chosen && kernels.length) notes.push("The chosen kernel did not run in this step.");
    fill("step-notes", ...notes.map(notice));
    fill("step-ranks", rankTable(ranks, run));
    const tableOf = (some) => kernelTable(some, sum(kernels, (kernel) => kernel.ns), colourOf, ranks.length);
    const isOnTop = (kernel, at) => at < KERNELS_SHOWN || kernel === chosen;
    const rest = kernels.filter((kernel, at) => !isOnTop(kernel, at));
    const restTitle = `${whole(rest.length)} more${rest.length > MOST_KERNELS ? `; the longest ${MOST_KERNELS} of them` : ""}`;
    fill("step-kernels", ...(kernels.length === 0 ? [] : [
      element("h3", "", `Its kernels, as measured${ranks.length > 1 ? ", over all ranks" : ""}`),
      tableOf(kernels.filter(isOnTop)),
      rest.length > 0 && folding("more kernels", restTitle, [tableOf(rest.slice(0, MOST_KERNELS))]),
      instructionDetail(link.kernel),
    ]));
  }

  // Takes null, a step with a word on why it was chosen, or the step's number with an error.
  return function showStep(answer, run) {
    shown = answer?.detail ?? null;
    shownStep = shown?.step ?? null;
    byId("step").hidden = !answer;
    byId("step-content").hidden = !shown;
    if (!answer) return;
    byId("step-title").textContent = `Step ${answer.number}`;
    offer("step-previous", isKnown(shown?.previous_step) && (() => openNeighbour("previous_step")));
    offer("step-next", isKnown(shown?.next_step) && (() => openNeighbour("next_step")));
    offerTrace("step", run, { first_step: answer.number, last_step: answer.number }, `-step-${answer.number}`);
    if (shown) {
      showContent(shown, run, answer.why);
    } else {
      byId("step-about").textContent = "";
      fill("step-notes", notice(`Not shown: ${answer.error.message}.`));
    }
    if (answer.number === wantedStep) wantStep(wantedStep);
  };
}
