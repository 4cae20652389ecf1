package dev.stepline.faults;

import dev.stepline.connectors.Cleanup;
import dev.stepline.connectors.folder.RunFolder;
import dev.stepline.schemas.Text;
import dev.stepline.schemas.Threads;
import dev.stepline.schemas.avro.FindingState;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.Set;
import java.util.concurrent.Callable;
import java.util.concurrent.ScheduledExecutorService;
import java.util.function.Consumer;
import org.apache.commons.io.FileUtils;
import org.apache.kafka.common.TopicPartition;

/**
 * Puts a working deployment through episodes of faults, and then audits all its output. The seed
 * fixes the input, the faults and the delays before them; the processes' own timing is the
 * machine's.
 */
final class FaultRound {
  private static final Duration GIVE_UP_AFTER = Duration.ofSeconds(12);
  private static final int ENGINES = 3;
  private static final int WARM_UP_SECONDS = 10;

  /** Often enough that the simulated runs are never given up on. */
  private static final Duration IDLE_PACE = Duration.ofSeconds(4);

  private static final int EPISODES_WORTH_AN_ARCHIVE = 5;
  private static final int BUSY_PACE_MS = 80;
  private static final int LEAST_TROUBLED_REQUESTS = 24;

  private final Random random;
  private final Cleanup cleanup;
  private final Deployment deployment;
  private final Node analysis;
  private final Node sink;
  private final Node second;
  private final GpuHosts hosts;
  private final Oracle oracle;
  private final Sender sender;
  private final SimulatedFleet fleet;
  private final Poison poison;
  private final Subscriber subscriber;
  private final Scoreboard score = new Scoreboard();
  private final Set<Oracle.Segment> stored = new HashSet<>();

  /** Of the current episode: what is down, what ends its faults, and what shows that it is over. */
  private final Set<Node> down = new LinkedHashSet<>();

  private final List<Action> endings = new ArrayList<>();
  private final List<Callable<Boolean>> recovered = new ArrayList<>();

  private interface Action {
    void run() throws Exception;
  }

  FaultRound(Path folder, long seed, Cleanup cleanup) throws Exception {
    this.random = new Random(seed);
    this.cleanup = cleanup;
    deployment = new Deployment(folder, seed, cleanup);
    analysis = deployment.service("analysis", "analysis", GIVE_UP_AFTER);
    sink = deployment.service("sink", "sink", GIVE_UP_AFTER);
    second = deployment.service("second", "all", GIVE_UP_AFTER);
    hosts = new GpuHosts(deployment);
    for (Node node : List.of(analysis, sink, hosts.agents().get(0), hosts.agents().get(1))) {
      node.start();
    }
    deployment.awaitReady();
    oracle = new Oracle(folder.resolve("oracle"));
    cleanup.onClose(oracle);
    sender = cleanup.open(() -> new Sender(deployment.bootstrap()));
    subscriber = cleanup.open(() -> new Subscriber(deployment.bootstrap()));
    fleet = new SimulatedFleet(ENGINES, seed, oracle, sender::send);
    poison = new Poison(sender, seed);
  }

  Scoreboard run(List<Set<Mishap>> episodes, Consumer<String> progress) throws Exception {
    ScheduledExecutorService idle = Threads.scheduler("fleet");
    cleanup.onClose(idle::shutdownNow);
    Threads.repeat(idle, IDLE_PACE, () -> fleet.run(1), failure -> score.fail(List.of(failure)));
    hosts.startWorkers(cleanup);
    fleet.run(WARM_UP_SECONDS);
    awaitStored();
    if (episodes.size() >= EPISODES_WORTH_AN_ARCHIVE) {
      deployment.classes().archive(cleanup);
    }
    for (int i = 0; i < episodes.size(); i++) {
      long recoveryNs = play(episodes.get(i));
      score.add(episodes.get(i), recoveryNs);
      progress.accept(
          (i + 1)
              + " of "
              + episodes.size()
              + ": "
              + episodes.get(i)
              + ", "
              + Text.duration(recoveryNs));
    }
    audit();
    return score;
  }

