// Another program's simulated kernel times beside the measured ones.
const SIMULATED_KERNELS_SHOWN = 10;

function simulationTable(heading, style, nameOf, rows) {
  return table([
    [heading, style, nameOf],
    ["Kernels covered", "number", (row) => `${whole(row.covered_kernels)} of ${whole(row.kernels)}`],
    ["Of kernel time", "number", (row) => percent(row.covered_kernel_ns ?? 0, row.kernel_ns)],
    ["Measured, ms", "number", (row) => ms(row.covered_kernel_ns)],
    ["Simulated, ms", "number", (row) => ms(row.simulated_kernel_ns)],
    ["Simulated / measured", "number", (row) => (row.covered_kernel_ns > 0 ? fixed(row.simulated_kernel_ns / row.covered_kernel_ns, 2) : null)],
  ], rows);
}

function simulationFigures(simulation, run) {
  if (simulation.covered_kernels === 0) return [notice(`It has ${counted(simulation.records, "record")}, and none names a kernel of a step.`)];
  const open = simulation.steps.find((row) => row.step === shownStep);
  const rows = [...(open ? [{ ...open, title: `Step ${open.step}` }] : []), ...simulation.kinds.map((row) => ({ ...row, title: `All ${row.kind} steps` }))];
  const byName = (some) => simulationTable("Name", "name", (row) => longName(row.name), some);
  const rest = simulation.top_kernels.slice(SIMULATED_KERNELS_SHOWN);
  const labels = Object.entries(simulation.labels).map(([label, count]) => `${whole(count)} ${label}`);
  return [
    simulationTable("Steps", "", (row) => row.title, rows),
    element("h3", "", "By kernel, over the whole run"),
    byName(simulation.top_kernels.slice(0, SIMULATED_KERNELS_SHOWN)),
    rest.length > 0 && folding("more simulated", `The next ${whole(rest.length)}`, [byName(rest)]),
    element("p", "quiet", `Both times are of the covered kernels${run.ranks.length > 1 ? ` of rank ${simulation.rank}` : ""}. The simulator's labels: ${labels.join(", ")}.`),
  ];
}

// A live run's segments are never simulated, so nothing is asked for them.
function showSimulation(run) {
  const simulation = run.segments === null ? load("simulation", run.id, null, () => source.simulation(run.id))?.simulation : null;
  byId("simulation").hidden = !simulation;
  if (!simulation) return;
  whenChanged("simulation", [simulation, shownStep], () => fill("simulation",
    element("h2", "", "Simulated beside measured ", badge("SIMULATED", "simulated")),
    ...(simulation.error ? [notice(`Not shown: ${simulation.error}`)] : [
      element("p", "quiet", `Simulated times are from another program's ${simulation.source}${simulation.gpu_config ? `, for ${simulation.gpu_config}` : ""}. They are not measurements.`),
      simulation.notice && notice(simulation.notice),
      ...simulationFigures(simulation, run),
    ])));
}
