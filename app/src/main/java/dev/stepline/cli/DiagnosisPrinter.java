package dev.stepline.cli;

import static java.util.Objects.requireNonNullElse;

import dev.stepline.schemas.Text;
import dev.stepline.schemas.avro.GpuFigures;
import dev.stepline.schemas.avro.JoinFigures;
import dev.stepline.schemas.avro.RooflineFigures;
import dev.stepline.schemas.avro.ServerFigures;
import dev.stepline.schemas.avro.ServerPhase;
import dev.stepline.schemas.avro.SlowRequest;
import dev.stepline.schemas.avro.TimeParts;
import java.io.PrintStream;
import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import java.util.function.ToLongFunction;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** Prints the server's side of a load test: its GPUs, its phases and the slowest requests. */
final class DiagnosisPrinter {
  private final ServerFigures server;
  private final PrintStream out;

  DiagnosisPrinter(ServerFigures server, PrintStream out) {
    this.server = server;
    this.out = out;
  }

  void print() {
    if (!server.getGpus().isEmpty()) {
      use();
      heat();
      links();
    }
    if (server.getDeep()) {
      energy();
      cache();
      roofline();
    }
    Stream.ofNullable(server.getJoin()).forEach(this::join);
  }

  private void use() {
    TextTable table =
        new TextTable(
            ">GPU",
            "Name",
            ">Samples",
            ">Util % mean",
            ">least",
            ">p95",
            ">Memory GiB mean",
            ">most",
            ">total",
            ">Power W mean",
            ">most",
            ">limit");
    for (GpuFigures gpu : server.getGpus()) {
      table.add(
          gpu.getIndex(),
          gpu.getName(),
          gpu.getSamples(),
          fixed(gpu.getMeanUtilizationPct(), 1, 1),
          gpu.getLeastUtilizationPct(),
          gpu.getP95UtilizationPct(),
          fixed(gpu.getMeanMemoryBytes(), 1 << 30, 1),
          fixed(gpu.getMostMemoryBytes(), 1 << 30, 1),
          fixed(gpu.getTotalMemoryBytes(), 1 << 30, 1),
          fixed(gpu.getMeanWatts(), 1, 0),
          fixed(gpu.getMostWatts(), 1, 0),
          fixed(gpu.getLimitWatts(), 1, 0));
    }
    table.print(out);
  }

  private void heat() {
    TextTable table =
        new TextTable(
            ">GPU",
            ">Mean C",
            ">Hottest",
            ">Slows at",
            ">Headroom",
            ">Throttled",
            ">Power-capped",
            ">SM MHz mean",
            ">least",
            ">most");
    for (GpuFigures gpu : server.getGpus()) {
      Long most = gpu.getMostCelsius();
      Long limit = gpu.getSlowdownCelsius();
      table.add(
          gpu.getIndex(),
          fixed(gpu.getMeanCelsius(), 1, 1),
          most,
          limit,
          most == null || limit == null ? null : Long.valueOf(limit - most),
          share(gpu.getThrottledShare()),
          share(gpu.getPowerCappedShare()),
          fixed(gpu.getMeanSmClockMhz(), 1, 0),
          gpu.getLeastSmClockMhz(),
          gpu.getMostSmClockMhz());
    }
    table.print(out);
  }

  private void links() {
    TextTable table =
        new TextTable(
            ">GPU",
            ">PCIe GB/s most sent",
            ">received",
            ">NVLinks up",
            ">NVLink GB/s most sent",
            ">received");
    for (GpuFigures gpu : server.getGpus()) {
      table.add(
          gpu.getIndex(),
          fixed(gpu.getMostPcieTxBytesPerSecond(), 1e9, 2),
          fixed(gpu.getMostPcieRxBytesPerSecond(), 1e9, 2),
          gpu.getNvlinksUp(),
          fixed(gpu.getMostNvlinkTxBytesPerSecond(), 1e9, 2),
          fixed(gpu.getMostNvlinkRxBytesPerSecond(), 1e9, 2));
    }
    if (server.getGpus().stream()
        .anyMatch(gpu -> gpu.getMostPcieTxBytesPerSecond() != null || gpu.getNvlinksUp() != null)) {
      table.print(out);
    }
  }

  private void energy() {
    TextTable table =
        new TextTable(
            "Phase", ">Util %", ">Joules", ">Mean W", ">Tokens/J", ">Electricity $/M tokens");
    List<ServerPhase> phases =
        server.getPhases().stream().filter(phase -> phase.getEnergyJoules() != null).toList();
    phases.forEach(
        phase ->
            table.add(
                phase.getName(),
                fixed(phase.getMeanUtilizationPct(), 1, 1),
                fixed(phase.getEnergyJoules(), 1, 0),
                fixed(phase.getMeanWatts(), 1, 0),
                fixed(phase.getTokensPerJoule(), 1, 3),
                fixed(phase.getElectricityUsdPerMillionTokens(), 1, 4)));
    if (!phases.isEmpty()) {
      table.print(out);
    }
  }

