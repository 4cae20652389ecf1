package dev.stepline.profile;

import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.assertj.core.api.Assertions.tuple;

import com.fasterxml.jackson.databind.JsonNode;
import dev.stepline.connectors.storage.S3Options;
import dev.stepline.producers.profile.JsonFiles;
import dev.stepline.producers.profile.TracePlan;
import dev.stepline.schemas.BadInputException;
import dev.stepline.schemas.KafkaAccess;
import dev.stepline.schemas.Progress;
import dev.stepline.testing.Background;
import dev.stepline.testing.Cli;
import dev.stepline.testing.Servers;
import dev.stepline.workflow.Output;
import dev.stepline.workflow.ProfileOptions;
import dev.stepline.workflow.ProfileResult;
import dev.stepline.workflow.Profiler;
import dev.stepline.workflow.Workload;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.UUID;
import java.util.concurrent.CancellationException;
import java.util.concurrent.FutureTask;
import java.util.stream.Stream;
import org.assertj.core.api.AbstractThrowableAssert;
import org.assertj.core.api.ThrowableAssert.ThrowingCallable;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** A profile's stages as real processes, on a loop that goes wrong when told to. */
@Timeout(300)
class StagesTest {
  @TempDir static Path tools;
  private static StandIns standIns;

  @TempDir Path place;

  @BeforeAll
  static void build() throws Exception {
    standIns = new StandIns(tools);
  }

  private Path out() {
    return place.resolve("run");
  }

  private ProfileOptions.Builder options() {
    return standIns.options(place).collectOnly(true);
  }

  private static Workload.Builder toy(String arguments) {
    return Workload.command("sh", "-c", standIns.toyLoop() + " " + arguments).repeats(3);
  }

  private ProfileResult profile(ProfileOptions.Builder options) {
    return profile(toy(""), options, false);
  }

  private ProfileResult profile(
      Workload.Builder workload, ProfileOptions.Builder options, boolean force) {
    return new Profiler()
        .profile(workload.build(), options.build(), new Output(out().toString(), force));
  }

  private void fault(String stageAndFault) throws IOException {
    Files.writeString(place.resolve("fault"), stageAndFault);
  }

  private void mend() throws IOException {
    Files.delete(place.resolve("fault"));
  }

  private List<String> starts() throws IOException {
    return Files.readAllLines(place.resolve("starts"));
  }

  private JsonNode manifest() {
    return JsonFiles.read(out().resolve("profile.json"));
  }

  private static AbstractThrowableAssert<?, ?> assertRefused(ThrowingCallable call) {
    return assertThatThrownBy(call).isInstanceOf(BadInputException.class);
  }

  @Test
  void onlyThePlannedStepsAreTracedAndNoTokenIsKept() throws Exception {
    String token = "hf_madeUpForThisTest";
    Map<String, String> variables = standIns.variables(place);
    variables.put("HF_TOKEN", token);

    ProfileResult result = profile(options().variables(variables).interleave(true).spinlocks(true));

    assertThat(starts())
        .containsExactly(
            "baseline",
            "profiled",
            "baseline_after",
            "spinlock_phase0",
            "spinlock_phase1",
            "traced");
    assertThat(result.sameOutputs()).isTrue();
    assertThat(result.plan().picks())
        .extracting(pick -> pick.step().kind(), TracePlan.Pick::represents, TracePlan.Pick::kernels)
        .containsExactly(
            tuple("prefill", List.of(0, 1), 3),
            tuple("mixed", List.of(2), 4),
            tuple("decode", List.of(3, 4, 5, 6, 7), 3));
    // One launch at the start and 25 in the warm-up come before those of steps 0, 2 and 5.
    assertThat(Files.readAllLines(out().resolve("traced/traces/kernelslist_ctx_0x5a")))
        .map(file -> Integer.valueOf(file.replaceAll("kernel-|-ctx.*", "")))
        .containsExactly(27, 28, 29, 33, 34, 35, 36, 43, 44, 45);
    assertThat(JsonFiles.read(out().resolve("traced/trace_steps.json")))
        .filteredOn(step -> step.get("traced").asBoolean())
        .map(step -> step.get("first_kernel_id") + "-" + step.get("end_kernel_id"))
        .containsExactly("27-30", "33-37", "43-46");
    assertThat(Files.readString(out().resolve("profiled/profile.sqlite"), ISO_8859_1))
        .contains("logging in with (removed)")
        .doesNotContain(token, "TOY_STARTS");
    assertThat(out().resolve("profiled/profile.nsys-rep")).doesNotExist();
    assertThat(result.notes()).anyMatch(note -> note.contains("second baseline"));
  }

