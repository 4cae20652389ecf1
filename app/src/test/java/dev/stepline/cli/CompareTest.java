package dev.stepline.cli;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.within;

import com.fasterxml.jackson.databind.DeserializationFeature;
import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.node.ObjectNode;
import dev.stepline.connectors.folder.RunFolder;
import dev.stepline.connectors.folder.RunSeries;
import dev.stepline.connectors.folder.SegmentWriter;
import dev.stepline.connectors.storage.S3Options;
import dev.stepline.connectors.storage.Storage;
import dev.stepline.schemas.AvroTrust;
import dev.stepline.schemas.Progress;
import dev.stepline.schemas.avro.Correction;
import dev.stepline.schemas.avro.CorrectionMode;
import dev.stepline.schemas.avro.RunRecord;
import dev.stepline.schemas.avro.RunSettings;
import dev.stepline.schemas.avro.Seal;
import dev.stepline.schemas.avro.Shape;
import dev.stepline.schemas.avro.StepMark;
import dev.stepline.schemas.avro.StepTimeline;
import dev.stepline.schemas.avro.TimelineEntry;
import dev.stepline.schemas.avro.TimelinePart;
import dev.stepline.schemas.avro.TimelineRecord;
import dev.stepline.testing.Cli;
import dev.stepline.testing.Needs;
import dev.stepline.testing.TraceFile;
import java.io.IOException;
import java.io.InputStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Instant;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.function.DoubleBinaryOperator;
import java.util.zip.GZIPInputStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class CompareTest {
  private static final long START_NS =
      Instant.parse("2026-03-01T23:59:00Z").getEpochSecond() * 1_000_000_000L;
  private static final long SECOND_NS = 1_000_000_000;
  private static final String DECODE = "execute_context_0(0)_generation_4(4)";

  @TempDir Path folder;
  private int files;

  /** Traffic that drifts in batch size and KV length, with correlated noise and lone stalls. */
  private Path table(
      long seed, int steps, int largestBatch, DoubleBinaryOperator factorOfStepAndBatch)
      throws IOException {
    Random random = new Random(seed);
    StringBuilder csv =
        new StringBuilder(
            "step,start_ns,wall_ns,prefill_tokens,decode_tokens,requests,kv_tokens\n");
    long nowNs = START_NS;
    int batch = 1;
    long context = 0;
    double drift = 0;
    for (int step = 0; step < steps; step++) {
      if (step % 20 == 0) {
        batch = 1 + random.nextInt(largestBatch);
        context = 500 + random.nextInt(1500);
      }
      drift = 0.9 * drift + 0.005 * random.nextGaussian();
      long kv = batch * ++context;
      double noise =
          (1 + drift + 0.01 * random.nextGaussian()) * (random.nextInt(300) == 0 ? 10 : 1);
      long wallNs =
          Math.round(
              (15e6 + 3e5 * batch + 300.0 * kv)
                  * noise
                  * factorOfStepAndBatch.applyAsDouble(step, batch));
      csv.append(step + "," + nowNs + "," + wallNs + ",0," + batch + "," + batch + "," + kv + "\n");
      nowNs += wallNs;
    }
    return write(csv.toString());
  }

  private Path write(String text) throws IOException {
    return Files.writeString(folder.resolve("input" + files++), text);
  }

  /** Steps of 10 ms, each with two kernels. */
  private static TraceFile trace(String range, int steps, String kernel, long kernelUs) {
    TraceFile trace = new TraceFile();
    for (long us = 0; us < steps * 10_000L; us += 10_000) {
      trace
          .range(range, us, 10_000)
          .kernel(kernel, us + 10, us + 100, kernelUs)
          .kernel("norm", us + 20, us + 8_000, 1_000);
    }
    return trace;
  }

  static JsonNode gated(int status, Object a, Object b) throws IOException {
    Cli cli = Cli.run("compare", a, b, "--json", "--fail-over", "5%", "--timezone", "UTC");
    JsonNode result = Cli.JSON.readTree(cli.out());
    assertThat(cli.status()).as(cli.err() + result.path("gate")).isEqualTo(status);
    return result;
  }

  @Test
  void heavierTrafficAndLoneStallsAreNoSlowdown() throws IOException {
    JsonNode result =
        gated(0, table(1, 4000, 8, (step, batch) -> 1), table(2, 4000, 16, (step, batch) -> 1));
    assertThat(result.at("/period/change").asDouble()).isCloseTo(0, within(0.01));
    assertThat(result.at("/gate/confident").asBoolean()).isTrue();
    assertThat(result.at("/only_in_a/shapes")).isEmpty();
    assertThat(result.at("/only_in_b/shapes").findValuesAsText("requests"))
        .containsExactlyInAnyOrder("9", "10", "11", "12", "13", "14", "15", "16");
  }

  @Test
  void aSlowdownIsMeasuredWithItsIntervalAndFailsOnlyOverTheLimit() throws IOException {
    Path before = table(1, 4000, 8, (step, batch) -> 1);
    JsonNode small = gated(0, before, table(2, 4000, 8, (step, batch) -> 1.03)).get("period");
    assertThat(small.get("verdict").asText()).isEqualTo("slower");
    Path after = table(2, 4000, 8, (step, batch) -> 1.1);
    JsonNode large = gated(1, before, after).get("period");
    assertThat(large.get("change_low").asDouble()).isBetween(0.08, 0.1);
    assertThat(large.get("change_high").asDouble()).isBetween(0.1, 0.12);
    assertThat(gated(0, after, before).at("/period/verdict").asText()).isEqualTo("faster");
    assertThat(Cli.run("compare", before, after).succeeded().out()).doesNotContain("FAIL");
  }

  @Test
  void oneSlowShapeAmongManyFails() throws IOException {
    JsonNode result =
        gated(
            1,
            table(1, 12_000, 16, (step, batch) -> 1),
            table(2, 12_000, 16, (step, batch) -> batch == 3 ? 1.2 : 1));
    assertThat(result.at("/period/change").asDouble()).isLessThan(0.03);
    assertThat(result.at("/gate/reasons")).singleElement().asString().contains("decode 3,");
  }

  @Test
  void frequentStallsFailThoughTheTypicalStepIsUnchanged() throws IOException {
    JsonNode result =
        gated(
            1,
            table(1, 6000, 2, (step, batch) -> 1),
            table(2, 6000, 2, (step, batch) -> step % 25 == 0 ? 10 : 1));
    assertThat(result.at("/period/change").asDouble()).isLessThan(0.05);
    assertThat(result.at("/gate/reasons/0").asText()).contains("stalls included");
  }

  @Test
  void aLongRunIsThinnedWithoutLosingAPattern() throws IOException {
    StringBuilder csv = new StringBuilder("step,wall_ns\n");
    for (int step = 0; step < 80_000; step++) {
      csv.append(step + (step >= 40_000 && step % 4 == 0 ? ",2000000\n" : ",1000000\n"));
    }
    JsonNode period = gated(1, write(csv.toString()) + "@..39999", "@40000..").get("period");
    assertThat(period.get("count_b").asLong()).isEqualTo(40_000);
    assertThat(period.at("/with_stalls/change").asDouble()).isCloseTo(0.25, within(0.005));
  }

  @Test
  void nothingInCommonNeverPasses() throws IOException {
    String header = "step,wall_ns,decode_tokens,requests,kv_tokens,profiled\n";
    String rows = "0,9000000,%1$s\n1,9000000,%1$s\n2,9000000,%1$s\n";
    Path plain = write(header + rows.formatted("4,4,1000,0"));
    for (String other : List.of("8,8,1000,0", "4,4,90000,0", "4,4,1000,1")) {
      assertThat(
              gated(1, plain, write(header + rows.formatted(other))).at("/gate/verdict").asText())
          .isEqualTo("not_comparable");
    }
    gated(0, plain, write(header + rows.formatted("4,4,1100,0")));
  }

  @Test
  void anEndTakesItsStartsOffsetAndOddRangesAreNoted() throws IOException {
    Path run = table(1, 1000, 1, (step, batch) -> 1);
    Cli paris =
        Cli.run(
            "compare",
            run + "@2026-03-01T23:59:00Z..23:59:05",
            "@500..",
            "--json",
            "--timezone",
            "Europe/Paris");
    JsonNode result = Cli.JSON.readTree(paris.succeeded().out());
    assertThat(result.at("/a/end_ns").asLong())
        .isCloseTo(START_NS + 5 * SECOND_NS, within(SECOND_NS / 5));
    assertThat(result.get("notices").toString()).doesNotContain("overlap", "before A", "swapped");
    assertThat(gated(0, run + "@23:59:05..23:59:01", "@..599").get("notices").toString())
        .contains("are its ends swapped?", "overlap in steps");
    assertThat(gated(0, run + "@500..", "@..499").get("notices").toString())
        .contains("B lies before A");
  }

  @Test
  void rangesAreClockTimesTimesBeforeTheEndOrSteps() throws IOException {
    // It passes midnight before step 3,500, and slows from step 5,000 on.
    Path run = table(1, 7000, 4, (step, batch) -> step < 5000 ? 1 : 1.2);
    JsonNode byClock = gated(1, run + "@23:59:30..00:00:10", "@0:00:45..");
    assertThat(byClock.at("/a/start_ns").asLong())
        .isCloseTo(START_NS + 30_000_000_000L, within(200_000_000L));
    assertThat(byClock.at("/a/end_ns").asLong())
        .isCloseTo(START_NS + 70_000_000_000L, within(200_000_000L));
    assertThat(byClock.at("/period/change").asDouble()).isCloseTo(0.2, within(0.02));
    assertThat(
            gated(1, run + "@2026-03-02 00:59:30+01:00..2026-03-02T00:00:10Z", "@-20s..")
                .at("/a/steps"))
        .isEqualTo(byClock.at("/a/steps"));
    assertThat(gated(0, run + "@11:59pm-12am", "@4000..4999").at("/b/steps").asInt())
        .isEqualTo(1000);
    Cli.run("compare", run + "@14:00..14:05", run, "--timezone", "UTC")
        .refused("no step in the range", "2026-03-01 23:59:00Z");
  }

  @ParameterizedTest
  @CsvSource({
    "14:05, is not a range",
    "25:00..26:00, is not a time",
    "9..3, ends before",
    "5..14:05, is not a time",
    "14:00.., no steps with clock times",
    "70..80, its steps are 0..1"
  })
  void badRangesAreRefused(String range, String words) throws IOException {
    Path table = write("step,wall_ns\n0,9000000\n1,9000000\n");
    Cli.run("compare", table + "@" + range, table).refused(words);
  }

  @Test
  void aSwappedKernelIsNamedThoughTheAnnotationsChanged() throws IOException {
    JsonNode result =
        gated(
            1,
            write(trace("execute_new_0_cached_4", 6, "old_gemm", 4_000).text()),
            write(trace(DECODE, 6, "new_gemm", 5_000).text()));
    assertThat(result.at("/period/change").asDouble()).isZero();
    assertThat(result.at("/kernel_time/change").asDouble()).isCloseTo(0.2, within(1e-9));
    assertThat(result.at("/gate/kernel").asText()).isEqualTo("new_gemm");
    assertThat(result.at("/only_in_a/kernels").findValuesAsText("name"))
        .containsExactly("old_gemm");
  }

  @Test
  void noKernelIsBlamedForASlowerHost() throws IOException {
    TraceFile slow = new TraceFile();
    for (long us = 0; us < 6 * 12_000; us += 12_000) {
      slow.range(DECODE, us, 10_000).kernel("gemm", us + 10, us + 500, 9_010);
    }
    JsonNode gate = gated(1, write(TraceFile.ofSteps(6, 0).text()), write(slow.text())).get("gate");
    assertThat(gate.get("kernel").isNull()).isTrue();
  }

  @Test
  void waitingInACollectiveIsNotKernelTime() throws IOException {
    Path before = ranks(1_000, 1_000);
    assertThat(gated(0, before, ranks(1_000, 5_000)).at("/kernel_time/change").asDouble()).isZero();
    assertThat(gated(1, before, ranks(2_000, 2_000)).at("/gate/kernel").asText())
        .isEqualTo("ncclAllReduce");
  }

  private Path ranks(long... collectiveUs) throws IOException {
    Path traces = Files.createDirectory(folder.resolve("ranks" + files++));
    for (int rank = 0; rank < collectiveUs.length; rank++) {
      trace(DECODE, 6, "ncclAllReduce", collectiveUs[rank])
          .rank(rank)
          .writeTo(traces.resolve(rank + ".json"));
    }
    return traces;
  }

  @Test
  void tracesWithNoStepsAreComparedCallByCall() throws IOException {
    Path before = write(trace("work", 6, "gemm", 4_000).text());
    assertThat(
            gated(0, before, write(trace("work", 12, "gemm", 4_000).text()))
                .at("/kernel_time/basis")
                .asText())
        .isEqualTo("kernel_calls");
    assertThat(
            gated(1, before, write(trace("work", 3, "gemm", 5_000).text()))
                .at("/gate/kernel")
                .asText())
        .isEqualTo("gemm");
  }

  @Test
  void callsInUnlikeStepsAreShownButPassNoGate() throws IOException {
    JsonNode result =
        gated(
            1,
            write(trace(DECODE, 6, "gemm", 4_000).text()),
            write(trace("execute_context_0(0)_generation_9(9)", 6, "gemm", 4_040).text()));
    assertThat(result.at("/gate/verdict").asText()).isEqualTo("not_comparable");
    assertThat(result.at("/kernel_time/kernels/0/change").asDouble()).isCloseTo(0.01, within(1e-9));
  }

  @Test
  void onlyTheSegmentsNearARangeAreRead() throws IOException {
    AvroTrust.ensure();
    RunRecord run =
        RunRecord.newBuilder()
            .setRunId("live")
            .setName("live")
            .setStreams(List.of())
            .setSettings(new RunSettings(CorrectionMode.NONE, 1, 10 * SECOND_NS))
            .build();
    for (int segment = 0; segment < 6; segment++) {
      long startNs = START_NS + segment * 10 * SECOND_NS;
      long wallNs = segment < 5 ? 10_000_000 : 12_000_000;
      List<TimelineEntry> steps = new ArrayList<>();
      for (int second = 0; second < 10; second++) {
        StepMark mark =
            StepMark.newBuilder()
                .setStep(10L * segment + second)
                .setShape(new Shape(0L, 4L, 4L, null, null))
                .build();
        Correction none =
            Correction.newBuilder().setMode(CorrectionMode.NONE).setCorrectedWallNs(wallNs).build();
        steps.add(
            new TimelineEntry(
                new StepTimeline(
                    0,
                    mark,
                    startNs + second * SECOND_NS + wallNs,
                    wallNs,
                    wallNs,
                    null,
                    List.of(),
                    none,
                    null)));
      }
      try (SegmentWriter writer = new SegmentWriter("live");
          Storage storage =
              Storage.at(
                  folder.resolve(RunSeries.folderOf(segment, startNs)).toString(),
                  S3Options.DEFAULTS)) {
        writer.add(new TimelineRecord("live", segment, 0L, new TimelinePart(steps)));
        writer.add(
            new TimelineRecord(
                "live",
                segment,
                1L,
                new Seal(run, startNs, false, 10L, Map.of(), List.of(), List.of())));
        writer.render(storage, Progress.NONE);
        writer.store(storage);
      }
    }
    Files.writeString(
        folder.resolve(RunSeries.folderOf(0, START_NS)).resolve(RunFolder.TIMELINE), "damaged");
    JsonNode result = gated(1, folder + "@23:59:35..23:59:50", "@-5s..");
    assertThat(List.of(result.at("/a/steps").asInt(), result.at("/b/steps").asInt()))
        .containsExactly(15, 5);
    Cli.run("compare", folder, folder).refused(RunFolder.TIMELINE);
  }

  @Test
  void theRealGptOssRunsPassInBothOrders() throws IOException {
    Path first = Needs.sharedData("torch/vllm-gptoss20b.json.gz");
    Path second = Needs.sharedData("torch/vllm-gptoss20b-second.json.gz");
    assertThat(gated(0, first, second).at("/period/count_a").asInt()).isEqualTo(14);
    assertThat(Cli.run("compare", second, first, "--fail-over", "5%").succeeded().out())
        .contains("PASS", "Kernels only in A", "gemv2T_kernel_val", "Shapes only in B");
  }

  @ParameterizedTest
  @CsvSource({"vllm-gptoss20b, marlin_moe_wna16, true", "qwen3-30b-a3b-a, kernel_moe_gemm, false"})
  void aRealTraceWithItsDominantKernelSlowerFails(String name, String kernel, boolean confident)
      throws IOException {
    Path original = Needs.sharedData("torch/" + name + ".json.gz");
    String dominant = Cli.steps(original).at("/top_kernels/0/name").asText();
    JsonNode trace;
    try (InputStream in = new GZIPInputStream(Files.newInputStream(original))) {
      trace =
          Cli.JSON.reader().with(DeserializationFeature.USE_BIG_DECIMAL_FOR_FLOATS).readTree(in);
    }
    for (JsonNode event : trace.get("traceEvents")) {
      if (event.path("name").asText().equals(dominant)) {
        ((ObjectNode) event).put("dur", 1.3 * event.get("dur").asDouble());
      }
    }
    JsonNode result = gated(1, original, write(trace.toString()));
    assertThat(result.at("/gate/kernel").asText()).isEqualTo(dominant).contains(kernel);
    assertThat(result.at("/gate/confident").asBoolean()).isEqualTo(confident);
    assertThat(result.at("/kernel_time/kernels/0/change").asDouble()).isCloseTo(0.3, within(0.001));
  }
}
