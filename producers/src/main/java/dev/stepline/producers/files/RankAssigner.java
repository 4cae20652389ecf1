package dev.stepline.producers.files;

import dev.stepline.producers.input.Limits;
import dev.stepline.producers.input.Worker;
import dev.stepline.producers.spool.Sequence;
import dev.stepline.schemas.BadInputException;
import dev.stepline.schemas.Batches;
import dev.stepline.schemas.avro.WorkColumns;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.HashMap;
import java.util.HexFormat;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.SortedMap;
import java.util.TreeMap;
import java.util.function.Consumer;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.jspecify.annotations.Nullable;

/**
 * Decides which rank each worker is. Traces of one rank at different times are successive captures.
 * Workers that claim one rank at the same time (data-parallel replicas), or claim none, take the
 * lowest free ranks.
 */
final class RankAssigner {
  private static final Pattern RANK_IN_NAME =
      Pattern.compile("(?i)(?:rank[-_]?|-TP-)(\\d{1,9})(?!\\d)");

  record Part(ReadFile file, Worker worker) {}

  private record Series(@Nullable Integer claim, long process, List<Part> parts) {}

  private final SortedMap<Integer, List<Part>> partsByRank = new TreeMap<>();
  private final Consumer<String> notices;

  private RankAssigner(Consumer<String> notices) {
    this.notices = notices;
  }

  /** Each rank's parts, earliest first. */
  static SortedMap<Integer, List<Part>> assign(List<ReadFile> files, Consumer<String> notices) {
    List<Part> parts =
        files.stream()
            .flatMap(
                file -> file.contents().workers().stream().map(worker -> new Part(file, worker)))
            .toList();
    RankAssigner assigner = new RankAssigner(notices);
    requireDistinct(parts);
    List<Series> unplaced = new ArrayList<>();
    for (Series series : byProcess(parts)) {
      Integer claim = series.claim();
      if (claim == null || !assigner.place(claim, series.parts())) {
        unplaced.add(series);
      }
    }
    unplaced.forEach(assigner::placeAtFreeRank);
    assigner.partsByRank.forEach(
        (rank, ofRank) -> {
          if (ofRank.size() > 1 && ofRank.get(0).worker().fromTrace()) {
            notices.accept(
                "Rank "
                    + rank
                    + " has several traces. They are read as successive captures of one run, and its steps are numbered straight through.");
          }
        });
    if (assigner.partsByRank.size() > Batches.MOST_RANKS) {
      throw BadInputException.of(
          files.get(files.size() - 1).path(),
          Limits.exceeded("with it the files hold", Batches.MOST_RANKS, "ranks"));
    }
    assigner
        .partsByRank
        .values()
        .forEach(ofRank -> ofRank.sort(Comparator.comparingLong(part -> part.worker().first())));
    return assigner.partsByRank;
  }

  private static @Nullable Integer claimOf(Part part, boolean amongOthers) {
    Matcher named = RANK_IN_NAME.matcher(part.file().name());
    if (part.worker().rank() != null) {
      return part.worker().rank();
    } else if (amongOthers && part.file().contents().workers().size() == 1 && named.find()) {
      return Integer.valueOf(named.group(1));
    }
    return part.worker().fromTrace() ? null : Integer.valueOf(0);
  }

  /** Traces of one pid that do not overlap are one worker's. Containers can repeat a pid. */
  private static List<Series> byProcess(List<Part> parts) {
    List<Series> all = new ArrayList<>();
    for (Part part : parts) {
      Integer claim = claimOf(part, parts.size() > 1);
      long process = part.worker().process();
      all.stream()
          .filter(
              series ->
                  process != 0
                      && series.process() == process
                      && Objects.equals(series.claim(), claim))
          .filter(
              series ->
                  series.parts().stream()
                      .noneMatch(other -> other.worker().overlaps(part.worker())))
          .findFirst()
          .ifPresentOrElse(
              series -> series.parts().add(part),
              () -> all.add(new Series(claim, process, new ArrayList<>(List.of(part)))));
    }
    return all;
  }

  private boolean place(int rank, List<Part> parts) {
    List<Part> ofRank = partsByRank.computeIfAbsent(rank, unused -> new ArrayList<>());
    for (Part part : parts) {
      for (Part other : ofRank) {
        boolean traces = other.worker().fromTrace() && part.worker().fromTrace();
        boolean tables = !other.worker().fromTrace() && !part.worker().fromTrace();
        boolean overlap = other.worker().overlaps(part.worker());
        if (traces && overlap) {
          return false;
        } else if (!traces && (!tables || overlap)) {
          throw bothHoldSteps(part, other, rank);
        }
      }
    }
    return ofRank.addAll(parts);
  }

  private void placeAtFreeRank(Series series) {
    Part part = series.parts().get(0);
    int rank = 0;
    for (List<Part> taken = partsByRank.get(rank); taken != null; taken = partsByRank.get(++rank)) {
      if (!taken.get(0).worker().fromTrace()) {
        throw bothHoldSteps(part, taken.get(0), rank);
      }
    }
    if (series.claim() != null) {
      notices.accept(
          part.file().name()
              + " claims rank "
              + series.claim()
              + " at the same time as another trace, so it is rank "
              + rank
              + " here.");
    }
    partsByRank.put(rank, series.parts());
  }

  private static BadInputException bothHoldSteps(Part part, Part other, int rank) {
    return new BadInputException(
        part.file().path()
            + ": it and "
            + other.file().path()
            + " both hold the steps of rank "
            + rank
            + "; give each unprofiled repeat its own --baseline");
  }

  private static void requireDistinct(List<Part> parts) {
    Map<String, ReadFile> byContent = new HashMap<>();
    for (Part part : parts) {
      Sequence<WorkColumns> work = part.worker().work();
      if (work != null) {
        ReadFile twin =
            byContent.putIfAbsent(
                claimOf(part, true) + HexFormat.of().formatHex(work.digest()), part.file());
        if (twin != null && !twin.equals(part.file())) {
          throw new BadInputException(
              part.file().path() + ": it is the same trace as " + twin.path());
        }
      }
    }
  }
}
