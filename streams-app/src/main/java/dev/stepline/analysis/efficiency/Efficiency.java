package dev.stepline.analysis.efficiency;

import static java.util.Objects.requireNonNull;
import static java.util.Objects.requireNonNullElse;

import dev.stepline.schemas.Calibration;
import dev.stepline.schemas.Shapes;
import dev.stepline.schemas.Text;
import dev.stepline.schemas.avro.Device;
import dev.stepline.schemas.avro.StepTimeline;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.function.Function;
import org.jspecify.annotations.Nullable;

/** Roofline position and joules per token of a run's steps. One thread at a time may use it. */
public final class Efficiency {
  static final String UNKNOWN_GPU_COUNT =
      "this rank works with others that are not here; give --tensor-parallel.";

  private final List<StepTimeline> steps;
  private final @Nullable Model model;
  private final StepCost.@Nullable Layout layout;
  private final @Nullable String gpu;
  private final @Nullable Roofs roofs;
  private final boolean knowsComputePeak;
  private final EnergyMeter meter;
  private final int ranks;
  private final Map<String, KindEfficiency> kinds = new TreeMap<>();
  private final List<String> notices = new ArrayList<>();
  private List<StepEfficiency> latest = List.of();
  private int latestFrom;

  /** Rows that lack a figure, for each reason. */
  private long withoutTokens;

  private long withoutTime;
  private long withoutSamples;
  private long withUnlikeRanks;
  private long overPeak;
  private long unsettled;

  /** The steps are in (step, rank) order. With no model there are only joules. */
  public Efficiency(
      List<StepTimeline> steps,
      List<Device> devices,
      Telemetry telemetry,
      @Nullable Model model,
      Hardware hardware) {
    this(steps, devices, telemetry, model, hardware, name -> null);
  }

  /** The calibration of the run's GPU, asked for by its name, goes before the data sheet. */
  public Efficiency(
      List<StepTimeline> steps,
      List<Device> devices,
      Telemetry telemetry,
      @Nullable Model model,
      Hardware hardware,
      Function<String, @Nullable Calibration> calibrations) {
    this.steps = steps;
    this.model = model;
    ranks = telemetry.ranks.size();
    layout = layout(telemetry, hardware);
    gpu = hardware.gpu() != null ? hardware.gpu() : onlyName(devices, telemetry);
    roofs = hardware.roofs(gpu, gpu == null ? null : calibrations.apply(gpu));
    knowsComputePeak = model == null || !model.precision().int8() || hardware.peakTflops() != null;
    meter = new EnergyMeter(telemetry, devices, layout == null ? 0 : layout.gpus());
    if (!steps.isEmpty() && (model != null || !telemetry.gpus.isEmpty())) {
      for (int index = 0; index < steps.size(); index += latest.size()) {
        at(index);
        tally(steps.subList(index, index + latest.size()));
      }
      noteRoofline();
      noteEnergy();
    }
  }

  private static StepCost.@Nullable Layout layout(Telemetry telemetry, Hardware hardware) {
    int ranks = telemetry.ranks.size();
    int stages =
        requireNonNullElse(
            hardware.pipelineParallel(), Math.max(1, telemetry.pipelineStages.size()));
    Integer width = hardware.tensorParallel();
    boolean peersMissing =
        (ranks == 1 && telemetry.hasCollectives)
            || telemetry.ranks.stream().anyMatch(rank -> rank >= ranks);
    if (width == null && (peersMissing || ranks == 0 || ranks % stages != 0)) {
      return null;
    }
    return new StepCost.Layout(
        requireNonNullElse(width, ranks / stages),
        stages,
        requireNonNullElse(hardware.kvBits(), Precision.PLAIN_BITS));
  }

  private static @Nullable String onlyName(List<Device> devices, Telemetry telemetry) {
    List<String> names =
        (devices.isEmpty()
                ? telemetry.gpus.keySet().stream().map(Telemetry.Gpu::name)
                : devices.stream().map(Device::getName))
            .filter(name -> name != null && !name.isBlank())
            .distinct()
            .toList();
    return names.size() == 1 ? names.get(0) : null;
  }

  /** For the step at this index of the list. It is quickest in order. */
  public StepEfficiency at(int index) {
    if (index < latestFrom || index >= latestFrom + latest.size()) {
      long number = steps.get(index).getMark().getStep();
      latestFrom = index;
      while (ranks > 1
          && latestFrom > 0
          && steps.get(latestFrom - 1).getMark().getStep() == number) {
        latestFrom--;
      }
      latest =
          ofRanks(
              steps.subList(latestFrom, Math.min(steps.size(), latestFrom + ranks)).stream()
                  .takeWhile(step -> step.getMark().getStep() == number)
                  .toList());
    }
    return latest.get(index - latestFrom);
  }