  @Test
  void itResumesAtEachStageThatFailed() throws Exception {
    fault("profiled raise");
    assertRefused(() -> profile(options()))
        .hasMessageContainingAll(
            "stage profiled failed", "MemoryError: out of GPU memory", "profiled.log", "resumes");
    assertThat(manifest().get("status").asText()).isEqualTo("failed");
    Cli.run("steps", out()).refused("the profile failed");

    fault("traced kill");
    assertRefused(() -> profile(options())).hasMessageContaining("stage traced failed: exit 137");
    fault("post_process raise");
    assertRefused(() -> profile(options()))
        .hasMessageContaining("post_process failed: exit 3: error: bad line");
    mend();

    assertThat(profile(options()).stages())
        .extracting(ProfileResult.Stage::name, ProfileResult.Stage::reused)
        .containsExactly(
            tuple("baseline", true),
            tuple("profiled", true),
            tuple("traced", true),
            tuple("post_process", false));
    assertThat(starts()).containsExactly("baseline", "profiled", "profiled", "traced", "traced");
    assertThat(manifest().get("status").asText()).isEqualTo("completed");
  }

  @Test
  void finishedStagesAreNotMixedWithOtherSettings() throws Exception {
    ProfileOptions.Builder timing = options().traceSteps(null).profiled(false);
    profile(timing);

    assertRefused(() -> profile(toy("").repeats(2), timing, false))
        .hasMessageContaining("the workload has changed (repeats)");
    assertRefused(() -> profile(timing.stepSync(false)))
        .hasMessageContaining("the baseline stage has changed (step_sync)");
    Path simulation = Files.writeString(out().resolve("sim_durations.json"), "{}");
    assertRefused(() -> profile(toy(""), timing, true))
        .hasMessageContaining("sim_durations.json is of an earlier run");
    Files.delete(simulation);
    assertThat(starts()).hasSize(1);
    assertThat(profile(toy("").repeats(2), timing, true).stages())
        .singleElement()
        .extracting(ProfileResult.Stage::steps, ProfileResult.Stage::reused)
        .containsExactly(16L, false);
  }

  @Test
  void timingOnlyLeavesOutATracerThatFailed() throws Exception {
    fault("traced kill");
    assertRefused(() -> profile(options())).hasMessageContaining("stage traced failed");

    profile(options().traceSteps(null));

    assertThat(out().resolve("traced")).doesNotExist();
    assertThat(out().resolve("traced.failed/traced.log")).exists();
    assertThat(manifest().get("phases")).hasToString("[\"baseline\",\"profiled\"]");
    assertThat(starts()).hasSize(3);
  }

  @ParameterizedTest
  @CsvSource({
    "profiled shape, it ran step 4 of repeat 0",
    "traced short, it ran step 0 of repeat 1"
  })
  void aStageThatRanOtherStepsFails(String fault, String message) throws Exception {
    fault(fault);
    assertRefused(() -> profile(options()))
        .hasMessageContainingAll("not the same run as baseline", message);
  }

  @Test
  void otherOutputsFailUntilTheyAreAllowed() throws Exception {
    fault("profiled outputs");
    assertRefused(() -> profile(options().traceSteps(null)))
        .hasMessageContaining("output tokens differ");

    assertThat(profile(options().traceSteps(null).allowOtherOutputs(true)).sameOutputs()).isFalse();
    assertThat(starts()).containsExactly("baseline", "profiled");
  }

  @Test
  void aHungStageEndsWithAllThatItStarted() throws Exception {
    fault("baseline hang");
    Path pids = place.resolve("fault.pids");
    FutureTask<ProfileResult> profile = new FutureTask<>(() -> profile(options()));
    Thread thread = new Thread(profile);
    thread.start();
    Background.until(() -> Files.exists(pids) && Files.readString(pids).contains(" "));
    List<ProcessHandle> processes =
        Arrays.stream(Files.readString(pids).split(" ", -1))
            .map(pid -> ProcessHandle.of(Long.parseLong(pid)).orElseThrow())
            .toList();
    assertRefused(() -> profile(options())).hasMessageContaining("another profile is running");

    thread.interrupt();

    assertThatThrownBy(profile::get).hasCauseInstanceOf(CancellationException.class);
    // One that has ended but has not been reaped has no command.
    Background.until(() -> processes.stream().allMatch(one -> one.info().command().isEmpty()));
    assertThat(manifest().get("error").asText()).isEqualTo("interrupted");
    assertRefused(() -> profile(options().stageLimit(Duration.ofMillis(1))))
        .hasMessageContaining("stopped at its limit");
  }

  @Test
  void aProgramNeedNotMarkItsRepeatsButMustMarkSteps() {
    ProfileResult once = profile(toy("--once"), options(), false);
    assertThat(Cli.column(Cli.steps(out()), "correction/mode")).hasSize(7).containsOnly("paired");
    assertThat(once.plan().steps()).containsExactly(0, 1, 4);
    assertThat(once.notes()).anyMatch(note -> note.contains("ran once in each stage"));

    assertRefused(() -> profile(Workload.command("true"), options(), true))
        .hasMessageContaining("marked no step");
  }

