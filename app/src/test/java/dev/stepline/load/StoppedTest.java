package dev.stepline.load;

import static dev.stepline.load.Bench.arguments;
import static dev.stepline.load.Bench.run;
import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static org.assertj.core.api.Assertions.assertThat;

import dev.stepline.analysis.load.LoadFigures;
import dev.stepline.analysis.load.PhaseFigures;
import dev.stepline.cli.Main;
import dev.stepline.producers.load.ApiKey;
import dev.stepline.producers.load.Backend;
import dev.stepline.producers.load.LoadTarget;
import dev.stepline.producers.load.ServerUrl;
import dev.stepline.schemas.AvroTrust;
import dev.stepline.schemas.avro.RequestRecord;
import dev.stepline.schemas.avro.TimelineEntry;
import dev.stepline.schemas.avro.TimelinePart;
import dev.stepline.schemas.avro.TimelineRecord;
import dev.stepline.testing.Background;
import dev.stepline.testing.Child;
import dev.stepline.workflow.LoadJob;
import dev.stepline.workflow.LoadPlan;
import dev.stepline.workflow.LoadTester;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;
import org.apache.avro.file.DataFileReader;
import org.apache.avro.specific.SpecificDatumReader;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** A test that is stopped keeps what it has. */
class StoppedTest {

  private static final String KEY = "sk-test-0123456789";

  @TempDir Path folder;

  /** Refuses one request, answers four, and never ends another. */
  private static void answerAndThenStall(Exchange exchange) throws Exception {
    if (exchange.number == 0) {
      exchange.refuse(429, "too many for " + KEY);
    } else if (exchange.number < 5) {
      exchange.stream(0, 0, 1);
    } else {
      exchange.text("so");
      exchange.waitUntil(600_000);
    }
  }

  @Test
  void aSignalStillSendsTheRequestsThroughKafkaToARunWithNoKeyInIt() throws Exception {
    Path out = folder.resolve("run");
    try (var server = new ScriptedServer(StoppedTest::answerAndThenStall);
        Child bench =
            Child.stepline(
                folder,
                Map.of("STEPLINE_API_KEY", KEY),
                arguments(
                    server, "bench --concurrency 2 --warm-up 0 --max-tokens 3", "--out", out))) {
      Background.until(() -> server.seen().size() == 7 || !bench.isAlive());
      // A shell starts background jobs with SIGINT ignored, and both take the same path.
      bench.signal("TERM");

      assertThat(bench.finish()).as(bench.said()).isEqualTo(130);
      assertThat(bench.said())
          .contains("5 requests, 1 failed", "12 output", "leave out 2 requests", "Report: ")
          .doesNotContain(KEY);
      List<RequestRecord> requests = storedRequests(out);
      assertThat(requests)
          .map(RequestRecord::getRequestId)
          .containsExactlyInAnyOrderElementsOf(server.seen().stream().map(Exchange::id).toList());
      assertThat(requests.toString()).contains("too many for [key]");
      try (Stream<Path> files = Files.list(out)) {
        assertThat(files)
            .allSatisfy(file -> assertThat(file).content(ISO_8859_1).doesNotContain(KEY));
      }

      run(server, "bench", "--out", out).refused("a run is already there");
      assertThat(server.seen()).hasSize(7);
    }
  }

  @Test
  void aSignalWhileTheRunIsBeingStoredStillPrintsTheJsonOnce() throws Exception {
    Path temporary = Files.createDirectory(folder.resolve("tmp"));
    try (var server = new ScriptedServer(exchange -> exchange.stream(0, 0, 1));
        Child bench =
            Child.java(
                folder,
                Map.of(),
                List.of(
                    "-Djava.io.tmpdir=" + temporary, "-cp", System.getProperty("java.class.path")),
                Main.class,
                arguments(
                    server,
                    "bench --requests 4 --warm-up 0 --max-tokens 3 --json",
                    "--out",
                    folder.resolve("run")))) {
      Background.until(() -> hasBrokerFolder(temporary) || !bench.isAlive());
      bench.signal("TERM");

      assertThat(bench.finish()).as(bench.said()).isEqualTo(143);
      assertThat(bench.said())
          .containsOnlyOnce("\"phases\"")
          .containsPattern("\"output_tokens\" ?: ?12")
          .doesNotContain("Report: ");
    }
  }

  private static boolean hasBrokerFolder(Path temporary) throws IOException {
    try (Stream<Path> entries = Files.list(temporary)) {
      return entries.anyMatch(path -> path.getFileName().toString().startsWith("stepline-kafka-"));
    }
  }

  private static List<RequestRecord> storedRequests(Path run) throws IOException {
    AvroTrust.ensure();
    List<RequestRecord> requests = new ArrayList<>();
    try (var records =
        new DataFileReader<TimelineRecord>(
            run.resolve("timeline.avro").toFile(),
            new SpecificDatumReader<>(TimelineRecord.class))) {
      for (TimelineRecord record : records) {
        if (record.getBody() instanceof TimelinePart part) {
          part.getEntries().stream()
              .map(TimelineEntry::getValue)
              .filter(RequestRecord.class::isInstance)
              .forEach(value -> requests.add((RequestRecord) value));
        }
      }
    }
    return requests;
  }

  @Test
  void theJavaApiStopsFromAnotherThreadAndBeginsNoFurtherPhase() throws Exception {
    LoadTester tester = new LoadTester();
    try (var server =
        new ScriptedServer(
            exchange -> {
              if (exchange.number == 5) {
                tester.stop();
              }
              answerAndThenStall(exchange);
            })) {
      LoadTarget target =
          new LoadTarget("m", Backend.VLLM, ServerUrl.of(server.url(), null), ApiKey.NONE);
      LoadFigures figures = tester.run(LoadJob.of(target, LoadPlan.ofScenario("batch"))).figures();

      assertThat(figures.phases())
          .singleElement()
          .extracting(PhaseFigures::requests, PhaseFigures::cancelled)
          .containsExactly(2L, 1L);
      assertThat(figures.passed()).isFalse();
    }
  }

  @Test
  void aTrialThatWasStoppedHasNotMissedTheSla() throws Exception {
    Thread test = Thread.currentThread();
    try (var server =
        new ScriptedServer(
            exchange -> {
              if (exchange.number == 3) {
                test.interrupt();
              }
              exchange.stream(exchange.number < 3 ? 0 : 600_000, 0, 1);
            })) {
      String out =
          run(server, "bench --search --requests 1 --max-tokens 1 --warm-up 0 --sla ttft=1min")
              .out();
      assertThat(Thread.interrupted()).isTrue();
      assertThat(out)
          .containsPattern("concurrency 1 .* met")
          .containsPattern("concurrency 2 .* stopped");
    }
  }
}
