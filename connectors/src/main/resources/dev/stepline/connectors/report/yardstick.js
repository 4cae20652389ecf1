// One pass's kernels against the same operators timed alone.

const MOST_GAPS = 100;

function gapTable(gaps, winNs) {
  const micros = (ns) => fixed(ns / 1e3, 1);
  const aloneWith = (gap) => dotted([gap.same_kernel ? "the same kernel" : gap.alone_backend, gap.alone_shape !== gap.shape && gap.alone_shape]);
  return table([
    ["To win, µs", "number", (gap) => micros(gap.win_ns)],
    ["", "", (gap) => (gap.win_ns > 0 ? bar(gap.win_ns, winNs) : "")],
    ["Ratio", "number", (gap) => `${gap.exact ? "" : "~"}${fixed(gap.ratio, 2)}×`],
    ["Role", "name", (gap) => folding(`gap ${gap.role} ${gap.shape} ${gap.kernel}`, gap.role, [gap.kernel])],
    ["Shape", "words", (gap) => dotted([gap.dtype, gap.shape, gap.shape_from.replace("_", ", ")])],
    ["Calls", "number", (gap) => whole(gap.calls)],
    ["Live, µs", "number", (gap) => micros(gap.live_ns)],
    ["Alone, µs", "number", (gap) => micros(gap.alone_ns)],
    ["Alone with", "", aloneWith],
  ], gaps.slice(0, MOST_GAPS));
}

function yardstickPart({ yardstick }) {
  if (!yardstick) return null;
  const { compared, not_compared: others, kernel_ns: allNs } = yardstick;
  return element("div", "",
    isKnown(yardstick.rank) && element("p", "quiet", dotted([yardstick.gpu, `rank ${yardstick.rank}`, isKnown(yardstick.step) && `step ${yardstick.step}`])),
    ...yardstick.summary.map((sentence) => element("p", "", sentence)),
    ...yardstick.notices.map(notice),
    compared.length > 0 && gapTable(compared, yardstick.win_ns),
    others.length > 0 && folding("not compared", `Not compared: ${percent(allNs - yardstick.compared_ns, allNs)} of the kernel time`, [table([
      ["Role", "line", (gap) => gap.role],
      ["Share", "number", (gap) => percent(gap.total_ns, allNs)],
      ["Calls", "number", (gap) => whole(gap.calls)],
      ["Shape", "words", (gap) => dotted([gap.dtype, gap.shape])],
      ["Why", "", (gap) => gap.why_not],
    ], others.slice(0, MOST_GAPS))], compared.length === 0));
}
