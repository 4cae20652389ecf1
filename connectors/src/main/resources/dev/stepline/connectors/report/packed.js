// Reads the columns in a report: Base64 of gzip of zig-zag varints. StepColumns.java has the layout.
const KIND_MASK = 7;
const PROFILED = 8;
const CAPTURED = 16;
const GAUGE_KEYS = ["power_milliwatts", "sm_clock_mhz", "temperature_celsius", "utilization_pct"];

async function unpack(text) {
  const characters = atob(text);
  const bytes = new Uint8Array(characters.length);
  for (let i = 0; i < bytes.length; i++) bytes[i] = characters.charCodeAt(i);
  const stream = new Response(bytes).body.pipeThrough(new DecompressionStream("gzip"));
  return new Uint8Array(await new Response(stream).arrayBuffer());
}

const unpackJson = async (text) => JSON.parse(new TextDecoder().decode(await unpack(text)));

// A column of zeros has no bytes. Bit operators stop at 32 bits, so this multiplies.
function varints(bytes, count) {
  const values = new Float64Array(count);
  for (let at = 0, row = 0; at < bytes.length; row++) {
    let byte = bytes[at++];
    const isNegative = byte & 1;
    let size = (byte & 127) >> 1;
    for (let scale = 64; byte > 127; scale *= 128) {
      byte = bytes[at++];
      size += (byte & 127) * scale;
    }
    values[row] = isNegative ? -size - 1 : size;
  }
  return values;
}

async function columnsOf(packed, names) {
  const columns = await Promise.all(names.map(async (name) => [name, varints(await unpack(packed[name]), packed.rows)]));
  return { ...Object.fromEntries(columns), rows: packed.rows };
}

// Sums are kept apart from the origin, because a double cannot hold Unix nanoseconds exactly.
function addUp(differences, origin, extraOf = () => 0) {
  for (let row = 0, total = 0; row < differences.length; row++) {
    total += differences[row] + extraOf(row);
    differences[row] = origin + total;
  }
}

async function unpackSteps(packed, timed) {
  const steps = await columnsOf(packed, ["step", "end", "period", "rank", "tag", "weight", "detail_bytes"]);
  addUp(steps.step, 0);
  addUp(steps.detail_bytes, 0);
  addUp(steps.end, packed.origin_ns, (row) => (row === 0 || steps.step[row] === steps.step[row - 1] ? 0 : steps.period[row]));
  return { ...steps, position: timed ? steps.end : steps.step, timed, texts: packed.texts, details: await unpack(packed.details) };
}

async function unpackSamples(packed) {
  const samples = await columnsOf(packed, ["gpu", "time", "throttle_reasons", ...GAUGE_KEYS]);
  addUp(samples.time, packed.origin_ns);
  return { ...samples, gpus: packed.gpus };
}

// One row as the API gives it.
function stepRow(steps, row, { fields, kinds }) {
  const bytes = steps.details.subarray(row === 0 ? 0 : steps.detail_bytes[row - 1], steps.detail_bytes[row]);
  const [periodLessWallNs, present, ...values] = varints(bytes, fields.length + 2);
  const details = fields.map(({ key, text }, bit) => {
    const value = present & (1 << bit) ? values.shift() : null;
    return [key, text && value !== null ? steps.texts[value] : value];
  });
  return {
    step: steps.step[row],
    rank: steps.rank[row],
    kind: kinds[steps.tag[row] & KIND_MASK],
    profiled: Boolean(steps.tag[row] & PROFILED),
    captured: Boolean(steps.tag[row] & CAPTURED),
    end_ns: steps.timed ? steps.end[row] : null,
    period_ns: steps.period[row],
    wall_ns: steps.period[row] - periodLessWallNs,
    ...Object.fromEntries(details),
  };
}
