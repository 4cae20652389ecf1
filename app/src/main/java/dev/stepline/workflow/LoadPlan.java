package dev.stepline.workflow;

import dev.stepline.analysis.load.LoadFigures;
import dev.stepline.analysis.load.Sla;
import dev.stepline.producers.load.LoadClient;
import dev.stepline.producers.load.MadePrompts;
import dev.stepline.schemas.AvroTrust;
import dev.stepline.schemas.BadInputException;
import dev.stepline.schemas.Text;
import dev.stepline.schemas.avro.LoadPhase;
import dev.stepline.schemas.avro.SlaCriterion;
import dev.stepline.schemas.avro.SlaMeasure;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * The loads to put on a server, in order, and what it must achieve.
 *
 * @param scenario its name; null for a load that has none
 * @param searchUpTo in a search, the highest load to try; null for no search
 */
public record LoadPlan(
    @Nullable String scenario,
    List<LoadPhase> phases,
    List<SlaCriterion> sla,
    @Nullable Double searchUpTo) {

  public static final int USUAL_WARM_UP_REQUESTS = 3;

  static final int MOST_REQUESTS = 200_000;

  private static final int MOST_PHASES = 50;
  private static final int MOST_CRITERIA = 200;
  private static final int MOST_NAME_CHARS = 100;
  private static final int MOST_TURNS = 100;
  private static final double LEAST_RATE = 0.001;
  private static final int MOST_RATE = 100_000;

  /** Times are those of successes, so without it a server could pass by failing. */
  private static final String USUAL_FAILURES = "failures=1%";

  static {
    // Avro's builders copy enums by reflection.
    AvroTrust.ensure();
  }

  public LoadPlan {
    phases = List.copyOf(phases);
    sla = List.copyOf(sla);
    requireWithin("the number of phases", phases.size(), 1, MOST_PHASES);
    requireWithin("the number of the SLA's criteria", sla.size(), 0, MOST_CRITERIA);
    requireWithin(
        "the length of a scenario's name",
        scenario == null ? null : scenario.length(),
        1,
        MOST_NAME_CHARS);
    phases.forEach(LoadPlan::check);
    requireWithin(
        "the requests of all phases",
        phases.stream().mapToLong(LoadPhase::getRequests).sum(),
        1,
        MOST_REQUESTS);
    if (phases.stream().map(LoadPhase::getName).distinct().count() < phases.size()) {
      throw new BadInputException("two phases have the same name");
    } else if (searchUpTo != null) {
      checkSearch(phases, sla, searchUpTo);
    }
  }

  public static LoadPlan of(LoadPhase... phases) {
    return new LoadPlan(null, List.of(phases), List.of(), null);
  }

  /** {@code chatbot}, {@code rag}, {@code batch}, {@code code}, or the path of a YAML file. */
  public static LoadPlan ofScenario(String nameOrFile) {
    return ScenarioFile.read(nameOrFile);
  }

  /** The phase at another rate if it has one, else at another concurrency, and named for that. */
  public static LoadPhase at(LoadPhase phase, double level) {
    check(phase);
    LoadPhase.Builder moved = LoadPhase.newBuilder(phase);
    return phase.getRatePerSecond() == null
        ? moved.setName("concurrency " + Sla.plain(level)).setConcurrency((int) level).build()
        : moved.setName("rate " + Sla.plain(level)).setRatePerSecond(level).build();
  }

  /** Each takes the place of those on the same measure and percentile, in whatever phase. */
  public LoadPlan withSla(List<SlaCriterion> criteria) {
    Stream<SlaCriterion> kept =
        sla.stream().filter(old -> criteria.stream().noneMatch(other -> limitTheSame(old, other)));
    return new LoadPlan(
        scenario, phases, Stream.concat(criteria.stream(), kept).toList(), searchUpTo);
  }

  /** One of its phases, with the criteria that apply to it, and the warm-up that opens the plan. */
  public LoadPlan only(String name) {
    List<LoadPhase> named = phases.stream().filter(phase -> phase.getName().equals(name)).toList();
    if (named.isEmpty()) {
      throw new BadInputException(
          "there is no phase '"
              + Text.shorten(name, 60)
              + "'; the phases are "
              + phases.stream().map(LoadPhase::getName).collect(Collectors.joining(", ")));
    }
    int warmUp = Math.max(named.get(0).getWarmUpRequests(), phases.get(0).getWarmUpRequests());
    return new LoadPlan(
        scenario,
        List.of(LoadPhase.newBuilder(named.get(0)).setWarmUpRequests(warmUp).build()),
        sla.stream()
            .filter(criterion -> criterion.getPhase() == null || name.equals(criterion.getPhase()))
            .map(criterion -> SlaCriterion.newBuilder(criterion).setPhase(null).build())
            .toList(),
        searchUpTo);
  }

  /** A search from the first phase's load: along its rate if it has one, else its concurrency. */
  public LoadPlan searchingUpTo(double most) {
    LoadPlan first = only(phases.get(0).getName());
    return new LoadPlan(scenario, first.phases, first.sla, most);
  }

  /** The SLA, with a limit of 1% on failures in each phase for which it sets none. */
  List<SlaCriterion> enforcedSla() {
    List<String> limited =
        sla.stream()
            .filter(criterion -> criterion.getMeasure() == SlaMeasure.FAILURES)
            .map(SlaCriterion::getPhase)
            .toList();
    List<SlaCriterion> all = new ArrayList<>(sla);
    if (!sla.isEmpty() && limited.isEmpty()) {
      all.add(SlaText.parse(USUAL_FAILURES));
    } else if (!sla.isEmpty() && !limited.contains(null)) {
      phases.stream()
          .map(LoadPhase::getName)
          .filter(name -> !limited.contains(name))
          .forEach(
              name ->
                  all.add(
                      SlaCriterion.newBuilder(SlaText.parse(USUAL_FAILURES))
                          .setPhase(name)
                          .build()));
    }
    return all;
  }

  private static boolean limitTheSame(SlaCriterion one, SlaCriterion other) {
    return one.getMeasure() == other.getMeasure() && one.getPercentile() == other.getPercentile();
  }

  static void check(LoadPhase phase) {
    requireWithin("the length of a phase's name", phase.getName().length(), 1, MOST_NAME_CHARS);
    requireWithin("requests", phase.getRequests(), 1, MOST_REQUESTS);
    requireWithin("concurrency", phase.getConcurrency(), 1, LoadClient.MOST_IN_FLIGHT);
    requireWithin("the rate", phase.getRatePerSecond(), LEAST_RATE, MOST_RATE);
    requireWithin("warm-up requests", phase.getWarmUpRequests(), 0, LoadClient.MOST_IN_FLIGHT);
    requireWithin("max tokens", phase.getMaxTokens(), 1, LoadClient.MOST_TOKENS);
    requireWithin("prompt tokens", phase.getPromptTokens(), 1, LoadClient.MOST_TOKENS);
    requireWithin("turns", phase.getTurns(), 1, MOST_TURNS);
    if (phase.getConcurrency() == null && phase.getRatePerSecond() == null) {
      throw new BadInputException("a phase needs a concurrency or a rate");
    } else if (!MadePrompts.SETS.contains(phase.getPrompts())) {
      throw new BadInputException(
          "the prompt set '"
              + Text.shorten(phase.getPrompts(), 60)
              + "' is not one of "
              + String.join(", ", MadePrompts.SETS));
    } else if (phase.getPromptFile() != null && phase.getPromptTokens() != null) {
      throw new BadInputException("a file's prompts are sent as they are, so they take no size");
    }
  }

  private static void checkSearch(List<LoadPhase> phases, List<SlaCriterion> sla, double most) {
    if (phases.size() > 1 || sla.stream().anyMatch(criterion -> criterion.getPhase() != null)) {
      throw new BadInputException("a search starts from one phase, and its SLA names none");
    } else if (sla.stream().noneMatch(Sla::isOfTime)) {
      throw new BadInputException("a search needs a limit on time, such as --sla ttft-p95=500ms");
    }
    LoadPhase first = phases.get(0);
    requireWithin(
        "the highest load of a search",
        most,
        LoadFigures.levelOf(first),
        first.getRatePerSecond() == null ? LoadClient.MOST_IN_FLIGHT : MOST_RATE);
  }

  private static void requireWithin(String what, @Nullable Number value, double least, int most) {
    if (value != null && !(value.doubleValue() >= least && value.doubleValue() <= most)) {
      throw new BadInputException(
          what + " must be from " + Sla.plain(least) + " to " + Text.number(most));
    }
  }
}
