// Layers by captured steps, as a heat map. Columns follow each other, however far apart the captures are.
const LAYER_MAP = { right: 10, top: 9, axisHeight: 34, indexWidth: 30, kindWidth: 4, mostLabelPx: 170, leastColumnPx: 3, mostColumnPx: 64, textPx: 11, mostSteps: 2000 };

const layerRowPx = (count) => (count <= 128 ? clamp(Math.floor(440 / count), 4, 20) : Math.max(1, Math.floor(512 / count)));
// The first two series colours come last, since they look like faster and slower.
const kindColour = (at) => `series-${(at + 2) % SERIES_COLOURS}`;
const kindRuns = (kinds) => stretches([...kinds.keys()], (before, layer) => kinds[before] !== kinds[layer]);
const hasPrefill = (step) => step.kind === "prefill" || step.kind === "mixed";

// With no layers to draw, the captured steps tell why.
async function fetchLayers(id, filters) {
  const answer = await source.layers(id, { ...filters, limit: LAYER_MAP.mostSteps });
  return answer.total > 0 || answer.captured === 0 ? answer : { ...answer, without: await source.steps(id, { ...filters, only: "captured", limit: 200 }) };
}

const whereTheRestAre = () => (source.offline ? "stepline serve has them all." : "Zoom in for all.");

function whyNoLayers({ pending, exact, without }) {
  if (pending > 0) return "Still reading from the store…";
  if (!without?.total) return "No map: layers are found in kernels, and none were captured in the steps chosen above.";
  if (!exact) return `No map: only some captured steps are at hand, and none of those has layers. ${whereTheRestAre()}`;
  const isPartial = (row) => /lost_data|missing_work|untimed_work/.test(row.flags ?? "");
  const partial = without.steps.filter(isPartial).length;
  if (partial === without.total) return "No map: layers are found only in steps that were captured whole, and each captured step here lacks kernels or their times.";
  return `No map: no layers were found beyond doubt in the kernels of the captured steps here${partial ? ", and some of those steps lack kernels or their times" : ""}. stepline layers says more.`;
}

function layerNotes(answer, grid, run) {
  const without = answer.exact && isKnown(answer.captured) ? answer.captured - answer.total - answer.other_counts : 0;
  return [
    answer.pending > 0 && "Still reading from the store…",
    !answer.exact && !answer.pending && `Only some of the captured steps are at hand, spread over the range. ${whereTheRestAre()}`,
    answer.steps.length < answer.total && `Drawn from ${whole(answer.steps.length)} of ${counted(answer.total, "step")}, evenly spread. Zoom in for the rest.`,
    grid.merged > 1 && `Each column is the mean of up to ${grid.merged} steps. A click opens the one in which the layer was slowest.`,
    without > 0 && `Left out: ${counted(without, "captured step")} with no layers, for lack of kernels or of a sure count.`,
    answer.other_counts > 0 && `Left out: ${counted(answer.other_counts, "step")} with another number of layers.`,
    grid.steps.some((step) => step.passes > 1) && "A step with several passes shows each layer's sum, and is compared with steps of as many passes.",
    run.ranks.length > 1 && `This is rank ${answer.rank} alone. A layer's time includes waiting for other ranks in its collectives, so a late rank shows in the others' maps.`,
    grid.layouts.length > 1 && "The layers' kinds differ between steps. The rows have the commonest, and a cell tells its own.",
  ].filter(Boolean);
}

function describeLayerCell(grid, { column, layer }) {
  const { steps, cells } = grid.columns[column];
  const { value, slowest: step } = cells[layer];
  const ratio = ratioOf(step, layer);
  const peers = `${counted(step.peers, `${step.kind} step`)}${step.passes > 1 ? ` of ${step.passes} passes` : ""}`;
  const mean = value === null ? "" : `: mean ${grid.isRelative ? signedPercent(value) : duration(value)}`;
  return [
    dotted([`layer ${layer}: ${shortened(grid.layouts[step.layout][layer], 80)}`, steps.length > 1 && `steps ${between(steps[0].step, steps.at(-1).step)}${mean}`,
      `${steps.length > 1 ? "slowest in " : ""}step ${step.step}`, step.end_ns !== null && `${clockTime(step.end_ns, 1)} ${zoneName(step.end_ns)}`]),
    dotted([`${duration(timeOf(step, layer))} ${grid.timeKey === "wall_ns" ? "of wall" : "in kernels"}`,
      ratio === null ? `no median, with ${peers}` : `${signedPercent(ratio)} on ${duration(step.mediansNs[layer])}, the median of ${peers}`]),
  ];
}

