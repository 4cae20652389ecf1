package dev.stepline.analysis.diagnosis;

import static dev.stepline.analysis.TestRun.MS;
import static dev.stepline.analysis.diagnosis.CheckAssertions.fires;
import static dev.stepline.analysis.diagnosis.CheckAssertions.quiet;
import static dev.stepline.analysis.diagnosis.CheckAssertions.unchecked;
import static dev.stepline.analysis.diagnosis.MadeUpLoad.healthy;
import static dev.stepline.schemas.avro.Severity.CRITICAL;
import static dev.stepline.schemas.avro.Severity.INFO;
import static dev.stepline.schemas.avro.Severity.WARNING;
import static org.assertj.core.api.Assertions.assertThat;

import dev.stepline.analysis.diagnosis.MadeUpLoad.Reply;
import dev.stepline.schemas.avro.JoinFigures;
import dev.stepline.schemas.avro.KvFigures;
import dev.stepline.schemas.avro.RooflineFigures;
import dev.stepline.schemas.avro.SlowRequest;
import dev.stepline.schemas.avro.TimeParts;
import java.util.List;
import org.junit.jupiter.api.Test;

/** The checks of a load test that rest on the server's side. */
class ServerChecksTest {
  private static MadeUpLoad utilized(double percent) {
    return healthy().onServer(phase -> phase.setMeanUtilizationPct(percent));
  }

  @Test
  void utilization() {
    fires(utilized(39), "gpu-utilization", CRITICAL, "39.0%");
    fires(utilized(69), "gpu-utilization", WARNING, "69.0%");
    fires(utilized(96), "gpu-utilization", INFO, "no share of the peak");
    fires(
        new MadeUpLoad()
            .phase(1, 5, number -> Reply.USUAL)
            .onServer(phase -> phase.setMeanUtilizationPct(5.0))
            .with(load -> load.test.getPhases().get(0).setRatePerSecond(1.0)),
        "gpu-utilization",
        INFO,
        "raise --rate");
    quiet(utilized(85), "gpu-utilization");
    unchecked(healthy(), "gpu-utilization", "--deep");
  }

  private static MadeUpLoad heated(long celsius, double throttled) {
    return healthy()
        .gpu(
            gpu ->
                gpu.setMostCelsius(celsius)
                    .setSlowdownCelsius(90L)
                    .setThrottledShare(throttled)
                    .setPowerCappedShare(1.0));
  }

  @Test
  void heat() {
    fires(heated(70, 0.31), "gpu-thermal", WARNING, "GPU 0", "31.0%");
    fires(heated(70, 0.11), "gpu-thermal", INFO, "11.0%");
    fires(heated(86, 0), "gpu-thermal", INFO, "86 C", "90 C");
    quiet(heated(84, 0.1), "gpu-thermal");
    unchecked(healthy().gpu(gpu -> gpu.setMostCelsius(99L)), "gpu-thermal", "slowdown temperature");
  }

  private static MadeUpLoad twoGpus(double secondPct) {
    return healthy()
        .gpu(gpu -> gpu.setMeanUtilizationPct(90.0))
        .gpu(gpu -> gpu.setMeanUtilizationPct(secondPct))
        .with(load -> load.server.setInterconnectDetail("NVLink"));
  }

  @Test
  void severalGpus() {
    assertThat(twoGpus(65).analyse().findings("multi-gpu").get(0).getSummary())
        .contains("GPU 0 runs kernels for 90.0%", "GPU 1 for 65.0%");
    fires(twoGpus(75), "multi-gpu", INFO, "2 GPUs are linked by NVLink");
    unchecked(heated(50, 0), "multi-gpu", "one GPU");
  }

  private static MadeUpLoad drawing(double watts) {
    return healthy()
        .gpu(gpu -> gpu.setLimitWatts(700.0))
        .onServer(
            phase -> {
              phase.setMeanWatts(watts);
              phase.setTokensPerJoule(340 / watts);
            });
  }

  @Test
  void energy() {
    fires(
        drawing(350),
        "energy",
        INFO,
        "0.971 output tokens per joule",
        "50.0% under their power limit");
    assertThat(drawing(600).analyse().findings("energy").get(0).getSuggestion()).isEmpty();
    unchecked(healthy(), "energy", "--deep");
  }

  private static MadeUpLoad reaching(Double compute, Double bandwidth) {
    return healthy()
        .onServer(
            phase ->
                phase.setDecode(
                    new RooflineFigures(4.0, 10 * MS, 1e12, 1e12, compute, bandwidth, "counted")));
  }

  @Test
  void roofline() {
    fires(
        reaching(0.02, 0.7), "roofline", INFO, "memory-bound", "would take 7.00 ms, not 10.00 ms");
    fires(reaching(0.6, 0.4), "roofline", INFO, "compute-bound");
    fires(reaching(0.02, 0.2), "roofline", WARNING, "far from both peaks");
    unchecked(
        reaching(null, null)
            .with(load -> load.server.setWhyNoRoofline("the peaks of 'X' are not known")),
        "roofline",
        "'X'");
  }

  private static MadeUpLoad filling(double most, long preemptions) {
    return healthy()
        .onServer(
            phase -> phase.setKvCache(new KvFigures(9L, most / 2, most, 0.1, preemptions, 0L)));
  }

  @Test
  void theKvCache() {
    fires(filling(0.9, 7), "kv-cache", CRITICAL, "7 preemptions");
    fires(filling(0.96, 0), "kv-cache", WARNING, "96.0%");
    fires(filling(0.25, 0), "kv-cache", INFO, "about 4 times");
    quiet(filling(0.7, 0), "kv-cache");
    unchecked(healthy(), "kv-cache", "--diagnose");
  }

  @Test
  void kvGrowth() {
    fires(filling(0.92, 0), "kv-growth", WARNING, "10 points a second", "8.7% more tokens");
    fires(filling(0.85, 0), "kv-growth", INFO, "85.0%");
    quiet(filling(0.8, 0), "kv-growth");
    quiet(filling(0.99, 0), "kv-growth");
  }

  private static MadeUpLoad waiting(long ms) {
    return healthy()
        .with(
            load -> {
              TimeParts parts =
                  TimeParts.newBuilder()
                      .setWaitingNs(ms * MS)
                      .setOwnDecodeNs((1000 - ms) * MS)
                      .build();
              load.server.setJoin(
                  new JoinFigures(
                      "live",
                      1L,
                      1L,
                      0L,
                      parts,
                      List.of(
                          SlowRequest.newBuilder()
                              .setRequestId("r")
                              .setPhase("p0")
                              .setLatencyNs(1000 * MS)
                              .setParts(parts)
                              .build())));
            });
  }

  @Test
  void slowRequests() {
    fires(
        waiting(600),
        "slow-requests",
        WARNING,
        "60.0% of their time waiting",
        "would take 400.00 ms");
    quiet(waiting(150), "slow-requests");
    unchecked(healthy(), "slow-requests", "--run");
  }
}
