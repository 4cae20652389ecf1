package dev.stepline.producers.simulator;

import static java.util.Objects.requireNonNull;
import static java.util.Objects.requireNonNullElse;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.node.ArrayNode;
import com.fasterxml.jackson.databind.node.JsonNodeFactory;
import com.fasterxml.jackson.databind.node.ObjectNode;
import dev.stepline.schemas.avro.EngineDetail;
import dev.stepline.schemas.avro.Shape;
import dev.stepline.schemas.avro.StepMark;
import java.util.EnumMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.NavigableSet;
import java.util.Set;
import java.util.SplittableRandom;
import java.util.TreeSet;
import java.util.function.Supplier;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import java.util.stream.LongStream;
import org.jspecify.annotations.Nullable;

/** The model of a vLLM engine that every simulator shares: traffic, graphs, noise and faults. */
final class Engine {
  static final long BETWEEN_STEPS_NS = 80_000;

  private static final long LARGEST_GRAPH_TOKENS = 512;
  private static final int SURGE_REQUESTS = 60;
  private static final long SURGE_EVERY_NS = 40_000_000;
  private static final int LONG_PROMPT_TOKENS = 6000;
  private static final double LONE_STALL_CHANCE = 0.002;
  private static final double WANDER_KEPT = 0.998;

  /**
   * How lifelike it is.
   *
   * @param rough traffic changes, periods wander by 1%, each step varies by 2%, and lone steps take
   *     ten times as long; otherwise traffic is steady and lone steps stall for 30 ms
   */
  record Plan(int ranks, int layers, List<Fault> faults, boolean rough) {}

  /**
   * One step.
   *
   * @param healthy the same step with no fault; made only when asked for
   */
  record Step(
      Scheduler.Batch batch, boolean busyBefore, ForwardPass pass, Supplier<ForwardPass> healthy) {
    /**
     * One rank's record of it, as the plugin would send it. It is captured if its capture has an
     * end.
     */
    StepMark mark(
        long number, long beginNs, long endNs, boolean profiled, @Nullable Long captureEndNs) {
      EngineDetail engine =
          new EngineDetail(
              beginNs,
              endNs,
              busyBefore,
              false,
              profiled && captureEndNs == null,
              null,
              batch.waiting(),
              batch.preemptions(),
              List.of(),
              List.of(),
              false);
      return new StepMark(
          number,
          null,
          batch.shape(),
          beginNs,
          endNs,
          null,
          profiled,
          captureEndNs != null,
          false,
          captureEndNs,
          engine);
    }
  }

  private final Plan plan;
  private final long startNs;
  private final SplittableRandom random;
  private final Traffic traffic;
  private final Scheduler scheduler = new Scheduler();
  private final NavigableSet<Long> graphSizes = new TreeSet<>();
  private final Set<Long> seenSizes = new HashSet<>();

  /** Time that faults which strike now and then have earned, and not yet spent. */
  private final Map<Fault.Kind, Double> creditNs = new EnumMap<>(Fault.Kind.class);

  private long previousBeginNs;
  private long surgedNs;
  private long pausedUntilNs;
  private double wander;
  private boolean hasResidue;

  /** Traffic has run for a while by the start, from which the faults' times count. */
  Engine(Plan plan, SplittableRandom random, long startNs) {
    this.plan = plan;
    this.startNs = startNs;
    this.random = random;
    long warmUpNs = startNs - 1000 * (long) Conditions.TYPICAL_STEP_NS;
    this.traffic = new Traffic(random.split(), plan.rough(), warmUpNs);
    chooseGraphSizes();
    for (; warmUpNs < startNs; warmUpNs += (long) Conditions.TYPICAL_STEP_NS) {
      schedule(warmUpNs, Conditions.HEALTHY);
    }
  }

  /** vLLM's own sizes, unless a fault needs them to end early or to have a gap. */
  private void chooseGraphSizes() {
    graphSizes.addAll(List.of(1L, 2L, 4L));
    LongStream.iterate(
            8, size -> size <= LARGEST_GRAPH_TOKENS, size -> size + (size < 256 ? 8 : 16))
        .forEach(graphSizes::add);
    for (Fault fault : plan.faults()) {
      if (fault.kind() == Fault.Kind.PADDING || fault.kind() == Fault.Kind.BIG_BATCH) {
        graphSizes.tailSet((long) Scheduler.MOST_REQUESTS, false).clear();
      }
      if (fault.kind() == Fault.Kind.PADDING) {
        graphSizes.add(
            SURGE_REQUESTS
                + Math.round(
                    1.5
                        * fault.strength()
                        * Conditions.TYPICAL_STEP_NS
                        / ForwardPass.nsPerToken(plan.layers())));
      }
    }
  }

  /** What a worker says of its engine. */
  Map<String, @Nullable String> details() {
    return Map.of(
        "cudagraph_mode",
        "FULL_DECODE_ONLY",
        "cudagraph_sizes",
        graphSizes.stream().map(String::valueOf).collect(Collectors.joining(",")));
  }

  /**
   * What a worker says of its model. The window is longer than any context, so it saves no time.
   */
  JsonNode modelConfig() {
    ObjectNode config =
        JsonNodeFactory.instance
            .objectNode()
            .put("model_type", "simulated")
            .put("num_hidden_layers", plan.layers());
    ArrayNode types = config.putArray("layer_types");
    IntStream.range(0, plan.layers())
        .forEach(
            layer -> types.add(ForwardPass.slides(layer) ? "sliding_attention" : "full_attention"));
    return config;
  }

