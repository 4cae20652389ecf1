const CHART = { width: 1150, height: 270, left: 60, right: 10, top: 22, bottom: 36 };
const MOST_BARS = 120;

function svgElement(tag, attributes, text = "") {
  const node = document.createElementNS("http://www.w3.org/2000/svg", tag);
  Object.entries(attributes).forEach(([name, value]) => node.setAttribute(name, value));
  node.textContent = text;
  return node;
}

function roundStep(range, ticks) {
  const power = 10 ** Math.floor(Math.log10(range / ticks));
  return [1, 2, 5, 10].map((factor) => factor * power).find((step) => range / step <= ticks);
}

// Bars for a few steps, dots for many. In a long run the scale follows the bulk of the steps,
// and the few above it sit on the top edge.
function stepChart(steps) {
  const { width, height, left, right, top, bottom } = CHART;
  const bars = steps.length <= MOST_BARS;
  const walls = steps.map((step) => Math.max(step.wallNs, step.correctedNs) / 1e6).sort((a, b) => a - b);
  const highestMs = Math.max(walls[Math.floor((walls.length - 1) * (bars ? 1 : 0.995))], 0.001);
  const tickMs = roundStep(highestMs, 5);
  const topMs = Math.ceil(highestMs / tickMs) * tickMs;
  const slot = (width - left - right) / steps.length;
  const x = (index) => left + (index + 0.5) * slot;
  const y = (ns) => height - bottom - Math.min(1, ns / 1e6 / topMs) * (height - top - bottom);

  const svg = svgElement("svg", { viewBox: `0 0 ${width} ${height}`, role: "img", "aria-label": "Wall time by step" });
  for (let tick = 0; tick * tickMs < topMs + tickMs / 2; tick++) {
    const at = y(tick * tickMs * 1e6);
    svg.append(
      svgElement("line", { class: "grid", x1: left, x2: width - right, y1: at, y2: at }),
      svgElement("text", { x: left - 8, y: at + 4, "text-anchor": "end" }, +(tick * tickMs).toPrecision(6)));
  }
  const every = Math.max(1, roundStep(steps.length, bars ? 20 : 12));
  for (let index = 0; index < steps.length; index += every) {
    svg.append(svgElement("text", { x: x(index), y: height - bottom + 16, "text-anchor": "middle" }, steps[index].step));
  }
  const above = walls.filter((wall) => wall > topMs).length;
  svg.append(
    svgElement("text", { x: left, y: 12 }, "Wall, ms" + (above ? ` (${counted(above, "step")} above the scale)` : "")),
    svgElement("text", { x: (left + width) / 2, y: height - 3, "text-anchor": "middle" }, "Step"));

  const barWidth = Math.min(40, slot * 0.4);
  const isCorrected = (step) => step.mode !== "none";
  const series = [
    ["unprofiled", (step) => (step.profiled ? null : step.wallNs), () => 0],
    ["measured", (step) => (step.profiled ? step.wallNs : null), (step) => (isCorrected(step) ? -0.5 : 0)],
    ["corrected", (step) => (isCorrected(step) ? step.correctedNs : null), () => 0.5],
  ];
  const drawn = [];
  for (const [name, wallOf, sideOf] of series) {
    const marks = new Set();
    steps.forEach((step, index) => {
      const ns = wallOf(step);
      if (ns === null) return;
      marks.add(bars
        ? `M${x(index) + sideOf(step) * barWidth} ${y(0)}V${y(ns)}`
        : `M${Math.round(x(index))} ${Math.round(y(ns))}h0`);
    });
    if (marks.size === 0) continue;
    drawn.push(name);
    svg.append(svgElement("path", {
      class: name,
      d: [...marks].join(""),
      "stroke-width": bars ? barWidth : name === "unprofiled" ? 2 : 4,
      "stroke-linecap": bars ? "butt" : "round",
    }));
  }
  return { svg, drawn };
}
