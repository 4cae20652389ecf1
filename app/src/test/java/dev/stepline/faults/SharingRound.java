package dev.stepline.faults;

import dev.stepline.connectors.Cleanup;
import dev.stepline.connectors.folder.RunFolder;
import dev.stepline.workflow.ServeOptions;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import java.util.Set;

/** Has some instances share many runs at once, and holds their output to the oracle. */
final class SharingRound {
  /** Shorter than any simulated engine's life, so that the number of runs is as asked. */
  private static final int SECONDS = 40;

  private SharingRound() {}

  static Scoreboard run(Path folder, int instances, int runs, long seed) throws Exception {
    try (Cleanup cleanup = new Cleanup();
        Oracle oracle = new Oracle(folder.resolve("oracle"))) {
      Deployment deployment = new Deployment(folder, seed, cleanup);
      List<Node> services = new ArrayList<>();
      while (services.size() < instances) {
        Node service =
            deployment.service(
                "instance-" + (services.size() + 1), "all", ServeOptions.DEFAULT_GIVE_UP_AFTER);
        service.start();
        services.add(service);
      }
      deployment.await("the instances to share the work", () -> deployment.isSharedBy(instances));
      Sender sender = cleanup.open(() -> new Sender(deployment.bootstrap()));
      SimulatedFleet fleet = new SimulatedFleet(runs, seed, oracle, sender::send);
      fleet.run(SECONDS);
      fleet.end();
      sender.flush();
      for (Oracle.Segment segment : oracle.segments()) {
        deployment.await(
            segment.run() + "/" + segment.name(),
            () -> segment.in(deployment.stored()).exists(RunFolder.MANIFEST));
      }
      Scoreboard score = new Scoreboard();
      score.note("| Instance | Runs analysed | Runs stored | Segments stored |");
      score.note("|---|---:|---:|---:|");
      for (Node service : services) {
        Set<Integer> partitions = deployment.partitionsAnalysedBy(service);
        List<String> written =
            service.said().stream()
                .filter(line -> line.contains(" Wrote "))
                .map(line -> line.replaceFirst(".*/(.*)/segment-.*", "$1"))
                .toList();
        score.note(
            String.format(
                Locale.ROOT,
                "| %s | %d | %d | %d |",
                service.name(),
                oracle.runs().stream()
                    .filter(run -> partitions.contains(sender.partitionOf(run)))
                    .count(),
                Set.copyOf(written).size(),
                written.size()));
      }
      score.note("");
      score.note("Compared byte for byte with one undisturbed analysis: " + oracle.extent() + ".");
      score.fail(oracle.differences(deployment.stored()));
      score.fail(
          oracle
              .results()
              .differences(cleanup.open(() -> new Subscriber(deployment.bootstrap())).catchUp()));
      return score;
    }
  }
}