  /** Gives the time from the end of the faults until all that was due by then is stored. */
  private long play(Set<Mishap> episode) throws Exception {
    down.clear();
    endings.clear();
    recovered.clear();
    for (Mishap mishap : episode) {
      begin(mishap);
    }
    for (Node node : down) {
      node.start();
    }
    long sinceNs = System.nanoTime();
    // So that every run has a segment due which only a working deployment can store.
    fleet.run((int) Deployment.SEGMENT.toSeconds());
    for (Action ending : endings) {
      ending.run();
      sinceNs = System.nanoTime();
    }
    awaitStored();
    for (Callable<Boolean> sign : recovered) {
      deployment.await("recovery from " + episode, sign);
    }
    return System.nanoTime() - sinceNs;
  }

  private void begin(Mishap mishap) throws Exception {
    switch (mishap) {
      case SECOND_JOINS -> joinSecond();
      case HOST_SILENT -> silenceHost();
      case POISON -> poison.send(fleet.someRun());
      case S3_500 -> troubleS3(mishap, FaultyS3.Trouble.SOME_500);
      case S3_503 -> troubleS3(mishap, FaultyS3.Trouble.ALL_503);
      case S3_SLOW -> troubleS3(mishap, FaultyS3.Trouble.SLOW);
      case KILL_SINK -> killSink();
      case KILL_ANALYSIS -> killAnalysis(mishap, analysis);
      case KILL_AGENT -> killAgent();
      case STATE_DELETED -> deleteState();
      case SECOND_LEAVES, SECOND_DIES -> endSecond(mishap);
      case KILL_BROKER -> killBroker();
      case KILL_STARTING -> killStarting();
    }
  }

  /** Sends input quickly for a random time, so that what comes next finds the service at work. */
  private void work() throws InterruptedException {
    for (int seconds = 2 + random.nextInt(6); seconds > 0; seconds--) {
      fleet.run(1);
      Thread.sleep(random.nextInt(2 * BUSY_PACE_MS));
    }
  }

  private void killAnalysis(Mishap mishap, Node victim) throws Exception {
    work();
    Map<TopicPartition, Long> sent = deployment.inputEnds();
    victim.kill();
    score.count(mishap, "with input uncommitted", deployment.hasAnalysed(sent) ? 0 : 1);
    score.count(mishap, "with a transaction open", deployment.hasOpenTransaction() ? 1 : 0);
    if (!victim.equals(second)) {
      down.add(victim);
    }
  }

  private void killSink() throws Exception {
    long fatalPut = deployment.s3().puts() + 1 + random.nextInt(2 * RunFolder.FILES.size());
    int delayMs = random.nextInt(30);
    fleet.run((int) Deployment.SEGMENT.toSeconds());
    long deadlineNs = System.nanoTime() + GIVE_UP_AFTER.toNanos();
    while (deployment.s3().puts() < fatalPut && System.nanoTime() < deadlineNs) {
      Thread.sleep(2);
    }
    Thread.sleep(delayMs);
    sink.kill();
    down.add(sink);
    List<Oracle.Segment> unstored = unstored(oracle.segments());
    score.count(Mishap.KILL_SINK, "with segments due", unstored.isEmpty() ? 0 : 1);
    score.count(
        Mishap.KILL_SINK,
        "with a folder half written",
        unstored.stream()
                .anyMatch(segment -> segment.in(deployment.stored()).exists(RunFolder.TIMELINE))
            ? 1
            : 0);
  }

  private void killAgent() throws Exception {
    Node agent = hosts.agents().get(random.nextInt(2));
    Thread.sleep(random.nextInt(1000));
    recovered.add(hosts.kill(agent)::getAsBoolean);
    down.add(agent);
  }

