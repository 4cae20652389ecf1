package dev.stepline.detection;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import dev.stepline.connectors.findings.FindingText;
import dev.stepline.producers.simulator.Fault;
import dev.stepline.schemas.FindingJson;
import dev.stepline.schemas.avro.Evidence;
import dev.stepline.schemas.avro.Finding;
import java.io.ByteArrayOutputStream;
import java.time.Duration;
import java.util.List;
import org.junit.jupiter.api.Test;

/** Where in the simulated model findings put a slowdown. Its workers send its config. */
class PlacesTest {
  private static Finding regression(Fault.Kind kind, int ranks) {
    return new Trial(7, ranks, List.of(new Fault(kind, Duration.ofSeconds(65), null, 0.3)))
        .runUntil(Duration.ofSeconds(90)).warnings().stream()
            .map(Trial.Heard::finding)
            .reduce((earlier, later) -> later)
            .orElseThrow();
  }

  private static double evidence(Finding finding, String name) {
    return finding.getEvidence().stream()
        .filter(each -> each.getName().equals(name))
        .mapToDouble(each -> ((Number) each.getValue()).doubleValue())
        .findFirst()
        .orElseThrow();
  }

  @Test
  void aKindOfLayerIsNamedThoughItsKernelsAreLikeTheOthers() {
    Finding finding = regression(Fault.Kind.SLOW_WINDOW, 1);
    assertThat(finding.getSummary()).endsWith("attention in the sliding-window layers");
    assertThat(finding.getKernel()).isEqualTo("simulated_paged_attention");
    assertThat(finding.getLayer()).isNull();
    assertThat(evidence(finding, "place_layers")).isEqualTo(8);
    // The fault adds 30% of 8 ms.
    assertThat(evidence(finding, "place_ns") - evidence(finding, "healthy_place_ns"))
        .isBetween(2.1e6, 2.7e6);
  }

  @Test
  void oneLayerIsBlamedThoughNoKernelStandsOut() {
    Finding finding = regression(Fault.Kind.SLOW_LAYER, 2);
    assertThat(finding.getCause()).isEqualTo("slow-layers");
    assertThat(finding.getSummary()).contains("GEMM in layer 5");
    assertThat(FindingText.facts(finding).get("Where")).endsWith("; layer 5");
    var json = new ByteArrayOutputStream();
    FindingJson.writeList(List.of(finding), json);
    assertThat(json.toString(UTF_8)).containsPattern("\"layer\" ?: ?5,");
  }

  @Test
  void aKernelThatIsSlowEverywhereIsPutInNoOneKind() {
    assertThat(regression(Fault.Kind.SLOW_KERNEL, 1).getSummary())
        .endsWith("attention in all layers");
  }

  @Test
  void aLowerClockIsPutInNoLayer() {
    Finding finding = regression(Fault.Kind.THROTTLE, 1);
    assertThat(finding.getCause()).isEqualTo("throttling");
    assertThat(finding.getEvidence())
        .extracting(Evidence::getName)
        .contains("captured_step")
        .doesNotContain("place_ns");
    assertThat(finding.getLayer()).isNull();
  }
}
