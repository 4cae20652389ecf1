// One step by rank and stream: every rank as measured, and beneath them as corrected.
const TIMELINE = { left: 112, right: 10, top: 18, laneHeight: 16, titleHeight: 22, mostLanes: 400 };

function streamLanes(rank, prefix, offsetNs) {
  const lanes = new Map();
  const { work } = rank;
  const hasOneDevice = new Set(work?.device).size === 1;
  work?.name.forEach((name, op) => {
    const label = `${hasOneDevice ? "" : `GPU ${work.device[op]} `}stream ${work.stream[op]}`;
    if (!lanes.has(label)) lanes.set(label, { label, rank, ops: [] });
    lanes.get(label).ops.push({ name, op, startNs: offsetNs + work[`${prefix}start_ns`][op], durationNs: work[`${prefix}duration_ns`][op] });
  });
  return [...lanes.values()].sort((a, b) => a.label.localeCompare(b.label, "en", { numeric: true }));
}

function layerLanes(rank, prefix, offsetNs) {
  const { layers } = rank;
  const ops = layers?.index.map((layer, op) => ({ layer, op, startNs: offsetNs + layers[`${prefix}start_ns`][op], durationNs: layers[`${prefix}duration_ns`][op] }));
  return ops ? [{ label: "layers", rank, prefix, isLayers: true, ops }] : [];
}

// Time zero is the earliest start of a rank's wall.
function timelineLanes(ranks) {
  const startOf = (rank) => (rank.end_ns === null ? 0 : rank.end_ns - ranks[0].end_ns - rank.wall_ns);
  const originNs = lowest(ranks, startOf);
  const lanes = [];
  let y = TIMELINE.top;
  let leftOut = 0;
  for (const [title, prefix, tone] of [["Measured", "", "measured"], ["Corrected", "corrected_", "accent"]]) {
    const all = ranks.filter((rank) => rank[`${prefix}wall_ns`] !== null).flatMap((rank) => {
      const wall = { startNs: startOf(rank) - originNs, durationNs: rank[`${prefix}wall_ns`] };
      return [{ label: `rank ${rank.rank}`, rank, isWall: true, ops: [wall] }, ...layerLanes(rank, prefix, wall.startNs), ...streamLanes(rank, prefix, wall.startNs)];
    });
    leftOut += Math.max(0, all.length - TIMELINE.mostLanes / 2);
    all.slice(0, TIMELINE.mostLanes / 2).forEach((lane, at) => {
      y += at === 0 ? TIMELINE.titleHeight : lane.isWall ? 4 : 0;
      lanes.push({ ...lane, y, title, tone, isFirst: at === 0 });
      y += TIMELINE.laneHeight;
    });
  }
  const ops = lanes.flatMap((lane) => lane.ops);
  return { lanes, leftOut, height: y + 4, fromNs: lowest(ops, (op) => op.startNs), toNs: highest(ops, (op) => op.startNs + op.durationNs) };
}