  private void killStarting() {
    int delayMs = 500 + random.nextInt(3000);
    endings.add(
        () -> {
          Node victim = down.iterator().next();
          Thread.sleep(delayMs);
          victim.kill();
          victim.start();
        });
  }

  private void killBroker() throws Exception {
    work();
    deployment.broker().kill();
    down.add(deployment.broker());
  }

  private void deleteState() throws Exception {
    killAnalysis(Mishap.STATE_DELETED, analysis);
    sink.kill();
    down.add(sink);
    for (Node node : List.of(analysis, sink)) {
      FileUtils.deleteDirectory(deployment.dataOf(node.name()).toFile());
    }
  }

  private void troubleS3(Mishap mishap, FaultyS3.Trouble trouble) {
    long before = deployment.s3().troubled();
    deployment.s3().set(trouble);
    endings.add(
        () -> {
          deployment.await(
              "requests to S3",
              () -> deployment.s3().troubled() >= before + LEAST_TROUBLED_REQUESTS);
          deployment.s3().set(FaultyS3.Trouble.NONE);
          score.count(mishap, "requests", deployment.s3().troubled() - before);
        });
  }

  private void joinSecond() throws Exception {
    FileUtils.deleteDirectory(deployment.dataOf(second.name()).toFile());
    second.start();
    recovered.add(() -> deployment.isSharedBy(2));
  }

  private void endSecond(Mishap how) throws Exception {
    if (how == Mishap.SECOND_DIES) {
      killAnalysis(how, second);
    } else {
      work();
      second.stop();
    }
    recovered.add(() -> deployment.isSharedBy(1));
  }

  /** Freezes an agent until the service has said that it is silent. */
  private void silenceHost() throws Exception {
    Node agent = hosts.agents().get(1);
    long before = silenceFindings(FindingState.OPEN);
    agent.signal("STOP");
    endings.add(
        () -> {
          deployment.await(
              "the finding silent-host", () -> silenceFindings(FindingState.OPEN) > before);
          agent.signal("CONT");
        });
    recovered.add(() -> silenceFindings(FindingState.CLOSED) == silenceFindings(FindingState.OPEN));
  }

  private long silenceFindings(FindingState state) {
    return subscriber.catchUp().findings().stream()
        .filter(finding -> finding.getRunId().equals(hosts.runOnBothHosts()))
        .filter(finding -> finding.getRule().equals("silent-host") && finding.getState() == state)
        .count();
  }

  private List<Oracle.Segment> unstored(List<Oracle.Segment> due) {
    due.stream()
        .filter(
            segment ->
                !stored.contains(segment)
                    && segment.in(deployment.stored()).exists(RunFolder.MANIFEST))
        .forEach(stored::add);
    return due.stream().filter(segment -> !stored.contains(segment)).toList();
  }

  private void awaitStored() throws Exception {
    for (Oracle.Segment segment : oracle.segments()) {
      deployment.await(
          segment.run() + "/" + segment.name(), () -> unstored(List.of(segment)).isEmpty());
    }
  }

  private void audit() throws Exception {
    hosts.endWorkers();
    fleet.end();
    sender.flush();
    awaitStored();
    score.fail(oracle.differences(deployment.stored()));
    score.fail(hosts.audit());
    Map<TopicPartition, Long> sent = deployment.inputEnds();
    deployment.await("the last input", () -> deployment.hasAnalysed(sent));
    score.fail(oracle.results().differences(subscriber.catchUp()));
    score.fail(poison.audit(deployment, subscriber.rejects()));
    score.fail(deployment.litter());
    if (oracle.results().findings().isEmpty()) {
      score.fail(List.of("the simulated runs had no findings to compare"));
    }
    score.count(Mishap.KILL_AGENT, "with steps not yet spooled", hosts.killsThatCostSteps());
    score.note("Compared byte for byte: " + oracle.extent() + ".");
    score.note("Through the agents: " + hosts.extent() + ".");
    score.note("Sent " + poison.extent() + ".");
  }
}
