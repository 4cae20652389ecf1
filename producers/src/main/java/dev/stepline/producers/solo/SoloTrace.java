package dev.stepline.producers.solo;

import static java.util.Objects.requireNonNull;

import dev.stepline.producers.input.FileContents;
import dev.stepline.producers.input.ImportOptions;
import dev.stepline.producers.input.InputFile;
import dev.stepline.producers.input.Limits;
import dev.stepline.producers.input.Worker;
import dev.stepline.producers.spool.Sequence;
import dev.stepline.producers.spool.Spool;
import dev.stepline.producers.torch.TorchTraceReader;
import dev.stepline.schemas.GpuOp;
import dev.stepline.schemas.WorkColumnsCodec;
import dev.stepline.schemas.avro.Device;
import dev.stepline.schemas.avro.StepMark;
import dev.stepline.schemas.avro.WorkColumns;
import java.io.IOException;
import java.util.ArrayList;
import java.util.List;
import java.util.regex.Pattern;
import org.jspecify.annotations.Nullable;

/**
 * A Chrome trace of an operator that ran alone.
 *
 * @param iterations the ranges of the given name, in order
 * @param work all that the GPUs did, in launch order
 * @param gpu null unless all of it ran on one model that the trace names
 */
public record SoloTrace(List<Iteration> iterations, List<GpuOp> work, @Nullable String gpu) {
  private static final int MOST_WORK = 2_000_000;

  /** A host range, with the work that was launched inside it. */
  public record Iteration(long hostNs, List<GpuOp> work) {}

  public static boolean isOne(InputFile file) {
    return new TorchTraceReader().recognises(file);
  }

  /** Messages leave out the file's name. */
  public static SoloTrace read(InputFile file, String iterationName) throws IOException {
    try (Spool spool = new Spool()) {
      FileContents contents =
          new FileContents(
              ImportOptions.defaults()
                  .withStepRange(Pattern.compile("^" + Pattern.quote(iterationName) + "$")),
              spool);
      new TorchTraceReader().read(file, contents);
      Worker process = contents.workers().get(0);
      List<GpuOp> work = new ArrayList<>();
      Sequence<WorkColumns> batches = process.work();
      for (WorkColumns batch : batches == null ? List.<WorkColumns>of() : batches) {
        work.addAll(WorkColumnsCodec.decode(batch));
        if (work.size() > MOST_WORK) {
          throw Limits.exceeded("it has", MOST_WORK, "kernels and copies");
        }
      }
      List<@Nullable String> gpus =
          process.devices().stream().map(Device::getName).distinct().toList();
      return new SoloTrace(
          iterations(process.steps(), work), work, gpus.size() == 1 ? gpus.get(0) : null);
    }
  }

  /** A range has a sync at each end, so work with no launch on record belongs where it starts. */
  private static List<Iteration> iterations(Iterable<StepMark> ranges, List<GpuOp> work) {

    List<Iteration> iterations = new ArrayList<>();
    int next = 0;
    for (StepMark range : ranges) {
      long beginNs = requireNonNull(range.getBeginNs());
      long endNs = requireNonNull(range.getHostEndNs());
      List<GpuOp> own = new ArrayList<>();
      for (; next < work.size() && work.get(next).launchNs() <= endNs; next++) {
        if (work.get(next).launchNs() >= beginNs) {
          own.add(work.get(next));
        }
      }
      iterations.add(new Iteration(endNs - beginNs, own));
    }
    return iterations;
  }
}
