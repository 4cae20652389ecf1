package dev.stepline.contract;

import static org.assertj.core.api.Assertions.assertThat;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.node.ObjectNode;
import dev.stepline.testing.Cli;
import dev.stepline.testing.Servers;
import dev.stepline.testing.TraceFile;
import dev.stepline.workflow.EmbeddedBroker;
import java.io.File;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.List;
import java.util.function.Function;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.apache.commons.io.FileUtils;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import software.amazon.awssdk.services.s3.S3Client;

/** The folders that Stepline stores, as a simulator written for cascade's contract sees them. */
class StoringTest {
  private static final String TIMELINE = "corrected_timeline.json";

  @TempDir static Path shared;
  @TempDir Path folder;
  private static Path raw;
  private static Path stored;

  @BeforeAll
  static void storeOnce() throws Exception {
    raw = CascadeRun.addTraced(CascadeRun.writeRaw(shared.resolve("raw")));
    Files.writeString(raw.resolve("profiled/profile.nsys-rep"), "the environment");
    Files.writeString(
        Files.createDirectories(raw.resolve("traced/logs")).resolve("pass 1.log"), "kept");
    stored = shared.resolve("stored");
    run(raw, stored).succeeded();
  }

  private static Cli run(Object input, Object out, Object... more) {
    return Cli.run(
        Stream.concat(
                Stream.of("run", input, "--out", out, "--bootstrap", Servers.kafka()),
                Arrays.stream(more))
            .toArray());
  }

  private Path copyOfStored() throws IOException {
    FileUtils.copyDirectory(stored.toFile(), folder.resolve("copy").toFile());
    return folder.resolve("copy");
  }

  /** Every value that is expected is at the same place. */
  private static void assertHolds(JsonNode actual, JsonNode expected, String at) {
    if (expected.isObject()) {
      expected
          .properties()
          .forEach(
              field ->
                  assertHolds(
                      actual.path(field.getKey()), field.getValue(), at + "/" + field.getKey()));
    } else if (expected.isArray()) {
      assertThat(actual.size()).as(at).isEqualTo(expected.size());
      IntStream.range(0, expected.size())
          .forEach(i -> assertHolds(actual.get(i), expected.get(i), at + "/" + i));
    } else {
      assertThat(actual.toString()).as(at).isEqualTo(expected.toString());
    }
  }

  @Test
  void theTimelineIsWhatCascadeWouldMakeOfTheStagesAndItsSimulatorLoadsIt() throws IOException {
    JsonNode timeline = CascadeRun.read(stored.resolve(TIMELINE));
    ObjectNode expected = CascadeRun.timeline();
    expected.withObjectProperty("meta").remove("gpu_name");

    assertHolds(timeline, expected, "");
    assertThat(SimulatorDemands.unmetBy(timeline)).isEmpty();
    assertThat(timeline.get("simulator_objections")).isEmpty();
    // 0.3 before, walls of 33.022, three gaps of 0.05, and 0.02 after.
    assertThat(timeline.at("/requests/1/e2e_ms").asDouble()).isEqualTo(33.492);
    assertThat(timeline.at("/meta/sm_clock_mhz_median").asInt()).isEqualTo(1980);
    assertThat(timeline.at("/summary/prefill/host_ns/mean").asDouble())
        .isEqualTo(9_006_000 - 450_000);
  }

  @ParameterizedTest
  @CsvSource({
    "'', requests, 1, layout",
    "/steps/5, warmup, 0, key",
    "/steps/5, step, 4, unique steps",
    "/steps/5, kind, 0, kind",
    "/steps/5, host_ns, 1, wall is busy and host",
    "/steps/5, baseline_gap_before_ns, 50002, gap fits endpoints",
    "/steps/4, baseline_gap_before_ns, 0, first gap",
    "/steps/7, profiled_wall_end_ns, 0, endpoints",
    "/steps/5, profiled_wall_ns, 5000000, inside the range",
    "/steps/5/kernels/1, seq, 0, seq",
    "/steps/5/kernels/1, name, 0, name",
    "/steps/5/kernels/1, start_offset_ns, 0, order",
    "/steps/5/kernels/1, duration_ns, -1, duration_ns",
    "/steps/5/kernels/1, duration_ns, 70002, serial",
    "/requests/1, pre_first_step_ns, -1, pre_first_step_ns"
  })
  void eachDemandCanBeBroken(String pointer, String field, long value, String demand)
      throws IOException {
    JsonNode timeline = CascadeRun.read(stored.resolve(TIMELINE));
    ((ObjectNode) timeline.at(pointer)).put(field, value);

    assertThat(SimulatorDemands.unmetBy(timeline)).containsExactly(demand);
  }

