// The data source of report.html: the answers of the API, worked out from the data in the file.
const MOST_OFFLINE_TRACE_ROWS = 200_000;

async function embeddedSource(data) {
  const { run } = data;
  const timed = run.axis === "time";
  const pieces = await Promise.all(data.pieces.map((piece) => unpackSteps(piece.steps, timed)));
  const samples = timed ? await Promise.all(data.pieces.map((piece) => unpackSamples(piece.samples))) : [];
  const layered = await unpackJson(data.layers);
  data.pieces = data.layers = null;

  function select({ from_ns, to_ns, first_step, last_step, rank, kind }) {
    const [first, last] = [first_step ?? -Infinity, last_step ?? Infinity];
    const [fromNs, toNs] = [from_ns ?? -Infinity, to_ns ?? Infinity];
    const kindTag = data.kinds.indexOf(kind);
    const anyRank = !isKnown(rank);
    function forEachInRange(take) {
      for (const steps of pieces.filter((piece) => piece.step[0] <= last && piece.step[piece.rows - 1] >= first)) {
        const { step, position } = steps;
        for (let row = 0; row < steps.rows; row++) {
          if (step[row] >= first && step[row] <= last && position[row] >= fromNs && position[row] <= toNs) take(steps, row);
        }
      }
    }
    let [from, to] = timed ? [from_ns ?? run.from, to_ns ?? run.to] : [first_step ?? run.from, last_step ?? run.to];
    if (timed && isKnown(first_step ?? last_step)) {
      [from, to] = [null, null];
      forEachInRange(({ position }, row) => ([from, to] = [Math.min(from ?? Infinity, position[row]), Math.max(to ?? -Infinity, position[row])]));
    }
    const forEach = (take) => forEachInRange((steps, row) => {
      if ((anyRank || steps.rank[row] === rank) && (kindTag < 0 || (steps.tag[row] & KIND_MASK) === kindTag)) take(steps, row);
    });
    const has = (row) => row.step >= first && row.step <= last && (!timed || (row.end_ns >= fromNs && row.end_ns <= toNs))
      && (anyRank || row.rank === rank) && (kindTag < 0 || row.kind === kind);
    return { from, to, forEach, has, fields: { axis: run.axis, from, to, exact: data.all_steps, pending: 0 } };
  }

  function chart(id, parameters) {
    const selection = select(parameters);
    const gpus = selection.from === null ? [] : gpuBuckets(samples, selection, Math.floor(parameters.buckets / 3));
    return { ...selection.fields, buckets: stepBuckets(selection, parameters.buckets), gpus };
  }

  function steps(id, { only, order, offset = 0, limit, ...parameters }) {
    const selection = select(parameters);
    const neededTag = { profiled: PROFILED, captured: CAPTURED }[only] ?? 0;
    const wanted = offset + limit;
    let kept = [];
    let total = 0;
    let floorNs = -1;
    function keepSlowest() {
      kept = kept.sort((a, b) => b.periodNs - a.periodNs).slice(0, wanted);
      floorNs = kept[wanted - 1]?.periodNs ?? -1;
    }
    selection.forEach((piece, row) => {
      if ((piece.tag[row] & neededTag) !== neededTag) return;
      total++;
      if (order === "slowest" ? piece.period[row] > floorNs : total > offset && total <= wanted) kept.push({ piece, row, periodNs: piece.period[row] });
      if (kept.length > 2 * wanted + 1000) keepSlowest();
    });
    if (order === "slowest") keepSlowest();
    const page = order === "slowest" ? kept.slice(offset) : kept;
    return { ...selection.fields, total, steps: page.map(({ piece, row }) => stepRow(piece, row, data)) };
  }

  // As LayerListJson.java.
  function layers(id, { limit, ...parameters }) {
    const selection = select(parameters);
    const all = layered.steps.filter(selection.has);
    const rank = all.length ? lowest(all, (row) => row.rank) : null;
    const ofRank = all.filter((row) => row.rank === rank);
    const [rows = []] = grouped(ofRank, (row) => row.wall_ns.length).sort((a, b) => b.length - a.length || b[0].wall_ns.length - a[0].wall_ns.length);
    const listed = rows.length <= limit ? rows : Array.from({ length: limit }, (unused, at) => rows[Math.floor((at * (rows.length - 1)) / (limit - 1))]);
    const used = [...new Set(listed.map((row) => row.layout))];
    return {
      ...selection.fields,
      exact: data.all_layers,
      rank,
      captured: data.all_steps ? steps(id, { ...parameters, rank: rank ?? parameters.rank, only: "captured", limit: 0 }).total : null,
      total: rows.length,
      other_counts: ofRank.length - rows.length,
      steps: listed.map((row) => ({ ...row, layout: used.indexOf(row.layout) })),
      layouts: used.map((layout) => layered.layouts[layout]),
    };
  }

  const heldStep = (number) => unpackJson(data.held[number]);

  // An outline need not have a row for a step whose kernels are held, so these come from the steps themselves.
  async function heldAmong({ first_step, last_step, limit }) {
    const numbers = Object.keys(data.held).map(Number).filter((number) => number >= first_step && number <= (last_step ?? Infinity));
    const details = await Promise.all(numbers.slice(0, Math.ceil(limit / Math.max(1, run.ranks.length))).map(heldStep));
    return details.flatMap((detail) => detail.ranks);
  }

  async function capturedAmong(id, parameters) {
    const listed = steps(id, { ...parameters, only: "captured" });
    const held = await heldAmong(parameters);
    return held.length ? { ...listed, steps: held } : listed;
  }

  async function step(id, number) {
    const ranks = steps(id, { first_step: number, last_step: number, limit: Infinity }).steps;
    const detail = number in data.held ? await heldStep(number) : { step: number, ranks, texts: [] };
    if (detail.ranks.length === 0) throw new Error(`step ${number} is not in this report`);
    const earlier = pieces.findLast((piece) => piece.step[0] < number)?.step.findLast((other) => other < number);
    const later = pieces.find((piece) => piece.step[piece.rows - 1] > number)?.step.find((other) => other > number);
    return { ...detail, previous_step: earlier ?? null, next_step: later ?? null };
  }

  async function trace(id, parameters) {
    const listed = steps(id, { ...parameters, limit: 0 }).total;
    if (listed === 0 || listed > MOST_OFFLINE_TRACE_ROWS) {
      const reason = listed ? `a report makes a trace of at most ${counted(MOST_OFFLINE_TRACE_ROWS, "step")}` : "there are no steps here";
      throw new Error(`${reason}. The whole run is in perfetto.json.gz, beside this report`);
    }
    const rows = steps(id, { ...parameters, limit: listed }).steps;
    const numbers = [...new Set(rows.map((row) => row.step))].filter((number) => number in data.held);
    const held = new Map(await Promise.all(numbers.map(async (number) => [number, await heldStep(number)])));
    const isWhole = data.all_steps && rows.every((row) => !row.captured || held.get(row.step)?.ranks.every((rank) => !rank.work_left_out));
    const lacksUnattributed = data.summary.unattributed_kernels > 0 && !Object.values(parameters).some(isKnown);
    if (!isWhole || lacksUnattributed) toast("This trace has only what the report holds. All of the run is in perfetto.json.gz, beside the report.");
    return { blob: new Blob([chromeTrace(run, rows, held)]), extension: "json" };
  }

  const heldCount = Object.keys(data.held).length;
  return {
    offline: true,
    runId: run.id,
    leftOut: [
      !data.all_steps && `This report holds an outline of the run's ${counted(data.summary.step_rows, "step")}: the fastest, median and slowest of each stretch. stepline serve and stepline steps have them all.`,
      !data.all_samples && "This report holds only the lowest and highest GPU readings of each stretch. stepline serve has them all.",
      !data.all_layers && "This report holds the layers of only some captured steps, evenly spread. stepline serve has them all.",
      heldCount < data.captured_steps && `This report holds the kernels of ${whole(heldCount)} of ${counted(data.captured_steps, "captured step")}, first those of findings and the slowest. perfetto.json.gz and stepline serve have them all.`,
    ].filter(Boolean),
    holdsKernelsOf: (number) => number in data.held,
    run: async (id) => {
      if (id !== run.id) throw new Error(`this report is of the run ${run.id}, and the link is to another`);
      return run;
    },
    summary: async () => data.summary,
    chart: async (id, parameters) => chart(id, parameters),
    layers: async (id, parameters) => layers(id, parameters),
    steps: async (id, parameters) => steps(id, parameters),
    capturedAmong,
    simulation: async () => ({ simulation: data.simulation }),
    step,
    trace,
  };
}
