package dev.stepline.connectors.folder;

import dev.stepline.connectors.QuickGzip;
import dev.stepline.connectors.result.RankTotals;
import dev.stepline.connectors.result.RunResult;
import dev.stepline.connectors.result.StepFigures;
import dev.stepline.schemas.GpuOp;
import dev.stepline.schemas.JsonOut;
import dev.stepline.schemas.Progress;
import dev.stepline.schemas.StepFlag;
import dev.stepline.schemas.avro.Correction;
import dev.stepline.schemas.avro.CorrectionMode;
import dev.stepline.schemas.avro.RunRecord;
import dev.stepline.schemas.avro.StepTimeline;
import dev.stepline.schemas.avro.WorkChunk;
import java.io.IOException;
import java.io.OutputStream;
import java.math.BigDecimal;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.HashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.concurrent.atomic.AtomicLong;
import java.util.function.BiConsumer;
import java.util.function.Consumer;
import java.util.stream.Stream;

/**
 * Writes a Chrome JSON trace for Perfetto: for each rank, the measured timeline and under it the
 * corrected one. Time zero is the run's first event. A corrected capture starts where the measured
 * one does, and its steps close up by the overhead taken out of them.
 */
public final class PerfettoTrace {
  private static final int MOST_LANES = 32;

  /** Their thread ids follow their process's, so that Perfetto lists them above the streams. */
  private static final List<String> TOP_TRACKS = List.of("steps", "layers");

  /** Layers that overlap by at most the shorter one over this are taken to follow each other. */
  private static final int SMALL_OVERLAP_DIVISOR = 4;

  private final JsonOut json;
  private final RunRecord run;
  private final long originNs;
  private final Map<String, View> views = new HashMap<>();
  private int threads;

  /** One of Perfetto's processes. */
  private static final class View {
    private final int pid;
    private final Map<String, List<Lane>> lanesByTrack = new HashMap<>();

    private long endNs;
    private long removedNs;

    View(int pid) {
      this.pid = pid;
    }
  }

  /** Slices on one thread must nest, so work that overlaps on a stream gets another lane. */
  private static final class Lane {
    private final int tid;
    private long freeFromNs = Long.MIN_VALUE;

    Lane(int tid) {
      this.tid = tid;
    }
  }

  /** Gives steps with their work, and the work that no step owns. */
  public interface Content {
    void forEach(
        BiConsumer<StepTimeline, Iterable<PlacedOp>> steps, Consumer<WorkChunk> unattributed);
  }

  private PerfettoTrace(JsonOut json, RunRecord run, long originNs) {
    this.json = json;
    this.run = run;
    this.originNs = originNs;
  }

  static void write(RunResult result, Path timeline, Progress.Task task, OutputStream out)
      throws IOException {
    AtomicLong written = new AtomicLong();
    write(
        result.run(),
        firstEventNs(result).orElse(0L),
        (steps, unattributed) ->
            TimelineFile.forEachStep(
                timeline,
                steps.andThen((step, ops) -> task.reach(written.incrementAndGet())),
                unattributed),
        out);
  }

  /** When the run's first step or work began; empty when it has no clock. */
  public static Optional<Long> firstEventNs(RunResult result) {
    return Stream.concat(
            result.steps().stream().map(StepFigures::wallStartNs),
            result.ranks().stream().map(RankTotals::firstNs))
        .filter(Objects::nonNull)
        .min(Comparator.naturalOrder());
  }

  /** Compresses the trace, and closes the stream. */
  public static void write(RunRecord run, long originNs, Content content, OutputStream out)
      throws IOException {
    try (OutputStream gzip = new QuickGzip(out);
        JsonOut json = JsonOut.compact(gzip)) {
      PerfettoTrace trace = new PerfettoTrace(json, run, originNs);
      json.object(
          () ->
              json.field("displayTimeUnit", "ns")
                  .field("baseTimeNanoseconds", originNs)
                  .name("traceEvents")
                  .array(() -> content.forEach(trace::writeStep, trace::writeUnattributed)));
    }
  }

  private void writeStep(StepTimeline step, Iterable<PlacedOp> ops) {
    View measured = view(step.getRank(), "measured");
    Long wallStartNs = StepFigures.wallStartNs(step);
    long startNs = wallStartNs == null ? measured.endNs : wallStartNs - originNs;
    measured.endNs = startNs + step.getWallNs();
    String name =
        "step "
            + step.getMark().getStep()
            + (step.getMark().getRange() == null ? "" : ": " + step.getMark().getRange());
    slice(measured, "steps", "step", name, startNs, step.getWallNs());
    LayerSpans layers = new LayerSpans(step);
    for (PlacedOp each : ops) {
      work(measured, each.op(), each.op().startNs() - originNs, each.op().durationNs());
      layers.add(each);
    }
    writeLayers(measured, layers.measured(), originNs);
    if (!step.getMark().getProfiled() || run.getSettings().getMode() == CorrectionMode.NONE) {
      return;
    }
    View corrected = view(step.getRank(), "corrected");
    Correction correction = step.getCorrection();
    long removedNs = StepFlag.FIRST_OF_CAPTURE.isOn(step) ? 0 : corrected.removedNs;
    String label = correction.getMode() == CorrectionMode.NONE ? name + " (as measured)" : name;
    slice(corrected, "steps", "step", label, startNs - removedNs, correction.getCorrectedWallNs());
    ops.forEach(
        each ->
            work(
                corrected,
                each.op(),
                each.correctedStartNs() - originNs - removedNs,
                each.correctedDurationNs()));
    writeLayers(corrected, layers.corrected(), originNs + removedNs);
    corrected.removedNs = removedNs + step.getWallNs() - correction.getCorrectedWallNs();
  }