  private void cache() {
    TextTable table =
        new TextTable(
            "Phase",
            ">KV cache mean",
            ">most",
            ">Growth a second",
            ">Preemptions",
            ">Most waiting",
            ">Scrapes");
    for (ServerPhase phase : server.getPhases()) {
      Stream.ofNullable(phase.getKvCache())
          .forEach(
              cache ->
                  table.add(
                      phase.getName(),
                      share(cache.getMeanShare()),
                      share(cache.getMostShare()),
                      share(cache.getGrowthSharePerSecond()),
                      cache.getPreemptions(),
                      cache.getMostWaitingRequests(),
                      cache.getScrapes()));
    }
    if (server.getPhases().stream().anyMatch(phase -> phase.getKvCache() != null)) {
      table.print(out);
    }
  }

  private void roofline() {
    String basis = server.getRooflineBasis();
    if (basis == null
        || server.getPhases().stream()
            .allMatch(phase -> phase.getDecode() == null && phase.getPrefill() == null)) {
      return;
    }
    TextTable table =
        new TextTable(
            "Phase",
            "Typical",
            ">Tokens",
            ">ms",
            ">TFLOP/s a GPU",
            ">of peak",
            ">GB/s a GPU",
            ">of peak",
            "Counts");
    for (ServerPhase phase : server.getPhases()) {
      addStep(table, phase, "decode step", phase.getDecode());
      addStep(table, phase, "prompt", phase.getPrefill());
    }
    table.print(out);
    out.println(Text.shorten("The roofline is of " + basis + ".", 500));
  }

  private static void addStep(
      TextTable table, ServerPhase phase, String kind, @Nullable RooflineFigures step) {
    if (step != null) {
      table.add(
          phase.getName(),
          kind,
          fixed(step.getTokens(), 1, 1),
          fixed(step.getTimeNs(), 1e6, 2),
          fixed(step.getFlopsPerSecond(), 1e12, 2),
          share(step.getComputeShare()),
          fixed(step.getBytesPerSecond(), 1e9, 0),
          share(step.getBandwidthShare()),
          step.getAccuracy().replace('_', ' '));
    }
  }

  private void join(JoinFigures join) {
    out.println();
    out.println(
        Text.shorten(
            "Joined to "
                + join.getRun()
                + ": "
                + Text.number(join.getJoinedRequests())
                + " of "
                + Text.count(join.getRequests(), "request")
                + " with all their steps"
                + (join.getOtherRequests() == 0
                    ? ""
                    : ", among " + Text.number(join.getOtherRequests()) + " of other clients"),
            500));
    TextTable table =
        new TextTable(
            "Slowest requests (ms)",
            ">Latency",
            ">In client",
            ">Waiting",
            ">Behind prefill",
            ">Preempted",
            ">Slow steps",
            ">Own prefill",
            ">Own decode",
            ">Outside",
            "Steps",
            "Reason");
    for (SlowRequest request : join.getSlowest()) {
      TimeParts parts = request.getParts();
      List<@Nullable Object> cells = new ArrayList<>(List.of(request.getRequestId()));
      cells.add(fixed(request.getLatencyNs(), 1e6, 1));
      Stream.<ToLongFunction<TimeParts>>of(
              TimeParts::getInClientNs,
              TimeParts::getWaitingNs,
              TimeParts::getBehindPrefillNs,
              TimeParts::getPreemptedNs,
              TimeParts::getSlowStepsNs,
              TimeParts::getOwnPrefillNs,
              TimeParts::getOwnDecodeNs,
              TimeParts::getUnexplainedNs)
          .forEach(
              part -> cells.add(parts == null ? null : fixed(part.applyAsLong(parts), 1e6, 1)));
      cells.add(parts == null ? null : request.getFirstStep() + ".." + request.getLastStep());
      cells.add(requireNonNullElse(request.getReason(), "steps missing"));
      table.add(cells.toArray());
    }
    table.print(out);
  }

  static @Nullable String fixed(@Nullable Number value, double unit, int digits) {
    return value == null
        ? null
        : String.format(Locale.ROOT, "%,." + digits + "f", value.doubleValue() / unit);
  }

  private static @Nullable String share(@Nullable Double share) {
    return share == null ? null : Text.percent(share);
  }
}
