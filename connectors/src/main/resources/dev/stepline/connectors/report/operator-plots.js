// Plots on two logarithmic axes. A point is {x, y, title}, with low and high for its spread.

function drawn(tag, attributes, ...children) {
  const node = document.createElementNS("http://www.w3.org/2000/svg", tag);
  Object.entries(attributes).forEach(([name, value]) => node.setAttribute(name, value));
  node.append(...children.filter(Boolean));
  return node;
}

function logAxis(values, from, to) {
  const least = Math.log10(lowest(values, (value) => value)) - 0.15;
  const most = Math.log10(highest(values, (value) => value)) + 0.15;
  const steps = most - least < 1 ? [1, 1.5, 2, 3, 5, 7] : most - least < 2.5 ? [1, 2, 5] : [1];
  const ticks = [];
  for (let power = Math.floor(least); power <= most; power++) ticks.push(...steps.map((step) => step * 10 ** power));
  return {
    ticks: ticks.filter((tick) => Math.log10(tick) >= least && Math.log10(tick) <= most),
    least: 10 ** least,
    most: 10 ** most,
    at: (value) => from + ((to - from) * (Math.log10(value) - least)) / (most - least),
  };
}

const seriesColour = (index) => `var(--series-${index % 8})`;

function legendOf(series) {
  return element("p", "legend", ...series.map(({ name, colour }) => {
    const swatch = element("span", "swatch");
    swatch.style.background = colour;
    return element("span", "", swatch, name);
  }));
}

// A series is {name, colour, points, joined}. A roof is {name, slope, top}: the lesser of slope·x and top.
function logPlot({ caption, xLabel, yLabel, series, roofs = [], width = 420, height = 230 }) {
  const points = series.flatMap((each) => each.points);
  const [left, right, top, bottom] = [58, width - 14, 8, height - 34];
  const x = logAxis([...points.map((point) => point.x), ...roofs.map((roof) => (3 * roof.top) / roof.slope)], left, right);
  const heights = [...points.flatMap((point) => [point.low ?? point.y, point.high ?? point.y]), ...roofs.map((roof) => 1.2 * roof.top)];
  const y = logAxis(heights, bottom, top);
  const label = (atX, atY, anchor, words, more = {}) => drawn("text", { x: atX, y: atY, "text-anchor": anchor, ...more }, words);
  const path = (corners) => corners.map(([atX, atY]) => `${x.at(atX)},${y.at(atY)}`).join(" ");
  const roofLine = (roof) => {
    const from = Math.max(x.least, y.least / roof.slope);
    return [
      drawn("polyline", { class: "roof", points: path([[from, from * roof.slope], [roof.top / roof.slope, roof.top], [x.most, roof.top]]) }),
      label(right, y.at(roof.top) - 3, "end", roof.name),
    ];
  };
  const marks = ({ colour, points: own, joined }) => [
    joined && drawn("polyline", { class: "curve", stroke: colour, points: path(own.map((point) => [point.x, point.y])) }),
    ...own.map((point) => point.low && drawn("polyline", { stroke: colour, points: path([[point.x, point.low], [point.x, point.high]]) })),
    ...own.map((point) => drawn("circle", { cx: x.at(point.x), cy: y.at(point.y), r: 3, fill: colour }, drawn("title", {}, point.title))),
  ];
  return element("figure", "", element("figcaption", "", caption),
    drawn("svg", { viewBox: `0 0 ${width} ${height}`, role: "img", "aria-label": `${caption}: ${yLabel} by ${xLabel}` },
      ...x.ticks.flatMap((tick) => [drawn("line", { class: "rule", x1: x.at(tick), x2: x.at(tick), y1: top, y2: bottom }), label(x.at(tick), bottom + 13, "middle", brief(tick))]),
      ...y.ticks.flatMap((tick) => [drawn("line", { class: "rule", x1: left, x2: right, y1: y.at(tick), y2: y.at(tick) }), label(left - 5, y.at(tick) + 4, "end", brief(tick))]),
      label((left + right) / 2, height - 4, "middle", xLabel),
      label(-(top + bottom) / 2, 10, "middle", yLabel, { transform: "rotate(-90)" }),
      ...roofs.flatMap(roofLine),
      ...series.flatMap(marks)),
    legendOf(series));
}