  private void writeLayers(View view, List<LayerSpans.Layer> layers, long zeroNs) {
    for (int at = 0; at < layers.size(); at++) {
      LayerSpans.Layer layer = layers.get(at);
      long cutNs = at + 1 < layers.size() ? smallOverlapNs(layer, layers.get(at + 1)) : 0;
      String name = "layer " + layer.index() + ": " + layer.kind();
      slice(
          view,
          "layers",
          "layer",
          name,
          layer.startNs() - zeroNs,
          layer.durationNs() - cutNs,
          () ->
              json.name("args")
                  .object(
                      () ->
                          json.field("pass", layer.pass())
                              .field("wall_ns", layer.durationNs())
                              .field("kernel_ns", layer.kernelNs())));
    }
  }

  /**
   * A GPU may start a kernel before the last has ended. Ending the earlier slice there keeps such
   * layers on one lane; those that truly run side by side get a lane each.
   */
  private static long smallOverlapNs(LayerSpans.Layer layer, LayerSpans.Layer next) {
    long overlapNs = Math.max(0, layer.endNs() - next.startNs());
    long shorterNs = Math.min(layer.durationNs(), next.durationNs());
    return overlapNs <= shorterNs / SMALL_OVERLAP_DIVISOR ? overlapNs : 0;
  }

  private void writeUnattributed(WorkChunk chunk) {
    View measured = view(chunk.getRank(), "measured");
    for (PlacedOp each : PlacedOp.inStartOrder(chunk, 0)) {
      GpuOp op = each.op();
      if (op.timed()) {
        slice(
            measured,
            track(op) + ", no step",
            category(op),
            op.name(),
            op.startNs() - originNs,
            op.durationNs());
      }
    }
  }

  private void work(View view, GpuOp op, long startNs, long durationNs) {
    if (op.timed()) {
      slice(view, track(op), category(op), op.name(), startNs, durationNs);
    }
  }

  private static String track(GpuOp op) {
    return "GPU " + op.device() + " stream " + op.stream();
  }

  /** Not torch.profiler's names: corrected times must not be read back in as a trace. */
  private static String category(GpuOp op) {
    return "stepline_" + op.kind().name().toLowerCase(Locale.ROOT);
  }

  private void slice(
      View view, String track, String category, String name, long startNs, long durationNs) {
    slice(view, track, category, name, startNs, durationNs, () -> {});
  }

  private void slice(
      View view,
      String track,
      String category,
      String name,
      long startNs,
      long durationNs,
      Runnable moreFields) {
    Lane lane = freeLane(view, track, startNs);
    lane.freeFromNs = startNs + durationNs;
    json.object(
        () -> {
          json.field("ph", "X")
              .field("cat", category)
              .field("name", name)
              .field("pid", view.pid)
              .field("tid", lane.tid)
              .field("ts", BigDecimal.valueOf(startNs, 3))
              .field("dur", BigDecimal.valueOf(durationNs, 3));
          moreFields.run();
        });
  }

  private Lane freeLane(View view, String track, long startNs) {
    List<Lane> lanes = view.lanesByTrack.computeIfAbsent(track, unused -> new ArrayList<>());
    for (Lane lane : lanes) {
      if (lane.freeFromNs <= startNs) {
        return lane;
      }
    }
    if (lanes.size() < MOST_LANES) {
      // Perfetto takes thread ids to be unique over all processes.
      int top = lanes.isEmpty() ? TOP_TRACKS.indexOf(track) : -1;
      Lane lane = new Lane(top < 0 ? ++threads : view.pid + 1 + top);
      name("thread_name", view.pid, lane.tid, lanes.isEmpty() ? track : track + ", overlapping");
      lanes.add(lane);
    }
    return lanes.get(lanes.size() - 1);
  }

  private View view(int rank, String kind) {
    return views.computeIfAbsent(
        (run.getSimulated() ? "simulated " : "") + "rank " + rank + ", " + kind,
        name -> {
          View view = new View(++threads);
          threads += TOP_TRACKS.size();
          name("process_name", view.pid, view.pid, name);
          return view;
        });
  }

  private void name(String what, int pid, int tid, String name) {
    json.object(
        () ->
            json.field("ph", "M")
                .field("name", what)
                .field("pid", pid)
                .field("tid", tid)
                .name("args")
                .object(() -> json.field("name", name)));
  }
}
