package dev.stepline.producers.files;

import static java.util.Objects.requireNonNullElse;

import dev.stepline.producers.input.Limits;
import dev.stepline.producers.input.Worker;
import dev.stepline.schemas.BadInputException;
import dev.stepline.schemas.Batches;
import dev.stepline.schemas.Text;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Comparator;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.function.Consumer;
import java.util.stream.Collectors;

/**
 * Sorts the traces of a vLLM-Omni pipeline into workers, and the workers into stages. Where names
 * do not settle a stage (a shared profile_prefix, replicas, two diffusion stages), workers are
 * peers only if they ran alike: a stage split in two loses a comparison, two stages joined make
 * false ones.
 */
final class StageAssigner {
  /** Its workers are in the order of their ranks. */
  record Stage(String name, List<StageWorker> workers) {}

  private StageAssigner() {}

  /** Numbered stages first, then the others as they began. */
  static List<Stage> assign(List<ReadFile> files, Consumer<String> notices) {
    List<StageWorker> workers = workersOf(capturesOf(files));
    if (workers.size() > Batches.MOST_RANKS) {
      throw BadInputException.of(
          files.get(files.size() - 1).path(),
          Limits.exceeded("with it the files hold", Batches.MOST_RANKS, "ranks"));
    }
    Map<String, List<StageWorker>> byName =
        workers.stream()
            .sorted(
                Comparator.comparingLong(StageAssigner::numberOf)
                    .thenComparingLong(StageAssigner::beginOf))
            .collect(
                Collectors.groupingBy(
                    worker -> worker.name().stage(), LinkedHashMap::new, Collectors.toList()));
    List<Stage> stages = new ArrayList<>();
    byName.forEach((name, named) -> stages.addAll(stagesOf(name, named, notices)));
    return stages;
  }

  private static List<StageWorker.Capture> capturesOf(List<ReadFile> files) {
    List<StageWorker.Capture> captures = new ArrayList<>();
    Map<List<?>, ReadFile> byIdentity = new HashMap<>();
    for (ReadFile file : files) {
      for (Worker worker : file.contents().workers()) {
        if (!worker.fromTrace()) {
          throw new BadInputException(
              file.path()
                  + ": a step table cannot be read with vLLM-Omni's traces, since it names no stage");
        }
        CaptureName name =
            requireNonNullElse(CaptureName.of(file.path()), CaptureName.unnamed(worker.rank()));
        var capture = new StageWorker.Capture(new RankAssigner.Part(file, worker), name);
        ReadFile twin =
            byIdentity.putIfAbsent(
                Arrays.asList(name, capture.process(), capture.beginNs(), capture.endNs()), file);
        if (twin != null && capture.beginNs() != null) {
          throw new BadInputException(file.path() + ": it is the same trace as " + twin.path());
        }
        captures.add(capture);
      }
    }
    return captures;
  }

  /** A worker is named by its best-named capture, so those come first. */
  private static List<StageWorker> workersOf(List<StageWorker.Capture> captures) {
    captures.sort(
        Comparator.comparing((StageWorker.Capture capture) -> capture.name().naming())
            .thenComparingLong(capture -> requireNonNullElse(capture.beginNs(), Long.MAX_VALUE)));
    List<StageWorker> workers = new ArrayList<>();
    for (StageWorker.Capture capture : captures) {
      workers.stream()
          .filter(worker -> worker.isProcessOf(capture))
          .findFirst()
          .or(() -> workers.stream().filter(worker -> worker.isNamedBy(capture)).findFirst())
          .ifPresentOrElse(
              worker -> worker.add(capture), () -> workers.add(new StageWorker(capture)));
    }
    return workers;
  }

  private static List<Stage> stagesOf(
      String name, List<StageWorker> workers, Consumer<String> notices) {
    boolean settled =
        workers.stream().noneMatch(worker -> worker.name().naming() == CaptureName.Naming.PREFIX)
            && workers.stream().map(worker -> worker.name().rank()).distinct().count()
                == workers.size();
    List<List<StageWorker>> groups = settled ? List.of(workers) : peersAmong(workers);
    if (!settled && workers.size() > 1) {
      notices.accept(
          "The names of "
              + workers.size()
              + " workers ('"
              + name
              + "') do not tell their stages apart. They are read as "
              + Text.count(groups.size(), "stage")
              + ", by which of them ran the same steps together.");
    }
    List<Stage> stages = new ArrayList<>();
    for (List<StageWorker> peers : groups) {
      stages.add(
          new Stage(
              groups.size() == 1 ? name : name + "#" + (stages.size() + 1),
              peers.stream()
                  .sorted(Comparator.comparingInt(worker -> worker.name().rank()))
                  .toList()));
    }
    return stages;
  }

  /** A stage starts its workers together, so those of one replica have neighbouring pids. */
  private static List<List<StageWorker>> peersAmong(List<StageWorker> workers) {
    List<List<StageWorker>> groups = new ArrayList<>();
    for (StageWorker worker :
        workers.stream().sorted(Comparator.comparingLong(StageWorker::process)).toList()) {
      groups.stream()
          .filter(
              peers -> peers.stream().noneMatch(peer -> peer.name().rank() == worker.name().rank()))
          .filter(peers -> peers.get(0).runsLike(worker))
          .findFirst()
          .ifPresentOrElse(
              peers -> peers.add(worker), () -> groups.add(new ArrayList<>(List.of(worker))));
    }
    groups.sort(Comparator.comparingLong(peers -> beginOf(peers.get(0))));
    return groups;
  }

  private static long numberOf(StageWorker worker) {
    return worker.name().naming() == CaptureName.Naming.NUMBER
        ? Long.parseLong(worker.name().stage())
        : Long.MAX_VALUE;
  }

  private static long beginOf(StageWorker worker) {
    return requireNonNullElse(worker.beginNs(), Long.MAX_VALUE);
  }
}
