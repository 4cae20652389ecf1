package dev.stepline.producers.nsys;

import dev.stepline.producers.input.FileContents;
import dev.stepline.producers.input.Limits;
import dev.stepline.producers.trace.ProcessTrace;
import dev.stepline.producers.trace.RecordedWork;
import dev.stepline.schemas.GpuOp;
import dev.stepline.schemas.Text;
import dev.stepline.schemas.avro.Device;
import java.sql.SQLException;
import java.util.Comparator;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/** One process of an export. Correlation ids mean something only within a process. */
final class NsysProcess {
  static final Comparator<NsysProcess> RANK_ORDER =
      Comparator.<NsysProcess>comparingLong(process -> process.firstDevice)
          .thenComparingLong(process -> process.id);

  private static final long PID_MASK = (1L << 24) - 1;

  private final FileContents contents;
  private final long id;
  private final ProcessTrace trace;
  private long firstDevice = Long.MAX_VALUE;
  private boolean launchesGraphs;
  private boolean hasWholeGraphs;
  private long latestNs;

  /** The id is a global one without its thread bits. */
  NsysProcess(FileContents contents, long id) {
    this.contents = contents;
    this.id = id;
    this.trace = new ProcessTrace(contents);
  }

  void addWork(RecordedWork op) {
    // A helper that only copies must not take a worker's rank.
    boolean computes = op.kind() == GpuOp.Kind.KERNEL || op.kind() == GpuOp.Kind.GRAPH;
    firstDevice = Math.min(firstDevice, op.device() + (computes ? 0L : Integer.MAX_VALUE));
    latestNs = Math.max(latestNs, op.startNs() + op.durationNs());
    hasWholeGraphs |= op.kind() == GpuOp.Kind.GRAPH;
    trace.addWork(op);
  }

  void addCall(String name, long correlation, long startNs, long endNs) {
    launchesGraphs = launchesGraphs || name.contains("GraphLaunch");
    trace.addCall(name, correlation, ProcessTrace.NO_ID, startNs, endNs - startNs, id);
  }

  void addRange(String name, long startNs, long endNs) {
    latestNs = Math.max(latestNs, endNs);
    trace.addRange(name, startNs, endNs, true);
  }

  void finish(NsysDatabase database, long sessionStartNs) throws SQLException {
    if (hasWholeGraphs) {
      contents
          .notices()
          .add(
              "CUDA graphs were recorded whole: they count as busy time, but the kernels inside are not"
                  + " on record. To see them, record with nsys profile --cuda-graph-trace=node.");
    } else if (launchesGraphs
        && !database.has(NsysEvents.KERNELS, "graphNodeId")
        && !database.has(NsysEvents.KERNELS, "graphId")) {
      contents
          .notices()
          .add(
              "Graph detail is missing: the export has no graphId or graphNodeId. Kernels are tied to"
                  + " their graph launch by correlation id.");
    }
    Map<Integer, Device> devices = devices(database);
    // An export made with --ts-normalize has epoch times already.
    long clockBaseNs = latestNs >= sessionStartNs ? 0 : sessionStartNs;
    trace.finish(
        null,
        clockBaseNs,
        ordinal -> devices.getOrDefault(ordinal, new Device(0, ordinal, null, null, Map.of())));
  }

  /** A process numbers its own devices; only the export's map says which GPU each one is. */
  private Map<Integer, Device> devices(NsysDatabase database) throws SQLException {
    Map<Long, Device> gpus = new HashMap<>();
    database.select(
        "TARGET_INFO_GPU",
        List.of("id", "name", "uuid"),
        row -> {
          gpus.put(
              row.getLong(1),
              new Device(0, 0, label(row.getString(2)), label(row.getString(3)), Map.of()));
          if (gpus.size() > Limits.GPUS) {
            throw Limits.exceeded("it has", Limits.GPUS, "GPUs");
          }
        });
    Map<Integer, Device> byOrdinal = new HashMap<>();
    if (gpus.size() == 1) {
      byOrdinal.put(0, gpus.values().iterator().next());
    }
    database.select(
        "TARGET_INFO_CUDA_DEVICE",
        List.of("cudaId", "gpuId", "pid"),
        row -> {
          Device gpu = gpus.get(row.getLong(2));
          if (gpu != null && row.getLong(3) == (id & PID_MASK)) {
            byOrdinal.put(
                row.getInt(1),
                new Device(0, row.getInt(1), gpu.getName(), gpu.getUuid(), Map.of()));
          }
        });
    return byOrdinal;
  }

  private static @Nullable String label(@Nullable String text) {
    return text == null || text.isBlank() ? null : Text.shorten(text, 100);
  }
}
