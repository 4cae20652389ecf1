package dev.stepline.analysis.diagnosis;

import static java.util.Objects.requireNonNull;
import static java.util.Objects.requireNonNullElse;

import dev.stepline.analysis.efficiency.EnergyCurve;
import dev.stepline.analysis.efficiency.Hardware;
import dev.stepline.analysis.efficiency.Model;
import dev.stepline.analysis.efficiency.Serving;
import dev.stepline.analysis.intake.SampleInbox;
import dev.stepline.analysis.load.Distribution;
import dev.stepline.analysis.load.LoadFigures;
import dev.stepline.analysis.load.PhaseFigures;
import dev.stepline.schemas.avro.GpuFigures;
import dev.stepline.schemas.avro.GpuSample;
import dev.stepline.schemas.avro.RooflineFigures;
import dev.stepline.schemas.avro.ServerFigures;
import dev.stepline.schemas.avro.ServerPhase;
import dev.stepline.schemas.avro.StepTimeline;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.LongSummaryStatistics;
import java.util.Map;
import java.util.function.BiConsumer;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * Works out the server's side of a load test from whatever was gathered. Give it the scrapes and
 * the join first, then the GPUs, then the model.
 */
public final class ServerSide {
  static final String NO_JOIN = "it needs the server's own run: give --run";
  private static final String NOT_DEEP = "it needs --deep";
  private static final long MARGIN_NS = 5_000_000_000L;
  private static final double JOULES_PER_KWH = 3.6e6;

  private final LoadFigures client;
  private final ServerFigures.Builder figures = unwatched();
  private final List<ServerPhase> phases;
  private @Nullable Join join;
  private int engines = 1;

  public ServerSide(LoadFigures client) {
    this.client = client;
    phases =
        client.phases().stream()
            .map(phase -> ServerPhase.newBuilder().setName(phase.name()).build())
            .toList();
    figures.setPhases(phases);
  }

  static ServerFigures.Builder unwatched() {
    return ServerFigures.newBuilder()
        .setWhyNoGpus(NOT_DEEP)
        .setWhyNoRoofline(NOT_DEEP)
        .setWhyNoMetrics("it needs --diagnose")
        .setWhyNoJoin(NO_JOIN)
        .setNotes(new ArrayList<>());
  }

  /** For saying why a part is missing, and for notes. */
  public ServerFigures.Builder figures() {
    return figures;
  }

  public void addScrapes(Scrapes scrapes) {
    figures.setWhyNoMetrics(null);
    engines = Math.max(engines, scrapes.engines());
    eachPhase(
        (phase, server) -> {
          server.setKvCache(scrapes.cacheBetween(phase.startNs(), phase.endNs()));
          server.setEngineTimes(scrapes.timesBetween(phase.startNs(), phase.endNs()));
        });
  }

  public void addJoin(Join found) {
    join = found;
    engines = Math.max(engines, found.engines());
    figures.setJoin(found.figures()).setWhyNoJoin(null).getNotes().addAll(found.notes());
  }

  /**
   * Takes the server's GPUs.
   *
   * @param facts of each, by its UUID as the samples spell it
   * @param series for each, its samples in time order from before the test to after it
   */
  public void addGpus(
      Map<String, Map<String, Long>> facts, List<Iterable<GpuSample>> series, double usdPerKwh) {
    Map<String, GpuTally> tallies = new HashMap<>();
    Map<String, EnergyCurve.Builder> curves = new HashMap<>();
    List<LongSummaryStatistics> utilization =
        phases.stream().map(unused -> new LongSummaryStatistics()).toList();
    series.forEach(
        samples ->
            samples.forEach(
                raw -> {
                  GpuSample sample = SampleInbox.screened(raw);
                  String uuid = requireNonNull(sample.getUuid());
                  curves.computeIfAbsent(uuid, unused -> new EnergyCurve.Builder()).add(sample);
                  int phase = phaseAt(requireNonNull(sample.getTimeNs()));
                  if (phase >= 0) {
                    tallies.computeIfAbsent(uuid, unused -> new GpuTally()).add(sample);
                    Stream.ofNullable(sample.getGpuUtilizationPct())
                        .forEach(utilization.get(phase)::accept);
                  }
                }));
    if (!tallies.keySet().containsAll(facts.keySet())) {
      figures.setWhyNoGpus("the test was over before each GPU had been sampled");
      return;
    }
    figures
        .setWhyNoGpus(null)
        .setElectricityUsdPerKwh(usdPerKwh)
        .setGpus(
            facts.entrySet().stream()
                .map(gpu -> requireNonNull(tallies.get(gpu.getKey())).figures(gpu.getValue()))
                .toList());
    if (facts.size() > 1) {
      Links links = Links.between(List.copyOf(facts.values()));
      figures.setInterconnect(links.kind()).setInterconnectDetail(links.detail());
    }
    for (int i = 0; i < phases.size(); i++) {
      boolean enough =
          utilization.get(i).getCount() >= (long) GpuTally.FEWEST_SAMPLES * facts.size();
      phases
          .get(i)
          .setMeanUtilizationPct(enough ? Double.valueOf(utilization.get(i).getAverage()) : null);
    }
    addEnergy(curves.values().stream().map(EnergyCurve.Builder::build).toList(), usdPerKwh);
  }

