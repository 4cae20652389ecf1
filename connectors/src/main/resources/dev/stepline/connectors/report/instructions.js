// What the instructions of traced kernels do: a table for the run, and the detail of one kernel.
const TRACED_SHOWN = 12;
const OPCODES_SHOWN = 8;

let tracedKernels = [];

const sizeText = (sizes) => sizes.slice(0, sizes[2] !== 1 ? 3 : sizes[1] !== 1 ? 2 : 1).join("×");
const launchText = (kernel) => kernel.grid && `${sizeText(kernel.grid)} of ${sizeText(kernel.block)}`;
const movedBytes = (traffic) => traffic.read_bytes + traffic.written_bytes;
const tracedOf = (key) => tracedKernels.filter((kernel) => kernelKey(kernel.name) === key);

const instructionColumns = () => [
  ["Rank", "number", (kernel) => (tracedKernels.some((other) => other.rank !== kernel.rank) ? kernel.rank : null)],
  ["Grid of block", "line", launchText],
  ["Time share", "number", (kernel) => shareText(kernel.time_share)],
  ["Instructions", "number", (kernel) => whole(kernel.instructions) + (kernel.memory_only ? " (memory only)" : "")],
  ["Tensor", "number", (kernel) => shareText(kernel.tensor_share)],
  ["Lanes", "number", (kernel) => fixed(kernel.active_lanes_per_warp, 1)],
  ["Sectors/request (at\u00a0best)", "number", (kernel) =>
    (isKnown(kernel.sectors_per_request) ? `${fixed(kernel.sectors_per_request, 1)} (${fixed(kernel.least_sectors_per_request, 1)})` : null)],
  ["Bank conflicts", "number", (kernel) => whole(kernel.bank_conflicts)],
  ["Spills", "number", (kernel) => shareText(kernel.spill_share)],
  ["GB/s", "number", (kernel) => (isKnown(kernel.bytes_per_second) ? fixed(kernel.bytes_per_second / 1e9, 1) : null)],
];

function opcodeMix(kernel) {
  const opcodes = Object.entries(kernel.opcodes).sort((a, b) => b[1] - a[1]);
  const rest = sum(opcodes.slice(OPCODES_SHOWN), ([, count]) => count);
  return [...opcodes.slice(0, OPCODES_SHOWN), ...(rest > 0 ? [["the rest", rest]] : [])]
    .map(([name, count]) => `${name}\u00a0${percent(count, kernel.instructions)}`).join(", ");
}

function trafficTable(kernels) {
  return table([
    ...instructionColumns().slice(0, 2),
    ["Launches", "number", (kernel) => whole(kernel.launches)],
    ["Global bytes", "number", (kernel) => (kernel.has_unaddressed_traffic ? "over " : "") + whole(movedBytes(kernel.global))],
    ["Shared bytes", "number", (kernel) => whole(movedBytes(kernel.shared))],
    ["Local bytes", "number", (kernel) => whole(movedBytes(kernel.local))],
    ["Opcodes", "words", opcodeMix],
  ], kernels);
}

// For the kernel that is chosen in a step.
function instructionDetail(key) {
  const kernels = tracedOf(key);
  return kernels.length > 0 && Object.assign(element("div", "",
    element("h3", "", "Instructions of the chosen kernel, summed over its traced launches"),
    table(instructionColumns(), kernels),
    trafficTable(kernels)), { id: "kernel-instructions" });
}

function instructionTable({ traced_kernels: count }) {
  const tableOf = (some) => table([
    ["Kernel", "name", (kernel) => folding(`traced ${tracedKernels.indexOf(kernel)}`, shortened(kernel.name, 48), [
      kernel.name.length > 48 && element("p", "", kernel.name),
      element("p", "quiet", dotted([counted(kernel.launches, "traced kernel"), opcodeMix(kernel)])),
      element("p", "quiet", dotted(["global", "shared", "local"].map((space) =>
        `${space} ${space === "global" && kernel.has_unaddressed_traffic ? "over " : ""}${whole(movedBytes(kernel[space]))} bytes`))),
    ])],
    ...instructionColumns(),
  ], some, (kernel) => kernelKey(kernel.name) === link.kernel);
  const rest = tracedKernels.slice(TRACED_SHOWN, MOST_KERNELS);
  const restTitle = `${whole(count - TRACED_SHOWN)} more${count > MOST_KERNELS ? `; the first ${rest.length} of them` : ""}`;
  return count > 0 && element("div", "",
    tableOf(tracedKernels.slice(0, TRACED_SHOWN)),
    rest.length > 0 && folding("more traced kernels", restTitle, [tableOf(rest)]));
}
