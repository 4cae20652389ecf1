package dev.stepline.workflow;

import static java.util.Objects.requireNonNullElse;

import dev.stepline.analysis.efficiency.ModelShapes;
import dev.stepline.analysis.efficiency.SeenLoads;
import dev.stepline.analysis.sweep.Loads;
import dev.stepline.analysis.sweep.Operation;
import dev.stepline.analysis.sweep.RecordedProducts;
import dev.stepline.analysis.sweep.Shape;
import dev.stepline.analysis.sweep.SweepSizes;
import dev.stepline.analysis.sweep.Template;
import dev.stepline.analysis.yardstick.ServedPass;
import dev.stepline.connectors.result.Reading;
import dev.stepline.connectors.result.RunResult;
import dev.stepline.producers.sweep.DimensionFile;
import dev.stepline.schemas.BadInputException;
import dev.stepline.schemas.Digests;
import dev.stepline.schemas.Stages;
import dev.stepline.schemas.Text;
import dev.stepline.schemas.avro.OperatorEntry;
import dev.stepline.schemas.avro.OperatorGrouping;
import dev.stepline.schemas.avro.OperatorRow;
import dev.stepline.schemas.avro.StepTimeline;
import dev.stepline.schemas.avro.StepWork;
import dev.stepline.schemas.avro.TimelineEntry;
import dev.stepline.schemas.avro.TimelinePart;
import dev.stepline.schemas.avro.TimelineRecord;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.function.Consumer;

/** Reads the sizes of one sweep from its sources. */
final class SweepSizeReader {
  private static final int MOST_RECORDED = 128;

  private final SweepSources sources;
  private final Consumer<String> notices;
  private final List<Template> templates = new ArrayList<>();
  private final List<Long> tokens;
  private final List<Long> batches;

  SweepSizeReader(SweepSources sources, Consumer<String> notices) {
    this.sources = sources;
    this.notices = notices;
    tokens = new ArrayList<>(sources.tokens());
    batches = new ArrayList<>(sources.batches());
  }

  SweepSizes read(InputLoader loader) {
    if (sources.config() == null && sources.tensorParallel() != null) {
      throw new BadInputException("--tensor-parallel splits a model, so it needs --config");
    }
    new TreeMap<>(sources.files()).forEach((kind, file) -> kind.read(file, row -> add(kind, row)));
    Inputs run = sources.run();
    if (run != null) {
      return ofRun(run, loader);
    }
    String model = addModel(requireNonNullElse(sources.tensorParallel(), 1));
    if (templates.isEmpty()) {
      throw new BadInputException(
          "there are no shapes: give --config, --from-run or a file such as --nk-file");
    }
    return new SweepSizes(
        templates, Loads.crossing(tokens, batches, sources.lengths()), List.of(), model);
  }

  private void add(DimensionFile kind, long[] row) {
    switch (kind) {
      case SEQ -> tokens.add(row[0]);
      case BATCH -> batches.add(row[0]);
      case NK -> templates.add(Template.of(Operation.GEMM, row));
      case VOCAB -> {
        templates.add(Template.of(Operation.LM_HEAD, row));
        templates.add(Template.of(Operation.SAMPLING, row[0]));
      }
      case HIDDEN_SIZE -> {
        templates.add(Template.of(Operation.RMS_NORM, row));
        templates.add(Template.of(Operation.FUSED_ADD_RMS_NORM, row));
      }
      case ACTIVATION -> {
        if (row[0] % 2 != 0) {
          throw new BadInputException("input_size is " + row[0] + ", which has no two halves");
        }
        templates.add(Template.of(Operation.SILU_AND_MUL, row[0] / 2));
      }
      case QKV -> {
        templates.add(Template.of(Operation.ROPE, row));
        templates.add(Template.of(Operation.PREFILL_ATTENTION, row[0], row[1], row[2], row[2], 0));
        templates.add(Template.of(Operation.DECODE_ATTENTION, row[0], row[1], row[2], row[2], 0));
      }
      case MOE -> templates.add(Template.of(Operation.MOE, row[2], row[3], row[0], row[1]));
    }
  }

