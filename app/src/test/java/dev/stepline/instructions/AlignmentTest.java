package dev.stepline.instructions;

import static dev.stepline.instructions.TracerFiles.EXIT;
import static dev.stepline.instructions.TracerFiles.GLOBAL;
import static dev.stepline.instructions.TracerFiles.access;
import static dev.stepline.instructions.TracerFiles.append;
import static dev.stepline.instructions.TracerFiles.column;
import static dev.stepline.instructions.TracerFiles.raw;
import static dev.stepline.instructions.TracerFiles.read;
import static org.assertj.core.api.Assertions.assertThat;

import com.fasterxml.jackson.databind.JsonNode;
import dev.stepline.analysis.RunAnalysis;
import dev.stepline.analysis.settings.RuleSettings;
import dev.stepline.analysis.state.RunMemory;
import dev.stepline.connectors.result.ResultCollector;
import dev.stepline.producers.events.RunEvents;
import dev.stepline.producers.files.FileImport;
import dev.stepline.producers.input.ImportOptions;
import dev.stepline.producers.nvbit.InstructionImport;
import dev.stepline.producers.spool.Spool;
import dev.stepline.schemas.Progress;
import dev.stepline.schemas.avro.InstructionBatch;
import dev.stepline.testing.Cli;
import dev.stepline.testing.TraceFile;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.CopyOnWriteArrayList;
import org.apache.avro.specific.SpecificRecord;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class AlignmentTest {
  private static final String LOAD = access("LDG.E", 4, GLOBAL, 128);

  @TempDir Path folder;
  private Path trace;
  private TracerFiles tracer;

  /** Two steps of 1 ms, with kernels of 10, 20, 300 and 40 microseconds. */
  @BeforeEach
  void writeTimedRun() throws IOException {
    TraceFile timed = new TraceFile();
    for (int step = 0; step < 2; step++) {
      long us = 1000L * step;
      timed
          .range("vllm_step_" + step, us, 1000)
          .kernel("norm", us + 1, us + 10, 10)
          .kernel("rope", us + 5, us + 100, 20)
          .kernel("void ops::gather<float>(float*)", us + 10, us + 200, 300)
          .kernel("norm", us + 15, us + 600, 40);
    }
    trace = timed.writeTo(folder.resolve("trace.json"));
    tracer = new TracerFiles(folder.resolve("traces"));
  }

  private void traceStepOne(String... names) throws IOException {
    for (String name : names) {
      tracer.timedKernel(name.equals("gather") ? "_ZN3ops6gatherIfEEvPT_" : name, LOAD, EXIT);
    }
    tracer.steps(new int[] {1, 1, names.length + 1});
  }

  private static List<String> durations(JsonNode result) {
    return result
        .get("kernels")
        .valueStream()
        .map(
            kernel ->
                kernel.get("name").asText().replaceAll(".*::|<.*", "")
                    + " "
                    + kernel.get("duration_ns"))
        .toList();
  }

  @Test
  void twinsGiveTimesBandwidthAndTheOrderOfFindings() throws IOException {
    traceStepOne("norm", "rope", "gather", "norm");
    JsonNode result = read(trace, tracer.folder);
    assertThat(durations(result)).containsExactly("gather 300000", "norm 25000", "rope 20000");
    assertThat(column(result.get("kernels"), "time_share")).containsExactly("0.3", "0.05", "0.02");
    // 128 bytes in 20 microseconds.
    assertThat(result.at("/kernels/2/bytes_per_second").asLong()).isEqualTo(6_400_000);
    assertThat(Cli.run("findings", "--json", trace, tracer.folder).json())
        .filteredOn(each -> each.get("rule").asText().equals("uncoalesced-access"))
        .extracting(each -> each.get("kernel").asText())
        .containsExactly("void ops::gather<float>(float*)", "norm", "rope");
    assertThat(Cli.steps(trace, tracer.folder).get("steps"))
        .isEqualTo(Cli.steps(trace).get("steps"));
  }

  @Test
  void aMissingOrExtraKernelShiftsNothing() throws IOException {
    traceStepOne("norm", "extra", "gather", "norm");
    JsonNode result = read(trace, tracer.folder);
    assertThat(durations(result)).containsExactly("gather 300000", "norm 25000", "extra null");
    assertThat(column(result.get("unmatched_traced"), "name")).containsExactly("extra");
    assertThat(column(result.get("unmatched_timed"), "seq")).containsExactly("1");
    assertThat(Cli.run("instructions", trace, tracer.folder).succeeded().out())
        .contains("traced id 2", "timed seq 1", "the tracer saw no such launch");
  }

  @Test
  void aKernelWithTwoPossibleTwinsOrAnotherGridGetsNone() throws IOException {
    tracer.timedKernel("norm", EXIT);
    tracer.kernelOf("rope", "3/128", EXIT);
    tracer.steps(new int[] {0, 1, 2}, new int[] {1, 2, 3});
    JsonNode result = read(trace, tracer.folder);
    assertThat(durations(result)).containsExactly("norm null", "rope null");
    assertThat(column(result.get("unmatched_traced"), "reason"))
        .containsExactly(
            "several equal kernels could be its twin",
            "a timed kernel of that name has another grid or block: 2 of 128");
  }

  @Test
  void withNoStepRecordsTheWholeTraceIsLinedUp() throws IOException {
    for (String name : List.of("norm", "norm", "rope")) {
      tracer.timedKernel(name, EXIT);
    }
    // Only the second step's rope comes after two norms, but any two of the three before it could
    // be those.
    assertThat(durations(read(trace, tracer.folder))).containsExactly("rope 20000", "norm null");
  }

  @Test
  void timedKernelsBeyondTheListAreStillCounted() throws IOException {
    tracer.timedKernel("other", EXIT);
    JsonNode result = read(TraceFile.ofSteps(1200, 0).writeTo(trace), tracer.folder);
    assertThat(result.get("unmatched_timed")).hasSize(1000);
    assertThat(result.get("notices").toString())
        .contains("1,200 timed kernels have no twin", "the first of them");
  }

  @Test
  void theRunFolderHasTheAlignmentTheTracesAndThePage() throws Exception {
    traceStepOne("norm", "rope", "gather", "norm");
    Files.writeString(tracer.folder.resolve("kernel-2.trace"), "");
    Path out = folder.resolve("run");
    Path recording = folder.resolve("recording");
    Cli.run("run", trace, tracer.folder, "--out", out, "--record", recording).succeeded();
    assertThat(read(out)).isEqualTo(read(trace, tracer.folder)).isEqualTo(read(recording));
    JsonNode alignment = Cli.JSON.readTree(out.resolve("trace_alignment.json").toFile());
    assertThat(alignment.at("/provenance/traced_steps")).hasToString("[[0,1]]");
    assertThat(column(alignment.get("kernels"), "seq")).containsExactly("0", "2", "3");
    assertThat(column(alignment.at("/unmatched/tracer"), "trace_file"))
        .containsExactly("kernel-2.trace");
    assertThat(column(alignment.at("/unmatched/timeline"), "name")).containsExactly("rope");
    assertThat(alignment.at("/steps/0/exact").asBoolean(true)).isFalse();
    JsonNode timed =
        Cli.JSON.readTree(out.resolve("corrected_timeline.json").toFile()).at("/steps/1/kernels");
    for (JsonNode pair : alignment.get("kernels")) {
      assertThat(out.resolve("traced/traces").resolve(pair.get("trace_file").asText()))
          .isNotEmptyFile();
      assertThat(timed.get(pair.get("seq").asInt()).get("name")).isEqualTo(pair.get("name"));
    }
    assertThat(read(trace, out.resolve("traced")).get("kernels"))
        .isEqualTo(read(out).get("kernels"));
  }

  @Test
  void aTracerIsFollowedWhileItWrites() throws Exception {
    List<SpecificRecord> sent = new CopyOnWriteArrayList<>();
    Path growing = tracer.begin("norm", "2/128");
    append(growing, raw(LOAD) + "0 0 0 0 0ff0 ffff");
    try (Spool spool = new Spool()) {
      RunEvents events =
          FileImport.read(List.of(trace), ImportOptions.defaults(), spool, Progress.NONE);
      InstructionImport.follow(tracer.folder, Duration.ofSeconds(1), events);
      ResultCollector collector = new ResultCollector();
      RunAnalysis analysis =
          new RunAnalysis(RunMemory.volatileOnly(), RuleSettings.DEFAULTS, collector::accept);
      events.forEach(
          Progress.NONE,
          "",
          event -> {
            // The tracer goes on only once its first line has been sent.
            if (event instanceof InstructionBatch batch
                && !batch.getParts().isEmpty()
                && sent.isEmpty()) {
              sent.add(event);
              finishTracing(growing);
            }
            analysis.accept(event);
          });
      assertThat(collector.result().traced().launches())
          .extracting(each -> each.getCounts().getInstructions() + " " + each.getTwin().getSeq())
          .containsExactly("2 0", "1 1");
    }
  }

  private void finishTracing(Path growing) {
    try {
      append(growing, "ffff 0 EXIT 0 0\n");
      tracer.end(2);
      tracer.timedKernel("rope", EXIT);
      tracer.steps(new int[] {1, 1, 3});
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }

  @Test
  void followingEndsInARunOrSaysThatNothingCame() throws IOException {
    Path out = folder.resolve("run");
    Cli.run("run", trace, tracer.folder, "--follow", "--follow-quiet", "100ms", "--out", out)
        .refused("traces", "no tracer has written");
    traceStepOne("norm", "rope", "gather", "norm");
    Cli.run("run", trace, tracer.folder, "--follow", "--follow-quiet", "100ms", "--out", out)
        .succeeded();
    assertThat(read(out).get("kernels")).isEqualTo(read(trace, tracer.folder).get("kernels"));
  }
}