  Conditions conditionsAt(long nowNs) {
    return Conditions.of(plan.faults(), nowNs - startNs);
  }

  Scheduler scheduler() {
    return scheduler;
  }

  /** When the next step can begin: at once, unless the engine has nothing to do. */
  long readyNs(long nowNs) {
    return Math.max(nowNs, scheduler.unfinished() == 0 ? traffic.nextArrivalNs() : pausedUntilNs);
  }

  void restart() {
    hasResidue = false;
  }

  Step step(long beginNs, boolean profiled) {
    Conditions conditions = conditionsAt(beginNs);
    boolean busyBefore = scheduler.unfinished() > 0;
    double busyNs =
        busyBefore
            ? Math.min(3 * Conditions.TYPICAL_STEP_NS, (double) (beginNs - previousBeginNs))
            : 0;
    conditions
        .strengths()
        .forEach((kind, strength) -> creditNs.merge(kind, strength * busyNs, Double::sum));
    previousBeginNs = beginNs;
    pausedUntilNs = beginNs + (long) spend(Fault.Kind.STALLS, 130e6);
    hasResidue |= profiled && conditions.has(Fault.Kind.RESIDUE);
    Scheduler.Batch batch = schedule(beginNs, conditions);
    Shape shape = batch.shape();
    long tokens =
        requireNonNull(shape.getPrefillTokens()) + requireNonNull(shape.getDecodeTokens());
    long kvTokens = requireNonNull(shape.getKvTokens());
    boolean decoding = shape.getPrefillTokens() == 0;
    Long graphTokens =
        decoding && !conditions.has(Fault.Kind.EAGER) ? graphSizes.ceiling(tokens) : null;
    // Such batches stay slow for as long as they last, which is longer than the surge.
    double eagerNs =
        decoding && graphTokens == null
            ? conditions.extraNs(Fault.Kind.EAGER) + bigBatchNs(tokens)
            : 0;
    double loneStallNs =
        random.nextDouble() >= LONE_STALL_CHANCE
            ? 0
            : plan.rough() ? 9 * Conditions.TYPICAL_STEP_NS : 30e6;
    double scale = noise();
    var load =
        new ForwardPass.Load(
            requireNonNullElse(graphTokens, tokens),
            kvTokens,
            graphTokens != null,
            loneStallNs
                + compileNs(tokens)
                + (hasResidue && !profiled ? conditions.extraNs(Fault.Kind.RESIDUE) : 0),
            eagerNs,
            scale);
    var healthyLoad = new ForwardPass.Load(tokens, kvTokens, decoding, loneStallNs, 0, scale);
    return new Step(
        batch,
        busyBefore,
        new ForwardPass(plan.ranks(), plan.layers(), load, conditions, random),
        () ->
            new ForwardPass(
                1, plan.layers(), healthyLoad, Conditions.HEALTHY, new SplittableRandom(beginNs)));
  }

  private double bigBatchNs(long tokens) {
    return tokens <= graphSizes.last()
        ? 0
        : 1.5
            * Conditions.TYPICAL_STEP_NS
            * plan.faults().stream()
                .filter(fault -> fault.kind() == Fault.Kind.BIG_BATCH)
                .mapToDouble(Fault::strength)
                .sum();
  }

  private double noise() {
    if (!plan.rough()) {
      return 1;
    }
    wander =
        WANDER_KEPT * wander
            + 0.01 * Math.sqrt(1 - WANDER_KEPT * WANDER_KEPT) * random.nextGaussian();
    return 1 + wander + 0.02 * random.nextGaussian();
  }

  private double compileNs(long tokens) {
    return seenSizes.add(tokens) ? spend(Fault.Kind.RECOMPILE, 500e6) : 0;
  }

  /** That much if the fault has earned it, else 0. */
  private double spend(Fault.Kind kind, double costNs) {
    if (creditNs.getOrDefault(kind, 0.0) < costNs) {
      return 0;
    }
    creditNs.put(kind, 0.0);
    return costNs;
  }

  private Scheduler.Batch schedule(long nowNs, Conditions conditions) {
    while (traffic.nextArrivalNs() <= nowNs) {
      scheduler.add(traffic.take(), false);
    }
    if (spend(Fault.Kind.LONG_PREFILL, LONG_PROMPT_TOKENS * ForwardPass.nsPerToken(plan.layers()))
        > 0) {
      scheduler.add(new Traffic.Arrival(LONG_PROMPT_TOKENS + random.nextInt(-500, 500), 2), true);
    }
    if (spend(Fault.Kind.KV_PRESSURE, 100e6) > 0
        && scheduler.unfinished() < Scheduler.MOST_REQUESTS) {
      scheduler.add(
          new Traffic.Arrival(random.nextInt(2000, 4000), random.nextInt(1500, 3000)), false);
    }
    boolean surge = conditions.has(Fault.Kind.PADDING) || conditions.has(Fault.Kind.BIG_BATCH);
    if (surge
        && scheduler.unfinished() < SURGE_REQUESTS
        && nowNs - surgedNs
            >= SURGE_EVERY_NS * (1 + (scheduler.unfinished() < Scheduler.MOST_REQUESTS ? 4 : 0))) {
      scheduler.add(
          new Traffic.Arrival(random.nextInt(200, 600), random.nextInt(1000, 2000)), false);
      surgedNs = nowNs;
    }
    return scheduler.schedule(
        nowNs,
        Scheduler.TOKEN_BUDGET * (conditions.has(Fault.Kind.RECOMPILE) ? 2 : 1),
        surge ? SURGE_REQUESTS : Scheduler.MOST_REQUESTS);
  }
}