function layerLegend(grid, kindNames) {
  function painted(className, colour) {
    const node = element("span", className);
    node.style.background = colour;
    return node;
  }
  const shade = ({ name, alpha, label }) => element("span", "", painted("shade", `color-mix(in srgb, var(--${name}) ${100 * alpha}%, var(--grid))`), label);
  return [
    element("span", "ramp", ...grid.shades.map(shade)),
    grid.hasGaps && element("span", "key no-median", `no median: under ${FEWEST_FOR_MEDIAN} such steps`),
    grid.steps.some(hasPrefill) && element("span", "key prefill", "has prefill"),
    element("span", "legend", ...kindNames.map((kind, at) => element("span", "", painted("swatch", `var(--${kindColour(at)})`), shortened(kind, 60)))),
  ];
}

function layerMap({ onStep, onZoom }) {
  const canvas = byId("layer-map");
  const tip = byId("layer-tip");
  let view = null;
  let cursor = null;

  // Each kind has a track of its own, so kinds differ by place as well as by colour.
  function drawRows(pen, { left, labelPx, rowPx }) {
    const { kinds } = view.grid;
    const y = (layer) => LAYER_MAP.top + layer * rowPx;
    const every = [1, 2, 4, 8, 16].find((rows) => rows * rowPx >= LAYER_MAP.textPx);
    for (let layer = 0; layer < kinds.length; layer += every) pen.text(String(layer), left - 5, y(layer + 0.5), { align: "right" });
    for (const run of kindRuns(kinds)) {
      const track = view.kindNames.indexOf(kinds[run[0]]) % SERIES_COLOURS;
      pen.box(labelPx + track * LAYER_MAP.kindWidth, y(run[0]), LAYER_MAP.kindWidth - 1, run.length * rowPx, kindColour(track));
      if (labelPx > 0) pen.text(kinds[run[0]], 0, y(run[0] + run.length / 2), { mostPx: labelPx - 4 });
    }
  }

  function drawColumns(pen, { px, rowPx, bottom }) {
    let labelledPx = -Infinity;
    view.grid.columns.forEach(({ steps, cells }, at) => {
      const [{ step, end_ns: endNs }] = steps;
      const left = px(at);
      const width = px(at + 1) - left - (px(1) - px(0) >= 12 ? 1 : 0);
      const height = rowPx >= 10 ? rowPx - 1 : rowPx;
      cells.forEach(({ shade }, layer) => {
        const y = LAYER_MAP.top + layer * rowPx;
        if (!shade) return pen.box(left + width / 2 - 1, y + height / 2 - 1, 2, 2, "other");
        pen.box(left, y, width, height, "grid");
        if (shade.alpha > 0) pen.box(left, y, width, height, shade.name, shade.alpha);
      });
      if (steps.some(hasPrefill)) pen.box(left, 2, width, 4, "quiet");
      if (left < labelledPx + 104 || (at > 0 && left > pen.width - 76)) return;
      labelledPx = left;
      pen.box(left, bottom, 1, 6, "quiet");
      pen.text(`step ${step}`, left, bottom + 14);
      if (endNs !== null) pen.text(clockTime(endNs, view.grid.steps.at(-1).end_ns - view.grid.steps[0].end_ns < 10 * SECOND_NS ? 1 : SECOND_NS), left, bottom + 27);
    });
  }

  function draw() {
    if (!view || !canvas.clientWidth) return;
    const { px, rowPx, bottom } = view.frame;
    const pen = surface(canvas, bottom + LAYER_MAP.axisHeight);
    drawRows(pen, view.frame);
    drawColumns(pen, view.frame);
    function outline(column, top, height, lineWidth) {
      pen.line([[px(column), top], [px(column + 1), top], [px(column + 1), top + height], [px(column), top + height], [px(column), top]], "text", lineWidth);
    }
    const shown = view.grid.columns.findIndex(({ steps }) => steps.some(({ step }) => step === shownStep));
    if (shown >= 0) outline(shown, LAYER_MAP.top, bottom - LAYER_MAP.top, 0.75);
    if (cursor) outline(cursor.column, LAYER_MAP.top + cursor.layer * rowPx, rowPx, 2);
    gestures.drawDrag(pen);
  }

  function point(column, layer) {
    const { grid, frame } = view;
    cursor = { column: clamp(column, 0, grid.columns.length - 1), layer: clamp(layer, 0, grid.kinds.length - 1) };
    const [where, times] = describeLayerCell(grid, cursor);
    fill("layer-tip", element("b", "", where), element("br", ""), times);
    tip.hidden = false;
    tip.style.left = `${clamp(frame.px(cursor.column) - tip.offsetWidth / 2, 0, canvas.clientWidth - tip.offsetWidth)}px`;
    tip.style.top = `${LAYER_MAP.top + cursor.layer * frame.rowPx - tip.offsetHeight - 8}px`;
  }

  function leave() {
    cursor = null;
    tip.hidden = true;
    draw();
  }

  const columnAt = (px) => clamp(Math.floor((px - view.frame.left) / view.frame.columnPx), 0, view.grid.columns.length - 1);
  const hover = (px, py) => point(columnAt(px), Math.floor((py - LAYER_MAP.top) / view.frame.rowPx));
  const openCursor = () => cursor && onStep(view.grid.columns[cursor.column].cells[cursor.layer].slowest.step, cursor.layer);
  const move = (columns, layers) => () => (cursor ? point(cursor.column + columns, cursor.layer + layers) : point(view.hottest?.column ?? 0, view.hottest?.layer ?? 0));
  const gestures = interact(canvas, {
    hover,
    click: (px, py) => (hover(px, py), openCursor()),
    zoom: (leftPx, rightPx) => onZoom(view.grid.columns[columnAt(leftPx)].steps[0].step, view.grid.columns[columnAt(rightPx)].steps.at(-1).step),
    redraw: draw,
    keys: { ArrowLeft: move(-1, 0), ArrowRight: move(1, 0), ArrowUp: move(0, -1), ArrowDown: move(0, 1), Home: move(-Infinity, 0), End: move(Infinity, 0), Enter: openCursor, Escape: leave },
  });
  canvas.onpointerleave = canvas.onblur = leave;

  function arrange(answer) {
    const kinds = commonestKinds(answer);
    const kindNames = [...new Set(kinds)];
    const rowPx = layerRowPx(kinds.length);
    // Naming only the kinds that have room would hide the others, so then the legend names them all.
    const namesFit = canvas.clientWidth >= 500 && kindRuns(kinds).every((run) => run.length * rowPx >= LAYER_MAP.textPx);
    const labelPx = namesFit ? Math.min(LAYER_MAP.mostLabelPx, 8 + Math.ceil(6.4 * highest(kindNames, (kind) => kind.length))) : 0;
    const left = labelPx + Math.min(SERIES_COLOURS, kindNames.length) * LAYER_MAP.kindWidth + LAYER_MAP.indexWidth;
    const roomPx = Math.max(60, canvas.clientWidth - LAYER_MAP.right - left);
    const grid = layerGrid(answer, { mode: link.layer_scale, timeKey: link.layer_time === "wall" ? "wall_ns" : "kernel_ns", mostColumns: Math.floor(roomPx / LAYER_MAP.leastColumnPx) });
    const columnPx = Math.min(LAYER_MAP.mostColumnPx, roomPx / grid.columns.length);
    const frame = { left, labelPx, columnPx, rowPx, bottom: LAYER_MAP.top + rowPx * grid.kinds.length, px: (column) => Math.round(left + column * columnPx) };
    return { grid, frame, kindNames, hottest: hottestCell(grid) };
  }

  return {
    draw,
    // Takes the answer of fetchLayers, or null.
    update(answer, run) {
      const hasMap = answer?.total > 0;
      byId("layer-content").hidden = byId("layer-controls").hidden = !hasMap;
      view = hasMap ? arrange(answer) : null;
      leave();
      if (!view) {
        byId("layers-about").textContent = answer ? whyNoLayers(answer) : "";
        return;
      }
      const { grid, hottest } = view;
      byId("layers-about").textContent = dotted([counted(grid.kinds.length, "layer"), counted(answer.total, "captured step"), run.ranks.length > 1 && `rank ${answer.rank}`]);
      byId("layer_scale").value = grid.isRelative ? "relative" : "absolute";
      byId("layer_time").value = grid.timeKey === "wall_ns" ? "wall" : "";
      fill("layer-readout", hottest && `${grid.isRelative ? "Furthest above its median" : "Longest"}: ${dotted(describeLayerCell(grid, hottest))}`);
      fill("layer-legend", ...layerLegend(grid, view.kindNames));
      fill("layer-notes", ...layerNotes(answer, grid, run).map(notice));
    },
  };
}