  /** Whether a sample at this time can bear on the test. */
  public boolean isNear(long timeNs) {
    return timeNs >= client.all().startNs() - MARGIN_NS
        && timeNs <= client.all().endNs() + MARGIN_NS;
  }

  private int phaseAt(long timeNs) {
    return IntStream.range(0, phases.size())
        .filter(
            i ->
                timeNs >= client.phases().get(i).startNs()
                    && timeNs <= client.phases().get(i).endNs())
        .findFirst()
        .orElse(-1);
  }

  private void addEnergy(List<EnergyCurve> curves, double usdPerKwh) {
    eachPhase(
        (phase, server) -> {
          double joules =
              curves.stream()
                  .mapToDouble(curve -> curve.joulesBetween(phase.startNs(), phase.endNs()))
                  .sum();
          if (joules > 0) {
            server.setEnergyJoules(joules);
            server.setMeanWatts(joules * 1e9 / phase.wallNs());
            if (phase.outputTokens() > 0) {
              server.setTokensPerJoule(phase.outputTokens() / joules);
              server.setElectricityUsdPerMillionTokens(
                  1e6 * joules / phase.outputTokens() / JOULES_PER_KWH * usdPerKwh);
            }
          }
        });
    if (phases.stream().allMatch(phase -> phase.getEnergyJoules() == null)) {
      figures.setWhyNoEnergy(
          "the readings of power and energy do not cover a whole phase on every GPU");
    } else {
      figures
          .getNotes()
          .add(
              "Energy is all that the GPUs drew, for any client, and leaves out the rest of the host.");
    }
  }

  public void addModel(Model model, Hardware hardware) {
    List<GpuFigures> gpus = figures.build().getGpus();
    if (gpus.isEmpty() && hardware.gpu() == null && hardware.peakGbps() == null) {
      figures.setWhyNoRoofline(
          "the server's GPUs are not known; give --gpu, and --tensor-parallel for several");
      return;
    }
    List<@Nullable String> names = gpus.stream().map(GpuFigures::getName).distinct().toList();
    Serving serving =
        new Serving(
            model,
            hardware,
            names.size() == 1 ? names.get(0) : null,
            Math.max(1, gpus.size() / engines));
    eachPhase(
        (phase, server) -> {
          server.setDecode(decodeOf(serving, phase));
          server.setPrefill(prefillOf(serving, phase));
        });
    boolean unplaced =
        phases.stream()
            .map(ServerPhase::getDecode)
            .anyMatch(step -> step != null && step.getBandwidthShare() == null);
    figures.setRooflineBasis(serving.basis()).getNotes().addAll(serving.caveats());
    figures.setWhyNoRoofline(
        serving.whyNoPeaks() != null
            ? serving.whyNoPeaks()
            : unplaced
                ? "a step would exceed the GPU's peak; check the config, --gpu, --tensor-parallel and --weight-bits, and whether the server decodes speculatively"
                : null);
  }

  /** The engine's own median step if the test is joined, and else what the client saw implies. */
  private @Nullable RooflineFigures decodeOf(Serving serving, PhaseFigures phase) {
    StepTimeline step =
        join == null ? null : join.typicalDecodeBetween(phase.startNs(), phase.endNs());
    Distribution perToken = phase.timePerToken();
    if (step != null) {
      return serving.of(step);
    } else if (perToken == null || perToken.percentileNs(50) <= 0) {
      return null;
    }
    double decoding =
        Math.max(
            1,
            requireNonNullElse(phase.outputTokensPerSecond(), 0.0)
                * perToken.meanNs()
                / 1e9
                / engines);
    double contextTokens = (phase.promptTokens() + phase.outputTokens() / 2.0) / phase.succeeded();
    return serving.decode(
        decoding, Math.round(decoding * contextTokens), perToken.percentileNs(50));
  }

  /** Null where the time is mostly a queue's, or prompts may have come from the prefix cache. */
  private @Nullable RooflineFigures prefillOf(Serving serving, PhaseFigures phase) {
    Double tokensPerSecond = phase.split().prefillTokensPerSecond();
    boolean mayHit =
        client.test().getRepeatedPrompts() || requireNonNull(phase.load()).getTurns() > 1;
    long computed = phase.promptTokens() - requireNonNullElse(phase.cachedTokens(), 0L);
    if (tokensPerSecond == null
        || computed < phase.succeeded()
        || BatchingCheck.seemsToQueue(phase)
        || (mayHit && phase.cachedTokens() == null)) {
      return null;
    }
    return serving.prefill(
        (double) computed / phase.succeeded(),
        Math.round(1e9 * phase.promptTokens() / tokensPerSecond / phase.succeeded()));
  }

  private void eachPhase(BiConsumer<PhaseFigures, ServerPhase> action) {
    for (int i = 0; i < phases.size(); i++) {
      if (client.phases().get(i).wallNs() > 0) {
        action.accept(client.phases().get(i), phases.get(i));
      }
    }
  }
}
