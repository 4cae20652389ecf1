package dev.stepline.producers.vllm;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import com.code_intelligence.jazzer.junit.FuzzTest;
import dev.stepline.schemas.avro.MetricSample;

class ScrapeFuzzTest {
  @FuzzTest
  void anyPageGivesFiniteValuesOfVllm(byte[] data) {
    Scrape scrape = new Scrape(1);
    new String(data, UTF_8).lines().forEach(scrape::accept);
    for (MetricSample sample : scrape.finish()) {
      assertThat(sample.getName()).startsWith("vllm:");
      assertThat(sample.getValue()).isFinite();
      assertThat(sample.getLabels().values()).allMatch(value -> value.length() <= 160);
    }
  }
}