  @Test
  void theOtherFilesFollowTheContract() throws IOException {
    JsonNode manifest = CascadeRun.read(stored.resolve("run.json"));
    assertThat(manifest.fieldNames())
        .toIterable()
        .contains(
            "trace_steps",
            "trace_repeat",
            "stage_wall_s",
            "package_version",
            "git_sha",
            "effective_llm_kwargs",
            "exec_mode_defaults_overridden",
            "runner_flags");
    assertThat(
            Stream.of("status", "run_name", "traced_timing_used")
                .map(name -> manifest.get(name).asText()))
        .containsExactly("completed", "tiny-v1", "false");
    assertThat(manifest.get("workload")).isEqualTo(CascadeRun.read(raw.resolve("workload.json")));

    JsonNode reconciled = CascadeRun.read(stored.resolve("reconcile.json"));
    assertHolds(
        reconciled,
        Cli.JSON.readTree(
            """
        {"phase": "both", "diagnostics": {"baseline": {"step_count": 12, "clocks": {"sm_mhz": {"min": 1755}}}},
         "table": [{"kind": "prefill", "baseline_wall_ns_n": 2, "baseline_wall_ns_p95": 9007800.0, "delta_wall_ns_mean_ns": 996000.0},
                   {"kind": "decode", "profiled_other_host_ns_p50": 9915000.0, "baseline_elapsed_ms_mean": null}]}
        """),
        "");
    assertThat(Files.readAllLines(stored.resolve("reconcile.csv")).get(1))
        .startsWith("prefill,2,9006000.000,");

    for (String kept :
        List.of("workload.json", "profiled/profile.sqlite", "traced/logs/pass 1.log")) {
      assertThat(stored.resolve(kept)).hasSameBinaryContentAs(raw.resolve(kept));
    }
    assertThat(stored.resolve("profiled/profile.nsys-rep")).doesNotExist();
  }

  @Test
  void anAlignedKernelIsAtItsKeyInTheTimelineAndItsTraceIsStored() throws IOException {
    JsonNode aligned =
        CascadeRun.read(stored.resolve("trace_alignment.json")).requiredAt("/kernels/5");
    JsonNode step =
        CascadeRun.read(stored.resolve(TIMELINE)).get("steps").get(aligned.get("step").asInt());
    JsonNode kernel = step.get("kernels").get(aligned.get("seq").asInt());

    assertThat(List.of(aligned.get("repeat").asInt(), step.get("step").asInt()))
        .containsExactly(1, 5);
    assertThat(List.of(aligned.get("name").asText(), kernel.get("name").asText()))
        .containsOnly("_Z8qkv_gemmv");
    assertThat(kernel.get("demangled_name").asText()).isEqualTo("qkv_gemm()");
    assertThat(stored.resolve("traced/traces").resolve(aligned.get("trace_file").asText()))
        .exists();
  }

  @Test
  void aProfileThatWasOnlyTracedHasInstructionsAndNoSteps() throws Exception {
    Path own = CascadeRun.addTraced(CascadeRun.writeRaw(folder.resolve("own")));
    FileUtils.deleteDirectory(own.resolve("baseline").toFile());
    FileUtils.deleteDirectory(own.resolve("profiled").toFile());

    run(own, own).succeeded();
    assertThat(Cli.steps(own).get("steps")).isEmpty();
    assertThat(Cli.run("instructions", own, "--json").json().get("instructions").asInt())
        .isEqualTo(8 * CascadeRun.KERNELS);
    assertHolds(
        CascadeRun.read(own.resolve("trace_alignment.json")).at("/unmatched/tracer/0"),
        Cli.JSON.readTree("{\"repeat\": 1, \"step_in_repeat\": 1}"),
        "");
  }

  @Test
  void aPublishedProfileIsTheSameRun() throws IOException {
    // A service that another test starts would store what is published to the shared broker.
    try (EmbeddedBroker broker = EmbeddedBroker.start(folder)) {
      assertThat(Cli.run("publish", raw, "--bootstrap", broker.bootstrap()).succeeded().out())
          .contains(CascadeRun.read(stored.resolve("run.json")).get("run_id").asText());
    }
  }

  @Test
  void theStoredRunAndItsTimelineAloneReadAsTheInputDid() {
    JsonNode direct = Cli.steps(raw);
    assertThat(Cli.steps(stored)).isEqualTo(direct);
    JsonNode alone = Cli.steps(stored.resolve(TIMELINE));
    for (String figure : List.of("step", "corrected_wall_ns", "gpu_busy_ns", "kernel_ns")) {
      assertThat(Cli.column(alone, figure)).isEqualTo(Cli.column(direct, figure));
    }
  }

  @Test
  void aProfileIsStoredInItsOwnFolderAndStepsThatASimulatorWouldRefuseAreNamed() throws Exception {
    Path own = CascadeRun.writeRaw(folder.resolve("own"));
    CascadeRun.edit(
        own.resolve("baseline/steps.json"),
        steps -> ((ObjectNode) steps.get(5)).put("num_scheduled_tokens", 2));
    String before = Files.readString(own.resolve("baseline/steps.json"));

    Cli first = run(own, own).succeeded();
    assertThat(first.out() + first.err())
        .contains("would refuse corrected_timeline.json at step 5, as it has no baseline");
    assertThat(SimulatorDemands.unmetBy(CascadeRun.read(own.resolve(TIMELINE))))
        .contains("baseline_wall_ns");
    assertThat(own.resolve("baseline/steps.json")).hasContent(before);
    run(own, own).refused("already there");
  }

