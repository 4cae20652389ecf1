package dev.stepline.workflow;

import static java.util.Objects.requireNonNull;
import static java.util.Objects.requireNonNullElse;

import dev.stepline.connectors.Cleanup;
import dev.stepline.producers.agent.Agent;
import dev.stepline.producers.agent.AgentMessages;
import dev.stepline.producers.agent.AgentOptions;
import dev.stepline.producers.agent.GpuAccess;
import dev.stepline.producers.capture.CaptureOutcome;
import dev.stepline.producers.capture.CapturePolicy;
import dev.stepline.producers.events.EventOutlet;
import dev.stepline.producers.kafka.KafkaOutlet;
import dev.stepline.producers.recording.EventFile;
import dev.stepline.producers.simulator.LiveScenario;
import dev.stepline.producers.simulator.LiveSimulator;
import dev.stepline.schemas.BadInputException;
import dev.stepline.schemas.KafkaAccess;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/** Stepline's Java API on a GPU host: the agent, captures on demand, and the simulator. */
public final class Host {
  public static final long DEFAULT_SPOOL_BYTES = 1L << 30;
  private static final long LEAST_SPOOL_BYTES = 16 * 1024;

  private final Consumer<String> messages;

  /** Where an agent's events go: to Kafka through a spool of this size, or to a file. */
  public record Destination(@Nullable KafkaAccess kafka, long spoolBytes, @Nullable Path file) {
    public Destination {
      if ((kafka == null) == (file == null)) {
        throw new BadInputException(
            "give either --bootstrap HOST:PORT, the Kafka that serve reads, or --out FILE");
      } else if (file != null && file.toString().matches("\\w\\w+:/.*")) {
        throw new BadInputException(file + ": an agent's --out is a local file");
      } else if (spoolBytes < LEAST_SPOOL_BYTES) {
        throw new BadInputException(
            "the spool needs at least " + LEAST_SPOOL_BYTES / 1024 + " KiB");
      }
    }
  }

  public Host(Consumer<String> messages) {
    this.messages = messages;
  }

  /** Runs the agent until the process ends or the thread is interrupted. */
  public void agent(AgentOptions options, Destination destination) {
    try (Cleanup cleanup = new Cleanup()) {
      start(options, GpuAccess.DRIVER, destination, cleanup).await();
    }
  }

  /**
   * Runs a simulated engine in real time.
   *
   * @param socket null for the usual one, or a temporary one if the agent runs here
   * @param destination null to feed an agent that is running; else one runs here, with this policy
   * @param runIds told each run's id as it begins
   */
  public void simulate(
      LiveScenario scenario,
      @Nullable Path socket,
      CapturePolicy captures,
      Duration segment,
      @Nullable Destination destination,
      Consumer<String> runIds) {
    try (Cleanup cleanup = new Cleanup()) {
      KafkaAccess kafka = destination == null ? null : destination.kafka();
      if (kafka != null) {
        // Unlike a real host's, this agent's spool does not outlast it.
        Cluster.open(kafka, cleanup);
      }
      Path state = cleanup.temporaryFolder("stepline-");
      Path usual =
          destination == null ? Path.of(AgentOptions.DEFAULT_SOCKET) : state.resolve("agent.sock");
      AgentOptions options =
          AgentOptions.of(requireNonNullElse(socket, usual), state, captures, segment);
      LiveSimulator simulator = new LiveSimulator(scenario, options.socket(), runIds);
      if (destination != null) {
        start(options, new GpuAccess(simulator::gpus, Map::of), destination, cleanup);
      }
      cleanup.onClose(simulator);
      simulator.run();
    }
  }

  /** Has the agent at this socket capture a run, or all its runs, and waits for the outcome. */
  public List<CaptureOutcome> capture(
      Path socket, @Nullable String run, int steps, Duration limit) {
    CapturePolicy.requireSteps(steps);
    AgentMessages.Reply reply =
        AgentMessages.ask(socket, new AgentMessages.Request(steps, run), limit);
    if (reply.captures().isEmpty()) {
      List<String> known =
          reply.workers().stream().map(AgentMessages.WorkerState::run).distinct().toList();
      throw new BadInputException(
          socket
              + ": "
              + (known.isEmpty()
                  ? "no worker is connected to the agent; run stepline doctor"
                  : "the agent has no run " + run + "; it has " + String.join(", ", known)));
    }
    return reply.captures();
  }

  /**
   * The same for any host, through the control topic. It waits for the captured steps to be
   * published.
   */
  public List<CaptureOutcome> capture(
      KafkaAccess kafka, @Nullable String run, int steps, Duration limit) {
    CapturePolicy.requireSteps(steps);
    try (Cleanup cleanup = new Cleanup()) {
      return new RemoteCapture(Cluster.connect(kafka, cleanup), run, steps).request(limit);
    }
  }

  private Agent start(
      AgentOptions options, GpuAccess gpus, Destination destination, Cleanup cleanup) {
    KafkaAccess kafka = destination.kafka();
    EventOutlet outlet =
        cleanup.open(
            () ->
                kafka == null
                    ? new EventFile(requireNonNull(destination.file()))
                    : new KafkaOutlet(
                        kafka, options.stateFolder(), destination.spoolBytes(), messages));
    Agent agent = cleanup.open(() -> new Agent(options, gpus, outlet, messages));
    if (outlet instanceof KafkaOutlet toKafka) {
      cleanup.open(() -> toKafka.listen(agent::accept));
    }
    return agent;
  }
}