  @Test
  void allThatIsMissingIsNamedBeforeAnythingRuns() {
    Workload.Builder vllm = Workload.vllm("a/model", "Hello").driver("no_such_module:run");
    ProfileOptions.Builder lacking =
        options()
            .python(standIns.python().toString())
            .nsys("no-nsys")
            .tracer(place)
            .leastFreeBytes(Long.MAX_VALUE);

    assertRefused(() -> profile(vllm, lacking, false))
        .hasMessageContainingAll(
            "no_such_module", "GB free", "no program no-nsys", "no tracer_tool.so");
    assertRefused(
            () ->
                profile(
                    options()
                        .tracerVariables(
                            Map.of("TRACE_FILE_COMPRESS", "0", "NVDISASM", "no-nvdisasm"))))
        .hasMessageContaining("no-nvdisasm on the PATH");
    assertThat(out().resolve("profile.json")).doesNotExist();
  }

  @Test
  void aMissingBucketStopsItAtTheStart() throws Exception {
    standIns
        .cli(
            place,
            standIns.toyLoop(),
            "--out",
            "s3://no-such-bucket/run",
            "--s3-endpoint",
            Servers.s3(),
            "--work-dir",
            out())
        .refused("no-such-bucket");
    assertThat(place.resolve("starts")).doesNotExist();
  }

  @Test
  void theCollectorTimesKernelsAndTheRunGoesToABucket() throws Exception {
    String bucket = "s3://" + Servers.BUCKET + "/profile-" + UUID.randomUUID();
    Profiler profiler =
        new Profiler(
            KafkaAccess.at(Servers.kafka()),
            new S3Options(Servers.s3(), null, null),
            Progress.NONE,
            message -> {});
    ProfileOptions.Builder options =
        standIns.options(place).collector(standIns.collector()).workFolder(out());

    ProfileResult result =
        profiler.profile(toy("").build(), options.build(), new Output(bucket, false));

    assertThat(out().resolve("profiled/capture.link")).exists();
    assertThat(result.coverage()).isEqualTo(new ProfileResult.Coverage(10, 10, 10));
    JsonNode stored =
        Cli.run("instructions", bucket, "--s3-endpoint", Servers.s3(), "--json").json();
    assertThat(stored.get("instructions").asLong()).isEqualTo(30);
    assertRefused(
            () -> profiler.profile(toy("").build(), options.build(), new Output(bucket, false)))
        .hasMessageContaining("--force");
    assertRefused(
            () -> profiler.profile(toy("").build(), options.build(), new Output(bucket, true)))
        .hasMessageContaining("/traced is of an earlier run");
  }

  @Test
  void tracingIsAddedToATimedRunAndAPoorAlignmentFailsTheGate() throws Exception {
    String loop = standIns.toyLoop();
    JsonNode timed =
        standIns
            .cli(
                place,
                loop,
                "--timing-only",
                "--json",
                "--out",
                out(),
                "--bootstrap",
                Servers.kafka())
            .json();
    assertThat(timed.get("phases")).hasSize(2);
    assertThat(out().resolve("traced")).doesNotExist();
    fault("traced kernels");

    Cli traced = standIns.cli(place, loop, "--out", out(), "--bootstrap", Servers.kafka());

    assertThat(traced.status()).as(traced.err()).isEqualTo(1);
    assertThat(traced.out()).contains("POORLY ALIGNED: 0 pairs of 10 traced and 10 timed");
    assertThat(manifest().at("/alignment/poor").asBoolean()).isTrue();
    assertThat(starts()).containsExactly("baseline", "profiled", "traced");
  }

  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      value = {
        "--prompt Hi | needs --model",
        "--model m | needs a --prompt",
        "--model m --prompt Hi --repeats 1 | the first is warm-up",
        "--model m --prompt Hi --trace-repeat 4 | from 0 to 3",
        "--model m --prompt Hi --trace-steps 1,,2 | give plan",
        "--model m --prompt Hi --timing-only --trace-steps 1 | does not go with",
        "--model m --prompt Hi --llm hf_token=x | set HF_TOKEN",
        "--model m --prompt Hi --llm tensor_parallel_size=2 | add --timing-only",
        "--model m --prompt Hi --exec-mode graphs --layerwise-nvtx | eager",
        "--command true --prompt Hi | runs no vLLM"
      })
  void flagsThatCannotWorkAreRefused(String flags, String message) {
    Cli.run(
            Stream.concat(Stream.of("profile", "--out", out()), Arrays.stream(flags.split(" ")))
                .toArray())
        .refused(message);
    assertThat(out()).doesNotExist();
  }
}
