package dev.stepline.faults;

import dev.stepline.connectors.Cleanup;
import dev.stepline.connectors.folder.RunFolder;
import dev.stepline.connectors.folder.RunSeries;
import dev.stepline.connectors.folder.StoredRuns;
import dev.stepline.connectors.result.RunResult;
import dev.stepline.connectors.storage.Storage;
import dev.stepline.schemas.Text;
import dev.stepline.schemas.UnixClock;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.TreeMap;
import java.util.function.BooleanSupplier;
import java.util.stream.Collectors;

/**
 * Two real agents and the workers of three runs: one on both hosts, one whose second rank's clock
 * is minutes ahead, and one whose only clock is minutes behind.
 */
final class GpuHosts {
  private static final long SKEW_NS = Duration.ofMinutes(4).toNanos();
  private static final long LAST_STEPS = 10;

  /** These workers are healthy, so any other cause would be a false one. */
  private static final Set<String> TRUE_CAUSES = Set.of("silent-host", "clock-skew");

  private record LastSent(String run, StepAccount.RankStep step) {}

  private final Deployment deployment;
  private final List<Node> agents;
  private final List<CountingWorker> workers = new ArrayList<>();
  private final List<List<LastSent>> kills = new ArrayList<>();
  private final Map<String, StepAccount> accounts = new TreeMap<>();
  private long stepsOfEach;

  GpuHosts(Deployment deployment) {
    this.deployment = deployment;
    this.agents = List.of(deployment.agent("agent-a"), deployment.agent("agent-b"));
  }

  List<Node> agents() {
    return agents;
  }

  void startWorkers(Cleanup cleanup) {
    Path first = socketOf(agents.get(0));
    Path second = socketOf(agents.get(1));
    long nowNs = UnixClock.nowNs();
    workers.addAll(
        List.of(
            new CountingWorker(first, "two hosts", 0, 2, nowNs, 0),
            new CountingWorker(second, "two hosts", 1, 2, nowNs, 0),
            new CountingWorker(first, "one clock ahead", 0, 2, nowNs, 0),
            new CountingWorker(second, "one clock ahead", 1, 2, nowNs, SKEW_NS),
            new CountingWorker(first, "all clocks behind", 0, 1, nowNs, -SKEW_NS)));
    workers.forEach(cleanup::onClose);
  }

  private Path socketOf(Node agent) {
    return deployment.socketOf(agent.name());
  }

  String runOnBothHosts() {
    return workers.get(0).runId();
  }

  /** Gives a test of whether its workers have reached the next agent. */
  BooleanSupplier kill(Node agent) throws InterruptedException {
    List<CountingWorker> own =
        workers.stream().filter(worker -> worker.uses(socketOf(agent))).toList();
    Map<CountingWorker, Long> connections =
        own.stream().collect(Collectors.toMap(worker -> worker, CountingWorker::connections));
    kills.add(
        own.stream()
            .map(
                worker ->
                    new LastSent(
                        worker.runId(),
                        new StepAccount.RankStep(worker.rank(), worker.sentSteps() - 1)))
            .toList());
    agent.kill();
    return () -> own.stream().allMatch(worker -> worker.connections() > connections.get(worker));
  }

  void endWorkers() {
    stepsOfEach = workers.get(0).stepsDue() + LAST_STEPS;
    workers.forEach(worker -> worker.endAfter(stepsOfEach));
  }

  /** Waits for the runs' last segments, and says what is wrong with them. */
  List<String> audit() throws Exception {
    List<String> faults = new ArrayList<>();
    Map<String, Long> ranksByRun =
        workers.stream()
            .collect(Collectors.groupingBy(CountingWorker::runId, Collectors.counting()));
    for (var run : ranksByRun.entrySet()) {
      Storage series = deployment.stored().child(run.getKey());
      deployment.await("the end of " + run.getKey(), () -> hasEnded(series));
      RunResult result = StoredRuns.read(series, null, Integer.MAX_VALUE);
      accounts.put(run.getKey(), StepAccount.of(result, run.getValue() * stepsOfEach));
      faults.addAll(accounts.get(run.getKey()).faults());
      result.findings().stream()
          .filter(
              finding -> finding.getCause() != null && !TRUE_CAUSES.contains(finding.getCause()))
          .forEach(
              finding ->
                  faults.add(result.run().getName() + ": false cause: " + finding.getSummary()));
    }
    return faults;
  }

  private static boolean hasEnded(Storage series) {
    return RunSeries.segmentsAt(series).stream()
        .reduce((earlier, later) -> later)
        .map(series::child)
        .filter(last -> last.exists(RunFolder.MANIFEST))
        .map(last -> RunFolder.readManifest(last).required("last_segment").asBoolean())
        .orElse(false);
  }

  /** After the audit: the kills that took with them a step which the agent had been handed. */
  long killsThatCostSteps() {
    return kills.stream()
        .filter(
            kill ->
                kill.stream()
                    .anyMatch(last -> !accounts.get(last.run()).stored().contains(last.step())))
        .count();
  }

  String extent() {
    return Text.count(accounts.values().stream().mapToLong(StepAccount::made).sum(), "step")
        + " made, "
        + Text.number(
            accounts.values().stream().mapToLong(account -> account.stored().size()).sum())
        + " stored and "
        + Text.number(accounts.values().stream().mapToLong(StepAccount::counted).sum())
        + " counted as missing";
  }
}
