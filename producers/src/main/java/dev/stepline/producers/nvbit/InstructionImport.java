package dev.stepline.producers.nvbit;

import dev.stepline.producers.events.RunEvents;
import dev.stepline.producers.spool.Sequence;
import dev.stepline.producers.spool.Spool;
import dev.stepline.schemas.Attachment;
import dev.stepline.schemas.BadInputException;
import dev.stepline.schemas.Batches;
import dev.stepline.schemas.Progress;
import dev.stepline.schemas.Text;
import dev.stepline.schemas.avro.InputSource;
import dev.stepline.schemas.avro.InstructionBatch;
import dev.stepline.schemas.avro.StreamId;
import dev.stepline.schemas.avro.StreamKind;
import java.nio.file.Path;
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
   * Reads finished output, once the run has its timed kernels. Each output is the next of their
   * ranks; one with several CUDA contexts, or with no rank left for it, gives streams that belong
   * to none.
   */
  public static void read(
      List<TracerOutput> outputs, RunEvents events, Spool spool, Progress progress) {
    List<Integer> ranks = outputs.isEmpty() ? List.of() : timedRanks(events);
    int rankless = Batches.MOST_RANKS;
    for (int i = 0; i < outputs.size(); i++) {
      TracerOutput output = outputs.get(i);
      Collection<Sequence<InstructionBatch>> contexts = readContexts(output, spool, progress);
      String name = addSource(output.path(), output.format(), events);
      List<String> notices = events.details().getNotices();
      if (contexts.size() > 1) {
        notices.add(
            name
                + " has kernels of "
                + contexts.size()
                + " CUDA contexts, and nothing says whose they are, so they are not aligned.");
      } else if (ranks.size() > 1 && i < ranks.size()) {
        notices.add(
            name
                + " is taken for rank "
                + ranks.get(i)
                + "'s instructions: tracers' folders go to the ranks in order.");
      } else if (!ranks.isEmpty() && i >= ranks.size()) {
        notices.add(name + " is not aligned: there are more tracers' outputs than timed ranks.");
      }
      for (Sequence<InstructionBatch> batches : contexts) {
        events.addInstructions(
            contexts.size() == 1 && i < ranks.size() ? ranks.get(i) : rankless++, batches);
      }
    }
  }

  /** Has the files stored with the run, where a simulator looks for them. */
  public static void attach(List<TracerOutput> outputs, RunEvents events) {
    for (int i = 0; i < outputs.size(); i++) {
      String folder = i == 0 ? "traced/" : "traced/" + i + "/";
      for (Path file : outputs.get(i).files()) {
        events.attach(
            new Attachment(
                folder + (file.endsWith(TracedSteps.FILE) ? "" : "traces/") + file.getFileName(),
                file));
      }
    }
  }

  private static List<Integer> timedRanks(RunEvents events) {
    return events.record().getStreams().stream()
        .filter(stream -> stream.getKind() == StreamKind.KERNELS)
        .map(StreamId::getIndex)
        .sorted()
        .toList();
  }

  /** Returns the name that it is shown by. */
  private static String addSource(Path path, String format, RunEvents events) {
    String name =
        Text.shorten(String.valueOf(path.toAbsolutePath().normalize().getFileName()), 120);
    events.details().getSources().add(new InputSource(name, format, false, null, List.of()));
    return name;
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
  public static void follow(Path path, Duration quiet, RunEvents events) {
    TracerInputs inputs = new TracerInputs();
    inputs.takeGrowing(path, quiet);
    TracerOutput output = inputs.outputs().get(0);
    List<Integer> ranks = timedRanks(events);
    if (events.record().getStreams().stream()
        .anyMatch(stream -> stream.getKind() == StreamKind.INSTRUCTIONS)) {
      throw new BadInputException(path + ": a tracer that is followed must be the run's only one");
    }
    addSource(path, output.format(), events);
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