  private List<StepEfficiency> ofRanks(List<StepTimeline> rows) {
    double[] joules = rows.stream().mapToDouble(meter::joules).toArray();
    double allJoules =
        rows.size() == ranks && shareTokens(rows) ? Arrays.stream(joules).sum() : Double.NaN;
    List<StepEfficiency> figures = new ArrayList<>();
    for (int i = 0; i < rows.size(); i++) {
      Batch batch = Batch.of(rows.get(i).getMark());
      figures.add(
          batch == null
              ? new StepEfficiency(null, null, known(joules[i]), null)
              : new StepEfficiency(
                  Math.round(batch.tokens()),
                  model == null || layout == null
                      ? null
                      : Roofline.of(
                          rows.get(i), StepCost.of(model, layout, batch), roofs, knowsComputePeak),
                  known(joules[i]),
                  known(allJoules / batch.tokens())));
    }
    return figures;
  }

  /** If not, no one rank has the tokens that the energy of all was spent on. */
  private static boolean shareTokens(List<StepTimeline> rows) {
    return rows.size() == 1
        || rows.stream()
                .map(row -> Batch.of(row.getMark()))
                .map(batch -> batch == null ? 0 : batch.tokens())
                .distinct()
                .count()
            == 1;
  }

  private static @Nullable Double known(double value) {
    return Double.isNaN(value) ? null : value;
  }

  private void tally(List<StepTimeline> rows) {
    StepTimeline step = rows.get(0);
    StepEfficiency first = latest.get(0);
    Long tokens = first.tokens();
    if (tokens == null) {
      withoutTokens += Shapes.isEmpty(step.getMark().getShape()) ? 0 : 1;
      return;
    }
    for (String kind : List.of("all", Shapes.kind(step.getMark().getShape()))) {
      kinds.computeIfAbsent(kind, KindEfficiency::new).add(latest, tokens);
    }
    if (!shareTokens(rows)) {
      withUnlikeRanks++;
    } else if (first.joulesPerToken() == null) {
      withoutSamples++;
    }
    Roofline roofline = first.roofline();
    if (roofline == null) {
      withoutTime++;
    } else {
      overPeak += roofs != null && roofline.position() == null ? 1 : 0;
      unsettled += requireNonNull(Batch.of(step.getMark())).settlesAttention() ? 0 : 1;
    }
  }

  private void noteRoofline() {
    if (model == null) {
      return;
    } else if (layout == null) {
      notices.add("No roofline: " + UNKNOWN_GPU_COUNT);
      return;
    } else if (roofs == null) {
      notices.add(
          "No share of the roofline: "
              + (gpu == null
                  ? "the run does not name one kind of GPU"
                  : "the peaks of '" + gpu + "' are not known")
              + "; give --gpu, or --peak-tflops and --peak-gbps.");
    }
    if (roofs != null && !knowsComputePeak) {
      notices.add(
          "No share of peak FLOP/s: the model multiplies in INT8, whose peak is not known; give --peak-tflops.");
    }
    notices.addAll(model.caveats());
    note(
        unsettled,
        "Attention is undercounted for %s, whose KV tokens are not known request by request.");
    note(withoutTime, "No roofline for %s whose wall is uncertain.");
    note(
        overPeak,
        "No share of the roofline for %s that would exceed the GPU's peak: check the config, the GPU, --tensor-parallel and --weight-bits.");
    kinds.values().stream()
        .filter(KindEfficiency::isOftenOverPeak)
        .forEach(
            kind ->
                notices.add(
                    "No summary share for "
                        + kind.kind()
                        + " steps: too many of them would exceed the peak."));
  }

  private void noteEnergy() {
    note(withoutTokens, "No roofline or joules per token for %s whose tokens are not known.");
    notices.addAll(meter.notices());
    if (meter.isJoined()) {
      notices.add(meter.method());
      note(
          withUnlikeRanks,
          "No joules per token for %s whose ranks have different tokens, as under data parallelism.");
      note(
          withoutSamples,
          "No joules per token for %s that the samples do not cover: a step needs a clock time, in the samples' zone, and no gap in them.");
    }
  }

  private void note(long count, String sentence) {
    if (count > 0) {
      notices.add(sentence.replace("%s", Text.count(count, "step")));
    }
  }

  public @Nullable Model model() {
    return model;
  }

  public @Nullable String gpu() {
    return gpu;
  }

  public @Nullable Roofs roofs() {
    return roofs;
  }

  public @Nullable Integer gpus() {
    return layout == null ? null : layout.gpus();
  }

  /** All steps with known tokens, then each kind of them. */
  public List<KindEfficiency> kinds() {
    return List.copyOf(kinds.values());
  }

  /** What the figures assume, and why any is unknown. */
  public List<String> notices() {
    return List.copyOf(notices);
  }
}
