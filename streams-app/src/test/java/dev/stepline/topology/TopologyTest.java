package dev.stepline.topology;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import dev.stepline.analysis.TestRun;
import dev.stepline.schemas.Batches;
import dev.stepline.schemas.Counter;
import dev.stepline.schemas.EventCodec;
import dev.stepline.schemas.EventSerde;
import dev.stepline.schemas.KafkaAccess;
import dev.stepline.schemas.Topics;
import dev.stepline.schemas.avro.CorrectionMode;
import dev.stepline.schemas.avro.Finding;
import dev.stepline.schemas.avro.Reject;
import dev.stepline.schemas.avro.RunRecord;
import dev.stepline.schemas.avro.Seal;
import dev.stepline.schemas.avro.StepBatch;
import dev.stepline.schemas.avro.TimelineRecord;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import org.apache.avro.specific.SpecificRecord;
import org.apache.kafka.common.header.Headers;
import org.apache.kafka.common.header.internals.RecordHeaders;
import org.apache.kafka.common.serialization.ByteArraySerializer;
import org.apache.kafka.common.serialization.StringDeserializer;
import org.apache.kafka.common.serialization.StringSerializer;
import org.apache.kafka.streams.TopologyTestDriver;
import org.apache.kafka.streams.state.KeyValueIterator;
import org.apache.kafka.streams.state.KeyValueStore;
import org.apache.kafka.streams.test.TestRecord;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class TopologyTest {
  private TopologyTestDriver driver;
  private final TestRun run = new TestRun(CorrectionMode.NONE);

  @BeforeEach
  void start(@TempDir Path state) {
    driver =
        new TopologyTestDriver(
            SteplineTopology.build(null),
            SteplineTopology.config(KafkaAccess.at("unused:0"), "test", state));
    run.step(0, 0, 10);
    run.kernel(0, "only", 1, 2, 5 * TestRun.MS);
  }

  @AfterEach
  void stop() {
    driver.close();
  }

  @Test
  void unreadableRecordsAreRejectedWithTheirReasonAndTheRestGoesOn() {
    List<SpecificRecord> events = run.events(10);
    send(Topics.KERNELS, TestRun.ID, "rubbish".getBytes(UTF_8), new RecordHeaders());
    send(Topics.STEPS, TestRun.ID, null, new RecordHeaders());
    send(
        Topics.STEPS,
        "another-run",
        EventSerde.encode(events.get(1), new RecordHeaders()),
        new RecordHeaders());
    send(
        Topics.NVML,
        null,
        EventSerde.encode(events.get(1), new RecordHeaders()),
        new RecordHeaders());
    events.forEach(event -> send(event, null));

    List<Reject> rejects = read(Topics.REJECTS, Reject.class);
    assertThat(rejects)
        .extracting(Reject::getTopic)
        .containsExactly(Topics.KERNELS, Topics.STEPS, Topics.STEPS, Topics.NVML);
    assertThat(rejects.stream().map(Reject::getReason).collect(Collectors.joining()))
        .containsSubsequence("not Avro", "no value", "the key must be", "unknown schema");
    assertThat(read(Topics.TIMELINES, TimelineRecord.class)).isEqualTo(run.analyse().records);
  }

  @Test
  void findingsGoOutAsAvroAndAsJson() {
    run.events(10).forEach(event -> send(event, null));
    Finding finding = read(Topics.FINDINGS, Finding.class).get(0);
    assertThat(
            driver
                .createOutputTopic(
                    Topics.FINDINGS_JSON, new StringDeserializer(), new StringDeserializer())
                .readValue())
        .contains("\"id\":\"" + finding.getId() + "\"", "\"rule\":\"dominant-kernel\"")
        .endsWith("}");
  }

  @Test
  void aFailureEndsItsOwnRunWithASealAndNoOther() {
    List<SpecificRecord> events = run.events(10);
    // More batches wait for their record than stay on the heap, and the store loses them.
    for (int number = 0; number < 20; number++) {
      StepBatch batch = StepBatch.newBuilder((StepBatch) events.get(1)).build();
      batch.getHeader().setRunId("broken");
      batch.getHeader().setNumber(number);
      send(batch, null);
    }
    keys().stream().filter(key -> key.matches(".*/early/\\d+")).forEach(store()::delete);
    send(RunRecord.newBuilder((RunRecord) events.get(0)).setRunId("broken").build(), null);
    events.forEach(event -> send(event, null));

    assertThat(read(Topics.REJECTS, Reject.class))
        .singleElement()
        .satisfies(reject -> assertThat(reject.getReason()).contains("the analysis failed"));
    assertThat(keys()).noneMatch(key -> key.startsWith("open/"));
    Map<String, List<TimelineRecord>> byRun =
        read(Topics.TIMELINES, TimelineRecord.class).stream()
            .collect(Collectors.groupingBy(TimelineRecord::getRunId));
    assertThat(byRun.get(TestRun.ID)).isEqualTo(run.analyse().records);
    Seal seal = (Seal) byRun.get("broken").get(byRun.get("broken").size() - 1).getBody();
    assertThat(seal.getLast()).isTrue();
    assertThat(Counter.FAILED_ANALYSES.in(seal.getCounters())).isOne();
    assertThat(seal.getFindings().get(0).getRule()).isEqualTo("analysis-failed");
    assertThat(read(Topics.FINDINGS, Finding.class)).contains(seal.getFindings().get(0));
  }

  @Test
  void batchesWhoseRecordNeverComesAreDroppedAndNamed() {
    List<SpecificRecord> events = run.events(10);
    events.subList(1, events.size()).forEach(event -> send(event, null));
    assertThat(keys()).contains("open/" + TestRun.ID);
    send(Batches.abandonRecord(TestRun.ID), null);
    send(Batches.abandonRecord(TestRun.ID), null);

    assertThat(keys()).isEmpty();
    assertThat(read(Topics.REJECTS, Reject.class))
        .singleElement()
        .satisfies(
            reject -> assertThat(reject.getReason()).endsWith("dropped: " + (events.size() - 1)));
    send(events.get(0), null);
    send(Batches.abandonRecord(TestRun.ID), null);
    events.forEach(event -> send(event, null));
    assertThat(read(Topics.TIMELINES, TimelineRecord.class)).isEqualTo(run.analyse().records);
  }

  @Test
  void onlyTheLatestFinishedRunsLeaveAMark() {
    run.events(10).forEach(event -> send(event, null));
    assertThat(read(Topics.TIMELINES, TimelineRecord.class)).isNotEmpty();
    RunIndex index = new RunIndex(store());
    IntStream.range(1, RunIndex.MOST_FINISHED).forEach(n -> index.addFinished("run " + n));
    run.events(10).forEach(event -> send(event, null));
    assertThat(read(Topics.TIMELINES, TimelineRecord.class)).isEmpty();
    assertThat(keys()).hasSize(RunIndex.MOST_FINISHED + 2);

    index.addFinished("one more");
    assertThat(keys())
        .hasSize(RunIndex.MOST_FINISHED + 1)
        .noneMatch(key -> key.contains(TestRun.ID));
  }

  private KeyValueStore<String, byte[]> store() {
    return driver.getKeyValueStore(RunProcessor.STORE);
  }

  private List<String> keys() {
    List<String> keys = new ArrayList<>();
    try (KeyValueIterator<String, byte[]> all = store().all()) {
      all.forEachRemaining(entry -> keys.add(entry.key));
    }
    return keys;
  }

  @Test
  void anotherOwnersRecordsAreLeftAlone() {
    run.events(10).forEach(event -> send(event, "someone-else"));
    assertThat(driver.producedTopicNames()).isEmpty();
  }

  private void send(SpecificRecord event, String owner) {
    Headers headers = new RecordHeaders();
    Topics.markOwner(headers, owner);
    send(Topics.of(event), Batches.runIdOf(event), EventSerde.encode(event, headers), headers);
  }

  private void send(String topic, String key, byte[] value, Headers headers) {
    driver
        .createInputTopic(topic, new StringSerializer(), new ByteArraySerializer())
        .pipeInput(new TestRecord<>(key, value, headers));
  }

  private <T extends SpecificRecord> List<T> read(String topic, Class<T> type) {
    return driver
        .createOutputTopic(topic, new StringDeserializer(), new EventSerde<>(EventCodec.of(type)))
        .readValuesToList();
  }
}