  @Test
  void cascadesFolderGoesToS3WithItsSimulationAndIsReadFromThere() throws Exception {
    Path whole = CascadeRun.writeWhole(folder.resolve("whole"));
    CascadeRun.writeSimulation(whole);
    String theirs = "s3://" + Servers.BUCKET + "/contract/theirs";
    String ours = "s3://" + Servers.BUCKET + "/contract/ours";
    try (S3Client client = Servers.s3Client()) {
      for (File file : FileUtils.listFiles(whole.toFile(), null, true)) {
        client.putObject(
            request ->
                request
                    .bucket(Servers.BUCKET)
                    .key("contract/theirs/" + whole.relativize(file.toPath())),
            file.toPath());
      }
      assertThat(Cli.steps(theirs, "--s3-endpoint", Servers.s3())).isEqualTo(Cli.steps(whole));
      assertThat(Cli.steps(theirs + "/" + TIMELINE, "--s3-endpoint", Servers.s3()))
          .isEqualTo(Cli.steps(whole.resolve(TIMELINE)));

      run(theirs, ours, "--s3-endpoint", Servers.s3()).succeeded();
      Function<String, String> object =
          name ->
              client
                  .getObjectAsBytes(
                      request -> request.bucket(Servers.BUCKET).key("contract/ours/" + name))
                  .asUtf8String();
      assertHolds(Cli.JSON.readTree(object.apply(TIMELINE)), CascadeRun.timeline(), "");
      assertThat(whole.resolve("baseline/steps.json"))
          .hasContent(object.apply("baseline/steps.json"));
      assertThat(object.apply("report.html")).contains("\"simulated_kernel_ns\":50000");
      assertThat(Cli.steps(ours, "--s3-endpoint", Servers.s3())).isEqualTo(Cli.steps(whole));
    }
  }

  @Test
  void anUploadThatWasCutOffIsFinishedOnlyByTheSameRun() throws IOException {
    Path cut = copyOfStored();
    Files.delete(cut.resolve("run.json"));
    Files.delete(cut.resolve("profiled/profile.sqlite"));

    run(TraceFile.ofSteps(3, 0).writeTo(folder.resolve("trace.json")), cut)
        .refused("already there");
    run(raw, cut).succeeded();
    assertThat(cut.resolve(TIMELINE)).hasSameBinaryContentAs(stored.resolve(TIMELINE));
    assertThat(cut.resolve("profiled/profile.sqlite"))
        .hasSameBinaryContentAs(raw.resolve("profiled/profile.sqlite"));
  }

  @Test
  void aSimulationAddedLaterReachesTheReportAndOutlivesNoRun() throws IOException {
    Path run = copyOfStored();
    Cli.run("report", run).succeeded();
    assertThat(run.resolve("report.html")).hasSameBinaryContentAs(stored.resolve("report.html"));

    Path simulation = CascadeRun.writeSimulation(run);
    assertThat(Cli.steps(run).at("/simulation/covered_kernels").asInt()).isEqualTo(3);
    Cli.run("report", run).succeeded();
    Files.writeString(simulation, "[{\"seq\": 99, \"duration_ns\": 1}]");
    Cli.run("report", run).refused("sim_durations.json", "seq 99");
    assertThat(run.resolve("report.html")).content().contains("\"simulated_kernel_ns\":50000");

    run(TraceFile.ofSteps(3, 0).writeTo(folder.resolve("trace.json")), run, "--force")
        .refused("sim_durations.json", "move it away");
    Files.delete(simulation);
    run(folder.resolve("trace.json"), run, "--force")
        .refused("baseline/clocks.csv of an earlier run");
    Cli.run("report", raw).refused("stepline run");
  }

  @Test
  void anOrdinaryTraceWithABaselineMeetsTheDemandsUnlessItHasRanksOrAWallTooShort()
      throws IOException {
    Path first = TraceFile.ofSteps(3, 0).rank(0).writeTo(folder.resolve("0.json"));
    Path baseline =
        Files.writeString(
            folder.resolve("b.csv"), "step,wall_ns\n0,9500000\n1,9500000\n2,9500000\n");
    run(first, folder.resolve("one"), "--baseline", baseline).succeeded();
    JsonNode timeline = CascadeRun.read(folder.resolve("one").resolve(TIMELINE));
    assertThat(SimulatorDemands.unmetBy(timeline)).isEmpty();
    assertThat(timeline.get("simulator_objections")).isEmpty();

    Path second = TraceFile.ofSteps(3, 0).rank(1).writeTo(folder.resolve("1.json"));
    Files.writeString(baseline, "step,wall_ns\n0,9500000\n1,8500000\n2,9500000\n");
    run(first, folder.resolve("two"), second, "--baseline", baseline).succeeded();
    timeline = CascadeRun.read(folder.resolve("two").resolve(TIMELINE));
    assertThat(SimulatorDemands.unmetBy(timeline)).containsExactly("host_ns", "unique steps");
    assertThat(timeline.get("simulator_objections").findValuesAsText("reason"))
        .containsExactly(
            "another rank has a step of its number",
            "the GPU was busy for longer than its baseline wall");
  }
}
