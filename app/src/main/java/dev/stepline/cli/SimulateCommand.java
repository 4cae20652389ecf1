package dev.stepline.cli;

import dev.stepline.producers.simulator.Fault;
import dev.stepline.producers.simulator.LiveScenario;
import dev.stepline.schemas.KafkaAccess;
import dev.stepline.workflow.Host;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Option;

@Command(
    name = "simulate",
    description =
        "Run a simulated vLLM engine in real time, and print each run's id. With --bootstrap or --out a real agent runs here too; otherwise it feeds this host's.")
final class SimulateCommand extends ConfigurableCommand {
  private static final Duration CAPTURE_EVERY = Duration.ofSeconds(5);

  @Mixin private KafkaFlags kafka = new KafkaFlags();

  @Option(
      names = "--out",
      paramLabel = "FILE",
      description = "Have the agent write a file in place of Kafka.")
  private @Nullable Path file;

  @Option(
      names = "--socket",
      paramLabel = "PATH",
      description =
          "The agent's Unix socket. Default: this host's agent's, or a temporary one for an agent here.")
  private @Nullable Path socket;

  @Option(
      names = "--duration",
      paramLabel = "TIME",
      description = "0 runs until it is stopped. Default: 60s.")
  private Duration length = Duration.ofMinutes(1);

  @Option(names = "--ranks", paramLabel = "N", description = "Default: 2.")
  private int ranks = 2;

  @Option(names = "--seed", paramLabel = "N", description = "Default: 1.")
  private long seed = 1;

  @Option(
      names = "--fault",
      paramLabel = "KIND[@FROM[-UNTIL]][:STRENGTH]",
      converter = FaultConverter.class,
      split = ",",
      description =
          "Such as throttle@30s or straggler@1m-2m:20%%. The kinds: slow-host, straggler, stalls, eager, big-batch, padding, recompile, long-prefill, kv-pressure, slow-kernel, slow-window, slow-layer, swapped-kernel, slow-copies, throttle, power-cap, hang, residue, collector-busy, drop, crash.")
  private List<Fault> faults = new ArrayList<>();

  @Option(
      names = "--segment",
      paramLabel = "TIME",
      description = "How much of the run goes into one folder. Default: 10s.")
  private Duration segment = Duration.ofSeconds(10);

  @Mixin private CaptureFlags captures = new CaptureFlags();

  @Override
  boolean writesToKafkaOrFile() {
    return true;
  }

  @Override
  void run(Main main) {
    KafkaAccess access = kafka.access();
    Host.Destination destination =
        access == null && file == null
            ? null
            : new Host.Destination(access, Host.DEFAULT_SPOOL_BYTES, file);
    new Host(main::log)
        .simulate(
            new LiveScenario(seed, ranks, length, faults),
            socket,
            captures.policy(CAPTURE_EVERY),
            segment,
            destination,
            id -> {
              main.out().println(id);
              main.out().flush();
            });
  }
}
