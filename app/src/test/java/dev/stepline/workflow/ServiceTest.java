package dev.stepline.workflow;

import static org.assertj.core.api.Assertions.assertThat;

import dev.stepline.analysis.RunAnalysis;
import dev.stepline.analysis.settings.RuleSettings;
import dev.stepline.analysis.state.RunMemory;
import dev.stepline.connectors.Cleanup;
import dev.stepline.connectors.folder.FileSet;
import dev.stepline.connectors.folder.RunFolder;
import dev.stepline.connectors.sink.TimelineTopic;
import dev.stepline.connectors.storage.S3Options;
import dev.stepline.producers.events.RunEvents;
import dev.stepline.producers.kafka.EventPublisher;
import dev.stepline.producers.simulator.Scenario;
import dev.stepline.producers.simulator.Simulator;
import dev.stepline.producers.spool.Spool;
import dev.stepline.schemas.EventCodec;
import dev.stepline.schemas.KafkaAccess;
import dev.stepline.schemas.Progress;
import dev.stepline.schemas.Topics;
import dev.stepline.schemas.avro.Seal;
import dev.stepline.schemas.avro.TimelineRecord;
import dev.stepline.testing.Cli;
import dev.stepline.testing.Servers;
import dev.stepline.testing.TraceFile;
import dev.stepline.topology.SteplineTopology;
import java.net.InetSocketAddress;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Properties;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.stream.IntStream;
import org.apache.avro.specific.SpecificRecord;
import org.apache.kafka.clients.producer.ProducerInterceptor;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.streams.KafkaStreams;
import org.apache.kafka.streams.errors.StreamsUncaughtExceptionHandler;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.api.io.TempDir;

/** The topology and the sink on a real broker. */
@Timeout(240)
class ServiceTest {
  @TempDir Path folder;

  /** Fails the stream thread once, after it has written some timeline parts and not committed. */
  public static final class FailMidTransaction implements ProducerInterceptor<byte[], byte[]> {
    static final AtomicInteger PARTS_LEFT = new AtomicInteger(8);

    @Override
    public ProducerRecord<byte[], byte[]> onSend(ProducerRecord<byte[], byte[]> record) {
      if (record.topic().equals(Topics.TIMELINES) && PARTS_LEFT.decrementAndGet() == 0) {
        // Kafka swallows an interceptor's exceptions, but not its errors.
        throw new AssertionError("injected");
      }
      return record;
    }

    @Override
    public void close() {}

    @Override
    public void configure(Map<String, ?> configs) {}
  }

  @Test
  void aFailureInsideATransactionLosesAndRepeatsNothing() throws Exception {
    String owner = "exactly-once";
    try (Cleanup cleanup = new Cleanup()) {
      Cluster cluster = Cluster.open(KafkaAccess.at(Servers.kafka()), cleanup);
      RunEvents events = Simulator.simulate(Scenario.demo(7), cleanup.open(Spool::new)).events();
      List<TimelineRecord> expected = new ArrayList<>();
      events.forEach(
          Progress.NONE, "", new RunAnalysis(RunMemory.volatileOnly(), expected::add)::accept);
      KafkaPass.publish(events, cluster, owner, Progress.NONE);

      Properties config = SteplineTopology.config(cluster.access(), owner, folder);
      config.put("producer.interceptor.classes", FailMidTransaction.class.getName());
      config.put("consumer.max.poll.records", 1);
      config.put("commit.interval.ms", 20);
      config.put("consumer.session.timeout.ms", 6000);
      KafkaStreams streams =
          cleanup.open(() -> new KafkaStreams(SteplineTopology.build(owner), config));
      AtomicInteger failures = new AtomicInteger();
      streams.setUncaughtExceptionHandler(
          error -> {
            failures.incrementAndGet();
            return StreamsUncaughtExceptionHandler.StreamThreadExceptionResponse.REPLACE_THREAD;
          });
      streams.start();

      List<TimelineRecord> committed = new ArrayList<>();
      var consumer = cleanup.open(() -> TimelineTopic.consumer(cluster.access(), null));
      consumer.assign(cluster.endOffsetsOf(List.of(Topics.TIMELINES)).keySet());
      while (committed.stream().noneMatch(record -> record.getBody() instanceof Seal)) {
        for (var record : consumer.poll(Duration.ofMillis(100))) {
          if (Topics.isOwnedBy(record.headers(), owner)) {
            committed.add(TimelineTopic.decode(record));
          }
        }
      }
      assertThat(failures).hasValue(1);
      assertThat(committed).hasSameSizeAs(expected);
      var codec = EventCodec.of(TimelineRecord.class);
      IntStream.range(0, expected.size())
          .forEach(
              i ->
                  assertThat(codec.encode(committed.get(i)))
                      .isEqualTo(codec.encode(expected.get(i))));
    }
  }

  @Test
  void aRunThatSpansARestartComesOutWholeWithNoFurtherTraffic() throws Exception {
    try (Cleanup cleanup = new Cleanup()) {
      Cluster cluster = Cluster.open(KafkaAccess.at(Servers.kafka()), cleanup);
      RunEvents simulated = Simulator.simulate(Scenario.demo(8), cleanup.open(Spool::new)).events();
      List<SpecificRecord> events = new ArrayList<>();
      simulated.forEach(Progress.NONE, "", events::add);
      EventPublisher publisher = cleanup.open(() -> new EventPublisher(cluster.access(), null));
      SpecificRecord last = events.remove(events.size() - 1);
      events.forEach(publisher::send);
      publisher.flush();
      Path trace = TraceFile.ofSteps(3, 0).writeTo(folder.resolve("trace.json"));
      String id =
          Cli.run("publish", trace, "--bootstrap", Servers.kafka()).succeeded().out().strip();
      serveUntilWritten(id);
      assertThat(Cli.steps(folder.resolve("out").resolve(id))).isEqualTo(Cli.steps(trace));

      publisher.send(last);
      publisher.flush();
      String simulatedId = simulated.record().getRunId();
      serveUntilWritten(simulatedId);
      assertThat(
              new Stepline()
                  .read(Inputs.of(folder.resolve("out").resolve(simulatedId).toString()))
                  .steps())
          .isEqualTo(new InputLoader(S3Options.DEFAULTS, Progress.NONE).analyse(simulated).steps());
      assertThat(folder.resolve("out").toFile().list())
          .containsExactlyInAnyOrder(".stepline", ".stepline-service", id, simulatedId);
    }
  }

  private void serveUntilWritten(String runId) throws InterruptedException {
    Stepline stepline =
        new Stepline(KafkaAccess.at(Servers.kafka()), S3Options.DEFAULTS, Progress.NONE);
    Thread service =
        new Thread(
            () ->
                stepline.serve(
                    new ServeOptions(
                        folder.resolve("out").toString(),
                        FileSet.ALL,
                        null,
                        new WebOptions(new InetSocketAddress("127.0.0.1", 0)),
                        null,
                        ServeOptions.DEFAULT_GIVE_UP_AFTER,
                        ServeOptions.DEFAULT_FORGET_AFTER,
                        AlertOptions.NONE,
                        RuleSettings.DEFAULTS,
                        ServeOptions.Role.ALL,
                        null),
                    message -> {}));
    service.start();
    try {
      while (!Files.exists(folder.resolve("out").resolve(runId).resolve(RunFolder.MANIFEST))) {
        assertThat(service.isAlive()).isTrue();
        Thread.sleep(50);
      }
    } finally {
      service.interrupt();
      service.join();
    }
  }
}