  /** Returns the model's name for a whole batch, which changes with its config. */
  private String addModel(int tensorParallel) {
    Path config = sources.config();
    if (config == null) {
      return "";
    }
    return ModelConfigFile.read(
        config,
        json -> {
          ModelShapes shapes = new ModelShapes(json, tensorParallel);
          templates.addAll(shapes.templates());
          shapes.notices().forEach(notices);
          return tensorParallel > 1 ? "" : shapes.type() + "-" + Digests.idOf(json.toString(), 4);
        });
  }

  private SweepSizes ofRun(Inputs inputs, InputLoader loader) {
    if (!tokens.isEmpty() || !batches.isEmpty() || !sources.lengths().isEmpty()) {
      throw new BadInputException(
          "--from-run gives the tokens, batches and lengths, so no flag or file may");
    }
    List<OperatorRow> rows = new ArrayList<>();
    RunResult run =
        loader.load(
            inputs.withOperatorTables(), Reading.observedBy(record -> gather(record, rows)));
    String location = inputs.locations().get(0);
    if (Stages.areSeveral(run.run())) {
      throw new BadInputException(
          location + ": each of its stages runs its own model; choose one with --stage");
    }
    int ranks =
        (int) Math.max(1, run.steps().stream().map(StepTimeline::getRank).distinct().count());
    if (sources.config() != null && sources.tensorParallel() == null) {
      notices.accept(
          "The model is split over the run's "
              + Text.count(ranks, "rank")
              + "; else give --tensor-parallel.");
    }
    String model = addModel(requireNonNullElse(sources.tensorParallel(), ranks));
    SeenLoads seen = seenLoads(run);
    List<Shape> recorded = RecordedProducts.of(rows);
    if (recorded.isEmpty() && (templates.isEmpty() || seen.loads().tokens().isEmpty())) {
      throw new BadInputException(
          location
              + ": it has no recorded input shapes, and "
              + (templates.isEmpty()
                  ? "its steps alone do not tell the model; give --config"
                  : "no step says how many tokens it had"));
    }
    noteGaps(seen, recorded.size());
    return new SweepSizes(
        templates, seen.loads(), recorded.stream().limit(MOST_RECORDED).toList(), model);
  }

  /** A CUDA graph's kernels run at the graph's size, and the yardstick is asked for that one. */
  private static SeenLoads seenLoads(RunResult run) {
    Map<Integer, List<Long>> graphSizes = new HashMap<>();
    return new SeenLoads(
        run.steps(),
        (step, tokens) -> {
          StepWork work = step.getWork();
          if (work != null && work.getGraphs() == 0 && work.getKernels() <= work.getLaunches()) {
            return tokens;
          }
          List<Long> sizes =
              graphSizes.computeIfAbsent(step.getRank(), rank -> Yardsticks.graphSizes(run, rank));
          return work == null && sizes.isEmpty()
              ? tokens
              : requireNonNullElse(ServedPass.padded(tokens, step.getMark(), sizes), tokens);
        });
  }

  private void noteGaps(SeenLoads seen, int recorded) {
    if (seen.isCut() || recorded > MOST_RECORDED) {
      notices.accept("The run has many sizes; those that took the most time are swept.");
    }
    if (templates.isEmpty()) {
      notices.accept(
          "With no --config, only the matrix products that the trace recorded are swept.");
    } else if (seen.loads().tokens().isEmpty()) {
      notices.accept(
          "No step says how many tokens it had, so only the recorded matrix products are swept.");
    } else if (seen.loads().decodes().isEmpty()) {
      notices.accept("No decode step gives its KV length, so decode attention is left out.");
    }
  }

  private static void gather(TimelineRecord record, List<OperatorRow> rows) {
    if (record.getBody() instanceof TimelinePart part) {
      for (TimelineEntry entry : part.getEntries()) {
        if (entry.getValue() instanceof OperatorEntry row
            && row.getGrouping() == OperatorGrouping.SHAPE) {
          rows.add(row.getRow());
        }
      }
    }
  }
}
