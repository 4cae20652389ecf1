package dev.stepline.analysis.efficiency;

import static java.util.Objects.requireNonNullElse;

import dev.stepline.schemas.Text;
import dev.stepline.schemas.avro.RooflineFigures;
import dev.stepline.schemas.avro.StepTimeline;
import java.util.List;
import java.util.Locale;
import org.jspecify.annotations.Nullable;

/** The roofline of a server's typical steps, for a load test, which knows no single one. */
public final class Serving {
  private final Model model;
  private final StepCost.Layout layout;
  private final @Nullable String gpu;
  private final @Nullable GpuPeaks peaks;
  private final boolean knowsComputePeak;

  /** The GPUs are taken as one engine, tensor-parallel unless the hardware says otherwise. */
  public Serving(Model model, Hardware hardware, @Nullable String gpuName, int gpus) {
    this.model = model;
    int stages = requireNonNullElse(hardware.pipelineParallel(), 1);
    layout =
        new StepCost.Layout(
            requireNonNullElse(hardware.tensorParallel(), Math.max(1, gpus / stages)),
            stages,
            requireNonNullElse(hardware.kvBits(), Precision.PLAIN_BITS));
    gpu = hardware.gpu() != null ? hardware.gpu() : gpuName;
    peaks = hardware.peaks(gpu);
    knowsComputePeak = !model.precision().int8() || hardware.peakTflops() != null;
  }

  /** Null if they are known. */
  public @Nullable String whyNoPeaks() {
    if (peaks != null) {
      return knowsComputePeak
          ? null
          : "the model multiplies in INT8, whose peak is not known; give --peak-tflops";
    }
    return (gpu == null
            ? "no one kind of GPU is named"
            : "the peaks of '" + Text.shorten(gpu, 60) + "' are not known")
        + "; give --gpu, or --peak-tflops and --peak-gbps";
  }

  /** All that the figures take as given. */
  public String basis() {
    Precision bits = model.precision();
    return String.format(
        Locale.ROOT,
        "%s with %.2f billion parameters, %.2f billion of them active, at %s bits a weight; %s%s%s",
        model.type(),
        model.parameters() / 1e9,
        model.activeParameters() / 1e9,
        String.format(Locale.ROOT, "%.2f", model.experts > 0 ? bits.expertBits() : bits.mlpBits())
            .replace(".00", ""),
        layout.gpus() == 1 ? "one GPU" : layout.gpus() + " GPUs as one engine",
        gpu == null ? "" : " (" + Text.shorten(gpu, 60) + ")",
        peaks == null
            ? ""
            : String.format(
                Locale.ROOT,
                ", with dense peaks of %,.0f TFLOP/s and %,.0f GB/s",
                (bits.fp8() ? peaks.fp8FlopsPerSecond() : peaks.flopsPerSecond()) / 1e12,
                peaks.bytesPerSecond() / 1e9));
  }

  public List<String> caveats() {
    return model.caveats();
  }

  /** One of the engine's own steps, over its period; null if its tokens are not known. */
  public @Nullable RooflineFigures of(StepTimeline step) {
    Batch batch = Batch.of(step.getMark());
    return batch == null ? null : figures(batch, step.getPeriodNs(), StepCost.Accuracy.COUNTED);
  }

  /** A step in which each of so many requests gets a token, as a client's figures imply it. */
  public RooflineFigures decode(double requests, long kvTokens, long timeNs) {
    return figures(new Batch(0, requests, requests, kvTokens), timeNs, StepCost.Accuracy.ESTIMATE);
  }

  /** One prompt. Its time may hold other work, so the shares are lower bounds. */
  public RooflineFigures prefill(double tokens, long timeNs) {
    return figures(
        new Batch(tokens, 0, 1, Math.round(tokens)), timeNs, StepCost.Accuracy.LOWER_BOUND);
  }

  private RooflineFigures figures(Batch batch, long timeNs, StepCost.Accuracy best) {
    StepCost cost = StepCost.of(model, layout, batch);
    Roofline roofline = Roofline.over(Math.max(1, timeNs), false, cost, peaks, knowsComputePeak);
    Roofline.Position position = roofline.position();
    StepCost.Accuracy accuracy = best == StepCost.Accuracy.COUNTED ? cost.accuracy() : best;
    return new RooflineFigures(
        batch.tokens(),
        timeNs,
        roofline.flopsPerSecond(),
        roofline.bytesPerSecond(),
        position == null ? null : position.computeShare(),
        position == null ? null : Double.valueOf(position.bandwidthShare()),
        accuracy.name().toLowerCase(Locale.ROOT));
  }
}
