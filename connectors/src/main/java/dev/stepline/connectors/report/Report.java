package dev.stepline.connectors.report;

import static java.util.Objects.requireNonNull;

import dev.stepline.connectors.folder.TimelineBlocks;
import dev.stepline.connectors.result.GpuSummary;
import dev.stepline.connectors.result.RunResult;
import dev.stepline.connectors.simulation.SimulationJson;
import dev.stepline.connectors.storage.Storage;
import dev.stepline.schemas.JsonOut;
import java.io.IOException;
import java.io.OutputStream;
import java.util.ArrayDeque;
import java.util.Collection;
import java.util.Deque;
import java.util.Map;
import java.util.SortedMap;
import java.util.SortedSet;
import java.util.TreeMap;
import java.util.concurrent.atomic.AtomicReference;

/** Writes {@code report.html}: the page with one run folder's data inside. */
public final class Report {
  private static final int MOST_STEP_ROWS = 1_250_000;
  private static final int MOST_SAMPLES = 250_000;
  private static final int MOST_LAYERS = 500_000;

  private final JsonOut json;
  private final RunResult result;
  private final HeldSteps held = new HeldSteps();
  private final LayerRows layers = new LayerRows(MOST_LAYERS);
  private final boolean allSteps;
  private final boolean allSamples;

  /** Adds to the summary what the run itself does not hold. The folder has its timeline. */
  public interface Part {
    Part NONE = (json, result, folder) -> {};

    void writeFields(JsonOut json, RunResult result, Storage folder);
  }

  private Report(JsonOut json, RunResult result, int mostStepRows) {
    this.json = json;
    this.result = result;
    this.allSteps = result.steps().size() <= mostStepRows;
    this.allSamples = result.gpus().stream().mapToLong(GpuSummary::samples).sum() <= MOST_SAMPLES;
  }

  /** The folder needs only the timeline that the result was made from. */
  public static void write(RunResult result, Storage folder, OutputStream out) throws IOException {
    write(result, folder, MOST_STEP_ROWS, out);
  }

  /** Of a run with more steps than this, counted for each rank, it holds the outline. */
  public static void write(RunResult result, Storage folder, int mostStepRows, OutputStream out)
      throws IOException {
    write(result, folder, mostStepRows, Part.NONE, out);
  }

  /** With more in its summary. */
  public static void write(RunResult result, Storage folder, Part more, OutputStream out)
      throws IOException {
    write(result, folder, MOST_STEP_ROWS, more, out);
  }

  private static void write(
      RunResult result, Storage folder, int mostStepRows, Part more, OutputStream out)
      throws IOException {
    out.write(PageFiles.beforeData());
    try (JsonOut json = JsonOut.forPage(out)) {
      json.object(
          () ->
              new Report(json, result, mostStepRows).writeFields(TimelineBlocks.of(folder), more));
    }
    out.write(PageFiles.afterData());
  }

  private void writeFields(TimelineBlocks file, Part more) {
    AtomicReference<TimelineIndex> made = new AtomicReference<>();
    json.name("pieces").array(() -> made.set(TimelineIndex.of(file, held::add, this::writePiece)));
    TimelineIndex index = requireNonNull(made.get());
    json.field("all_steps", allSteps)
        .field("all_samples", allSamples)
        .field("all_layers", layers.isWhole())
        .field("layers", Packed.object(inner -> LayerRow.writeFields(inner, layers.rows())))
        .field("kinds", StepColumns.KINDS)
        .field("captured_steps", held.capturedSteps());
    json.name("fields")
        .objects(
            StepField.ALL, field -> json.field("key", field.key()).field("text", field.isText()));
    json.name("run")
        .object(
            () -> {
              json.field("id", result.run().getRunId()).field("segments", null);
              RunJson.writeFields(
                  json, result.seal(), result.findings(), index.isTimed(), index.extent());
            });
    json.name("summary")
        .object(
            () -> {
              RunJson.writeSummary(json, result, result.steps().size());
              more.writeFields(json, result, file.folder());
            });
    SimulationJson.writeForPage(json, file.folder());
    json.name("held")
        .object(
            () ->
                stretchesOf(held.choose(result.findings()))
                    .forEach(steps -> writeSteps(index, steps)));
  }

  private void writePiece(Piece piece, Rows rows) {
    rows.layers().rows().forEach(layers::add);
    json.object(
        () -> {
          json.name("steps")
              .object(() -> (allSteps ? rows : piece.outline()).steps().writePacked(json));
          json.name("samples")
              .object(() -> (allSamples ? rows : piece.outline()).samples().writePacked(json));
        });
  }

  /** Steps that follow each other are read together. */
  private static Collection<Span> stretchesOf(SortedSet<Long> steps) {
    Deque<Span> stretches = new ArrayDeque<>();
    for (long step : steps) {
      boolean follows = !stretches.isEmpty() && stretches.getLast().last() == step - 1;
      stretches.add(Span.of(step).and(follows ? stretches.removeLast() : Span.EMPTY));
    }
    return stretches;
  }

  private void writeSteps(TimelineIndex index, Span steps) {
    SortedMap<Long, StepDetail> open = new TreeMap<>();
    index.forSteps(
        steps,
        (step, ops) -> {
          long number = step.getMark().getStep();
          writeAndClear(open.headMap(number));
          open.computeIfAbsent(number, unused -> new StepDetail()).add(step, ops);
        },
        unattributed -> {});
    writeAndClear(open);
  }

  private void writeAndClear(Map<Long, StepDetail> steps) {
    steps.forEach(
        (number, detail) -> json.field(number.toString(), Packed.object(detail::writeFields)));
    steps.clear();
  }
}