function stepTimeline({ onKernel, onLayer, onWindow, onNeighbour }) {
  const canvas = byId("timeline");
  let view = null;
  let cursor = null;
  let x = null;

  function shownWindow() {
    const [from, to] = (link.window ?? "").split("_").map(Number);
    return to > from && Number.isFinite(to - from) ? [from, to] : [view.fromNs, Math.max(view.toNs, view.fromNs + 1000)];
  }

  function drawWall(pen, lane, left, width) {
    const { rank } = lane;
    pen.box(left, lane.y + 1, width, TIMELINE.laneHeight - 2, lane.tone, 0.16);
    const interval = lane.title === "Corrected" ? `, 90% interval ${ms(rank.correction_low_ns)} to ${ms(rank.correction_high_ns)}` : "";
    pen.text(`${ms(lane.ops[0].durationNs)} ms${interval}`, left + 5, lane.y + 8.5, { name: lane.tone, bold: true });
  }

  const layerName = ({ rank }, { layer, op }) => `layer ${layer}: ${shortened(view.texts[rank.layers.kind[op]], 80)}`;

  // In the lane's own tone, since the other colours stand for kernels.
  function drawLayer(pen, lane, op, left, width) {
    const isChosen = op.layer === linkedNumber("layer");
    pen.box(left, lane.y + 1, Math.max(0.5, width > 4 ? width - 1 : width), TIMELINE.laneHeight - 2, isChosen ? lane.tone : "other", isChosen ? 1 : op.op % 2 ? 0.45 : 0.25);
    const label = [layerName(lane, op), String(op.layer)].find((words) => 6.6 * words.length + 3 <= width);
    if (label) pen.text(label, left + width / 2, lane.y + 8.5, { name: isChosen ? "panel" : "text", align: "center" });
  }

  function drawLane(pen, lane) {
    let paintedPx = -Infinity;
    for (const op of lane.ops) {
      const left = Math.max(x.left, x.px(op.startNs));
      const right = Math.min(x.right, x.px(op.startNs + op.durationNs));
      const isChosen = op.name === view.chosenName;
      if (right < left || (right - left < 1 && right < paintedPx && !isChosen)) continue;
      if (lane.isWall) return drawWall(pen, lane, left, right - left);
      if (lane.isLayers) {
        drawLayer(pen, lane, op, left, right - left);
        continue;
      }
      const isDimmed = view.chosenName !== null && !isChosen;
      // A hairline of space tells long neighbours apart; a short kernel is as faint as it is short.
      const widthPx = right - left > 4 ? right - left - 0.5 : Math.max(isChosen ? 1 : 0.5, right - left);
      pen.box(left, lane.y + 1, widthPx, TIMELINE.laneHeight - 2, view.colourOf(op.name), isDimmed ? 0.22 : 1);
      if (widthPx > 40) pen.text(view.texts[op.name], left + 3, lane.y + 8.5, { name: isDimmed ? "quiet" : "on-series", mostPx: widthPx - 6 });
      paintedPx = left + widthPx;
    }
  }

  function draw() {
    if (!view || !canvas.clientWidth) return;
    const pen = surface(canvas, view.height);
    x = axis(...shownWindow(), pen.width < 500 ? 76 : TIMELINE.left, pen.width - TIMELINE.right);
    const step = roundStep(x.to - x.from, Math.max(2, (x.right - x.left) / 90));
    for (const tick of ticksOf(x.from, x.to, step)) {
      pen.box(Math.round(x.px(tick)), TIMELINE.top, 1, pen.height, "grid");
      pen.text(`${fixed(tick / 1e6, clamp(Math.ceil(-Math.log10(step / 1e6) - 1e-9), 0, 6))} ms`, Math.min(x.px(tick), pen.width - 24), 8, { align: "center" });
    }
    for (const lane of view.lanes) {
      if (lane.isFirst) pen.text(lane.title, 0, lane.y - 10, { name: lane.tone, bold: true });
      pen.text(lane.label, lane.isWall ? 0 : 8, lane.y + 8.5, { name: lane.isWall ? "text" : "quiet", bold: lane.isWall, mostPx: x.left - 12 });
      drawLane(pen, lane);
    }
    if (cursor) {
      const { y, ops } = view.lanes[cursor.lane];
      const [left, right] = [0, ops[cursor.op].durationNs].map((ns) => clamp(x.px(ops[cursor.op].startNs + ns), x.left, x.right));
      pen.line([[left - 1, y], [right + 1, y], [right + 1, y + TIMELINE.laneHeight], [left - 1, y + TIMELINE.laneHeight], [left - 1, y]], "text", 1.5);
    }
    gestures.drawDrag(pen);
  }

  function describeLayer(lane, op) {
    const { rank, prefix } = lane;
    const passes = rank.layers.pass.at(-1) + 1;
    return [element("span", "name", layerName(lane, op)), element("br", ""),
      dotted([lane.title, `rank ${rank.rank}`, passes > 1 && `pass ${rank.layers.pass[op.op] + 1} of ${passes}`,
        `${duration(op.durationNs)} from ${ms(op.startNs)} ms`, `${duration(rank.layers[`${prefix}kernel_ns`][op.op])} in kernels`])];
  }

  function point(laneIndex, opIndex) {
    const lane = view.lanes[laneIndex];
    cursor = { lane: laneIndex, op: clamp(opIndex, 0, lane.ops.length - 1) };
    if (lane.isLayers) return fill("timeline-readout", ...describeLayer(lane, lane.ops[cursor.op]));
    const { name, op, startNs, durationNs } = lane.ops[cursor.op];
    const textOf = (column) => (lane.isWall ? null : view.texts[lane.rank.work[column][op]]);
    const geometry = textOf("geometry")?.split(",");
    fill("timeline-readout",
      element("span", "name", lane.isWall ? "The step's wall" : shortened(view.texts[name], 140)), element("br", ""),
      dotted([lane.title, `rank ${lane.rank.rank}`, !lane.isWall && lane.label, `${duration(durationNs)} from ${ms(startNs)} ms`,
        geometry && `grid ${geometry.slice(0, 3).join("×")}, block ${geometry.slice(3).join("×")}`, shortened(textOf("operator") ?? "", 80)]));
  }

  function pointAt(laneIndex, ns) {
    point(laneIndex, nearestIndex(view.lanes[laneIndex].ops, (op) => Math.max(0, op.startNs - ns, ns - op.startNs - op.durationNs)));
  }

  const hover = (px, py) => x && pointAt(nearestIndex(view.lanes, (lane) => Math.abs(lane.y + TIMELINE.laneHeight / 2 - py)), x.value(px));
  const pointed = () => cursor && view.lanes[cursor.lane].ops[cursor.op];
  const pointedNs = () => (cursor ? pointed().startNs + pointed().durationNs / 2 : (x.from + x.to) / 2);
  const centre = (spanNs) => onWindow(spanNs >= view.toNs - view.fromNs ? null : [pointedNs() - spanNs / 2, pointedNs() + spanNs / 2]);

  function choose() {
    const { name, layer, startNs, durationNs } = pointed() ?? {};
    if (isKnown(layer)) onLayer(layer, [startNs - durationNs / 10, startNs + 1.1 * durationNs]);
    else if (isKnown(name)) onKernel(view.texts[name]);
  }

  const move = (lanes, ops) => () => {
    if (!cursor) point(Math.min(1, view.lanes.length - 1), 0);
    else if (lanes) pointAt(clamp(cursor.lane + lanes, 0, view.lanes.length - 1), pointedNs());
    else point(cursor.lane, cursor.op + ops);
    const frame = canvas.parentElement;
    const { y } = view.lanes[cursor.lane];
    frame.scrollTop = clamp(frame.scrollTop, y + 40 - frame.clientHeight, y - 40);
    if (pointed().startNs > x.to || pointed().startNs + pointed().durationNs < x.from) centre(x.to - x.from);
  };

  const gestures = interact(canvas, {
    hover,
    click: (px, py) => (hover(px, py), choose()),
    zoom: (leftPx, rightPx) => onWindow([x.value(leftPx), x.value(rightPx)]),
    redraw: draw,
    keys: {
      ArrowLeft: move(0, -1),
      ArrowRight: move(0, 1),
      ArrowUp: move(-1, 0),
      ArrowDown: move(1, 0),
      Enter: choose,
      "+": () => centre(Math.max(1000, (x.to - x.from) / 4)),
      "-": () => centre((x.to - x.from) * 4),
      0: () => onWindow(null),
      "[": () => onNeighbour("previous_step"),
      "]": () => onNeighbour("next_step"),
    },
  });

  return {
    // Gives the number of lanes that found no room.
    update(detail, ranks, colourOf, chosenName) {
      if (view?.detail !== detail || view.rankCount !== ranks.length || view.lanes[0].rank !== ranks[0]) {
        view = { detail, rankCount: ranks.length, texts: detail.texts, ...timelineLanes(ranks) };
        cursor = null;
        fill("timeline-readout", ranks[0].captured && element("span", "quiet", "Point at a kernel for its name and times."));
      }
      Object.assign(view, { colourOf, chosenName });
      draw();
      return view.leftOut;
    },
  };
}
