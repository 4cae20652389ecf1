package dev.stepline.cli;

import static java.util.Objects.requireNonNullElse;

import dev.stepline.schemas.BadInputException;
import dev.stepline.schemas.avro.LoadPhase;
import dev.stepline.workflow.LoadPlan;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Option;

@Command(
    name = "bench",
    description = "Put load on an OpenAI-compatible server, and report what its users would see.")
final class BenchCommand extends Subcommand {

  @Mixin private ServerFlags server = new ServerFlags();

  @Option(
      names = {"--requests", "--num-requests"},
      paramLabel = "N",
      description = "How many to measure. Default: 100.")
  private int requests = 100;

  @Option(
      names = "--concurrency",
      paramLabel = "N",
      split = ",",
      description =
          "Requests in flight; several values make a phase each. Default: 1, or no limit with --rate.")
  private List<Integer> concurrencies = new ArrayList<>();

  @Option(
      names = "--rate",
      paramLabel = "N",
      split = ",",
      description =
          "Requests a second, which do not wait for replies; several values make a phase each.")
  private List<Double> rates = new ArrayList<>();

  @Option(
      names = "--arrivals",
      paramLabel = "KIND",
      description = "With --rate: random or even. Default: random.")
  private @Nullable String arrivals;

  @Option(
      names = {"--warm-up", "--warmup"},
      paramLabel = "N",
      description = "Requests to send first and leave out. Default: 3.")
  private int warmUp = LoadPlan.USUAL_WARM_UP_REQUESTS;

  @Option(names = "--max-tokens", paramLabel = "N", description = "Of each reply. Default: 256.")
  private int maxTokens = 256;

  @Option(
      names = "--prompt-set",
      paramLabel = "NAME",
      description = "default, conversation, rag, short or code.")
  private @Nullable String promptSet;

  @Option(
      names = "--prompt-tokens",
      paramLabel = "N",
      description = "Fill each prompt to this size, as the server counts it.")
  private @Nullable Integer promptTokens;

  @Option(
      names = {"--prompt-file", "--prompts"},
      paramLabel = "FILE",
      description = "Your own prompts: lines of text, or JSON with prompt or messages.")
  private @Nullable Path promptFile;

  @Option(
      names = "--turns",
      paramLabel = "N",
      description = "Requests in each conversation. Default: 1.")
  private int turns = 1;

  @Mixin private LoadFlags flags = new LoadFlags();

  @Override
  void run(Main main) {
    if (arrivals != null && (rates.isEmpty() || !arrivals.matches("(?i)random|even"))) {
      throw new BadInputException("--arrivals is random or even, and goes with --rate");
    } else if (promptSet != null && promptFile != null) {
      throw new BadInputException("give --prompt-set or --prompt-file, not both");
    } else if (!rates.isEmpty() && concurrencies.size() > 1) {
      throw new BadInputException("with --rate, --concurrency is one limit");
    }
    flags.runAndPrint(main, server, LoadPlan.of(phases().toArray(LoadPhase[]::new)), false);
  }

  private List<LoadPhase> phases() {
    List<LoadPhase> phases = new ArrayList<>();
    if (rates.isEmpty()) {
      for (int concurrency : concurrencies.isEmpty() ? List.of(1) : concurrencies) {
        phases.add(LoadPlan.at(phase().setConcurrency(concurrency).build(), concurrency));
      }
    }
    Integer limit = concurrencies.isEmpty() ? null : concurrencies.get(0);
    for (double rate : rates) {
      phases.add(LoadPlan.at(phase().setConcurrency(limit).setRatePerSecond(rate).build(), rate));
    }
    phases.get(0).setWarmUpRequests(warmUp);
    return phases;
  }

  private LoadPhase.Builder phase() {
    return LoadPhase.newBuilder()
        .setName("load")
        .setRequests(requests)
        .setEvenArrivals("even".equalsIgnoreCase(arrivals))
        .setMaxTokens(maxTokens)
        .setPrompts(requireNonNullElse(promptSet, "default").toLowerCase(Locale.ROOT))
        .setPromptFile(promptFile == null ? null : promptFile.toString())
        .setPromptTokens(promptTokens)
        .setTurns(turns);
  }
}
