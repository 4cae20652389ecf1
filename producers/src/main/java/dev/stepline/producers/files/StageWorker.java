package dev.stepline.producers.files;

import static java.util.Objects.requireNonNullElse;

import dev.stepline.producers.input.HostTotals;
import dev.stepline.schemas.avro.RankStage;
import dev.stepline.schemas.avro.StepMark;
import dev.stepline.schemas.avro.WorkColumns;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import java.util.Objects;
import java.util.function.Function;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** One process of a pipeline's stage, with its successive captures. */
final class StageWorker {
  /** Peers run one program, but the first of them often does a little more. */
  private static final double WORK_TOLERANCE = 0.1;

  /** One trace's process, and what its path says of it. */
  record Capture(RankAssigner.Part part, CaptureName name) {
    /** An Nsight export has no host totals, and an idle worker's trace has no times. */
    @Nullable Long beginNs() {
      HostTotals host = part.file().contents().host();
      return host != null
          ? host.beginNs()
          : hasTimes() ? Long.valueOf(part.worker().first()) : null;
    }

    @Nullable Long endNs() {
      HostTotals host = part.file().contents().host();
      return host != null ? host.endNs() : hasTimes() ? Long.valueOf(part.worker().last()) : null;
    }

    long process() {
      HostTotals host = part.file().contents().host();
      return host != null ? host.process() : part.worker().process();
    }

    boolean overlaps(Capture other) {
      return requireNonNullElse(beginNs(), Long.MAX_VALUE)
              < requireNonNullElse(other.endNs(), Long.MIN_VALUE)
          && requireNonNullElse(other.beginNs(), Long.MAX_VALUE)
              < requireNonNullElse(endNs(), Long.MIN_VALUE);
    }

    private boolean hasTimes() {
      return part.worker().first() <= part.worker().last();
    }
  }

  /** Its steps' ranges as a hash, and how much GPU work it launched. */
  private record Program(long steps, long rangesHash, long workRows) {}

  private final List<Capture> captures = new ArrayList<>();
  private @Nullable Program program;

  StageWorker(Capture first) {
    captures.add(first);
  }

  CaptureName name() {
    return captures.get(0).name();
  }

  long process() {
    return captures.get(0).process();
  }

  /** Whether this is the same process at another time. Containers can repeat a pid. */
  boolean isProcessOf(Capture capture) {
    boolean named =
        capture.name().naming() == CaptureName.Naming.PREFIX
            ? Objects.equals(name().localRank(), capture.name().localRank())
                && (name().localRank() != null || name().equals(capture.name()))
            : name().equals(capture.name());
    return named && process() != 0 && process() == capture.process() && isFreeDuring(capture);
  }

  /** Whether the name alone makes it this worker, as after a restart or in an idle capture. */
  boolean isNamedBy(Capture capture) {
    return name().equals(capture.name())
        && (name().naming() == CaptureName.Naming.NUMBER || capture.beginNs() == null)
        && isFreeDuring(capture);
  }

  private boolean isFreeDuring(Capture capture) {
    return captures.stream().noneMatch(capture::overlaps);
  }

  void add(Capture capture) {
    captures.add(capture);
  }

  /** Whether both ran the same steps at the same time, with about as much GPU work. */
  boolean runsLike(StageWorker other) {
    Program own = program();
    Program others = other.program();
    return own.steps() + own.workRows() > 0
        && own.rangesHash() == others.rangesHash()
        && Math.abs(own.workRows() - others.workRows()) <= WORK_TOLERANCE * own.workRows()
        && !captures.stream().allMatch(other::isFreeDuring);
  }

  private Program program() {
    if (program == null) {
      long steps = 0;
      long rangesHash = 0;
      long workRows = 0;
      for (RankAssigner.Part part : parts()) {
        for (StepMark step : part.worker().steps()) {
          steps++;
          rangesHash = 31 * rangesHash + Objects.hashCode(step.getRange());
        }
        for (WorkColumns columns :
            Objects.<Iterable<WorkColumns>>requireNonNullElse(part.worker().work(), List.of())) {
          workRows += columns.getRows();
        }
      }
      program = new Program(steps, rangesHash, workRows);
    }
    return program;
  }

  /** Earliest first. */
  List<RankAssigner.Part> parts() {
    return captures.stream()
        .map(Capture::part)
        .sorted(Comparator.comparingLong(part -> part.worker().first()))
        .toList();
  }

  @Nullable Long beginNs() {
    return known(Capture::beginNs).min(Long::compare).orElse(null);
  }

  RankStage describe(int rank, String stage) {
    Stream<Long> hostNs =
        known(
            capture -> {
              HostTotals host = capture.part().file().contents().host();
              return host == null ? null : host.hostNs();
            });
    return new RankStage(
        rank,
        stage,
        name().localRank(),
        beginNs(),
        known(Capture::endNs).max(Long::compare).orElse(null),
        hostNs.reduce(Long::sum).orElse(null));
  }

  private Stream<Long> known(Function<Capture, @Nullable Long> figure) {
    return captures.stream().flatMap(capture -> Stream.ofNullable(figure.apply(capture)));
  }
}
