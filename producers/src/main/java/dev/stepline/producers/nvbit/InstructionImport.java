package dev.stepline.producers.nvbit;

import dev.stepline.producers.events.RunEvents;
import dev.stepline.producers.spool.Sequence;
import dev.stepline.producers.spool.Spool;
import dev.stepline.schemas.BadInputException;
import dev.stepline.schemas.Batches;
import dev.stepline.schemas.Progress;
import dev.stepline.schemas.Text;
import dev.stepline.schemas.avro.InstructionBatch;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Collection;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.concurrent.atomic.AtomicLong;
import java.util.function.Consumer;

/** Adds tracers' output to a run as instruction streams. */
public final class InstructionImport {
  /** Well within the time after which the service gives up on a silent stream. */
  private static final long HEARTBEAT_NS = 1_000_000_000L;

  private InstructionImport() {}

  /**
   * Reads finished output. Each is the next of the ranks; one with several CUDA contexts, or with
   * no rank left for it, gives streams that belong to none.
   *
   * @param ranks those that have timed kernels
   */
  public static void read(
      List<TracerOutput> outputs,
      List<Integer> ranks,
      RunEvents events,
      Spool spool,
      Progress progress,
      Consumer<String> notices) {
    int rankless = Batches.MOST_RANKS;
    for (int i = 0; i < outputs.size(); i++) {
      TracerOutput output = outputs.get(i);
      Collection<Sequence<InstructionBatch>> contexts = readContexts(output, spool, progress);
      String name = Text.shorten(output.path().toString(), 120);
      if (contexts.size() > 1) {
        notices.accept(
            name
                + " has kernels of "
                + contexts.size()
                + " CUDA contexts, and nothing says whose they are, so they are not aligned.");
      } else if (ranks.size() > 1 && i < ranks.size()) {
        notices.accept(
            name
                + " is taken for rank "
                + ranks.get(i)
                + "'s instructions: tracers' folders go to the ranks in order.");
      }
      for (Sequence<InstructionBatch> batches : contexts) {
        events.addInstructions(
            contexts.size() == 1 && i < ranks.size() ? ranks.get(i) : rankless++, batches);
      }
    }
  }

  private static Collection<Sequence<InstructionBatch>> readContexts(
      TracerOutput output, Spool spool, Progress progress) {
    Map<String, Sequence<InstructionBatch>> contexts = new LinkedHashMap<>();
    List<LaunchWriter> writers = new ArrayList<>();
    AtomicLong doneBytes = new AtomicLong();
    long allBytes = output.files().stream().mapToLong(file -> file.toFile().length()).sum();
    try (Progress.Task task = progress.start("Reading instructions", allBytes)) {
      output.read(
          context -> {
            Sequence<InstructionBatch> batches = spool.sequence(InstructionBatch.class);
            contexts.put(context, batches);
            writers.add(new LaunchWriter(batches::add));
            return writers.get(writers.size() - 1);
          },
          Growth.ofFinishedFiles(bytes -> task.reach(doneBytes.addAndGet(bytes))));
    }
    writers.forEach(LaunchWriter::flush);
    return contexts.values();
  }

  /** Adds output that is read only as the run's events are sent, while the tracer writes it. */
  public static void follow(
      TracerOutput output, Duration quiet, List<Integer> ranks, RunEvents events) {
    events.addGrowingInstructions(
        ranks.isEmpty() ? Batches.MOST_RANKS : ranks.get(0), taker -> follow(output, quiet, taker));
  }

  private static void follow(
      TracerOutput output, Duration quiet, Consumer<InstructionBatch> taker) {
    AtomicLong sentNs = new AtomicLong(System.nanoTime());
    LaunchWriter writer =
        new LaunchWriter(
            batch -> {
              if (!batch.getParts().isEmpty()
                  || !batch.getSteps().isEmpty()
                  || System.nanoTime() - sentNs.get() > HEARTBEAT_NS) {
                taker.accept(batch);
                sentNs.set(System.nanoTime());
              }
            });
    AtomicBoolean begun = new AtomicBoolean();
    try {
      output.read(
          context -> {
            if (begun.getAndSet(true)) {
              throw new BadInputException(
                  output.path()
                      + ": only one CUDA context can be followed; read it without --follow");
            }
            return writer;
          },
          new Growth(quiet, writer::flush, bytes -> {}));
    } finally {
      writer.flush();
    }
  }
}
