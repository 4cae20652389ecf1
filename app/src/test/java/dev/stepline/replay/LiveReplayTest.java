package dev.stepline.replay;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import com.fasterxml.jackson.databind.JsonNode;
import dev.stepline.connectors.Cleanup;
import dev.stepline.connectors.folder.RunFolder;
import dev.stepline.connectors.folder.RunSeries;
import dev.stepline.connectors.recording.Entries;
import dev.stepline.connectors.recording.Label;
import dev.stepline.connectors.recording.Recording;
import dev.stepline.connectors.recording.RecordingWriter;
import dev.stepline.connectors.recording.Slice;
import dev.stepline.connectors.storage.S3Options;
import dev.stepline.connectors.storage.Storage;
import dev.stepline.producers.kafka.EventPublisher;
import dev.stepline.producers.simulator.Fault;
import dev.stepline.producers.simulator.VirtualDeployment;
import dev.stepline.schemas.Batches;
import dev.stepline.schemas.EventCodec;
import dev.stepline.schemas.EventSerde;
import dev.stepline.schemas.KafkaAccess;
import dev.stepline.schemas.Text;
import dev.stepline.schemas.Topics;
import dev.stepline.schemas.avro.KafkaPlace;
import dev.stepline.schemas.avro.NvmlBatch;
import dev.stepline.schemas.avro.RawMessage;
import dev.stepline.schemas.avro.RecordingEntry;
import dev.stepline.schemas.avro.RunRecord;
import dev.stepline.schemas.avro.StreamState;
import dev.stepline.testing.Background;
import dev.stepline.testing.Child;
import dev.stepline.testing.Cli;
import dev.stepline.testing.Servers;
import dev.stepline.workflow.EmbeddedBroker;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardOpenOption;
import java.time.Duration;
import java.time.Instant;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.UUID;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import org.apache.avro.Schema;
import org.apache.avro.SchemaNormalization;
import org.apache.avro.specific.SpecificRecord;
import org.apache.kafka.clients.admin.Admin;
import org.apache.kafka.clients.admin.GroupListing;
import org.apache.kafka.clients.admin.OffsetSpec;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.serialization.ByteArraySerializer;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.TestInstance;
import org.junit.jupiter.api.Timeout;

/** A service that records, is killed, gives up on a host and meets bad records; and its replays. */
@Timeout(300)
@TestInstance(TestInstance.Lifecycle.PER_CLASS)
class LiveReplayTest {
  private static final String THRESHOLD = "step-regression.slower=12%";
  private static final byte[] POISON = {1, 2, 3};

  private final Cleanup cleanup = new Cleanup();
  private Path folder;
  private Path live;
  private Path recording;
  private KafkaAccess kafka;
  private String runId;
  private String otherRunId;
  private Instant midway;
  private byte[] laterValue;
  private boolean rankOneIsAway;

  @BeforeAll
  void serve() throws Exception {
    folder = cleanup.temporaryFolder("stepline-test-replay-");
    live = folder.resolve("live");
    recording = folder.resolve("recording");
    kafka =
        KafkaAccess.at(
            cleanup.open(() -> EmbeddedBroker.start(folder.resolve("kafka"))).bootstrap());
    Object[] serve = {
      "serve",
      "--bootstrap",
      kafka.bootstrap(),
      "--out",
      live,
      "--record",
      recording,
      "--listen",
      "127.0.0.1:0",
      "--give-up-after",
      "3s",
      "--threshold",
      THRESHOLD
    };
    try (Child first = Child.stepline(folder, Map.of(), serve).await("Serving");
        EventPublisher publisher = new EventPublisher(kafka, null)) {
      VirtualDeployment run =
          new VirtualDeployment(
              5,
              2,
              List.of(new Fault(Fault.Kind.SLOW_KERNEL, Duration.ofSeconds(40))),
              event -> send(publisher, event));
      advance(run, 30, publisher);
      midway = Instant.now().plusMillis(1);
      Background.until(() -> Recordings.entriesOf(recording).size() > 100);
      advance(run, 15, publisher);
      first.close();
      Files.write(
          Recordings.filesOf(recording).get(0), new byte[] {2, 90, 7}, StandardOpenOption.APPEND);
      publishOddities();
      try (Background second = new Background(serve)) {
        second.await("Serving");
        advance(run, 20, publisher);
        rankOneIsAway = true;
        advance(run, 5, publisher);
        Background.until(
            () -> Recordings.entriesOf(recording).stream().anyMatch(LiveReplayTest::isMarker));
        rankOneIsAway = false;
        advance(run, 10, publisher);
        run.end();
        publisher.flush();
        Background.until(() -> hasEnded(runId) && hasEnded(otherRunId));
      }
    }
  }

  @AfterAll
  void stop() {
    cleanup.close();
  }

  private void send(EventPublisher publisher, SpecificRecord event) {
    runId = Batches.runIdOf(event);
    if (!rankOneIsAway || Batches.headerOf(event).getStream().getIndex() == 0) {
      publisher.send(event);
    }
  }

  private static void advance(VirtualDeployment run, int seconds, EventPublisher publisher) {
    IntStream.range(0, seconds).forEach(second -> run.runOneSecond());
    publisher.flush();
  }

  private static boolean isMarker(RecordingEntry entry) {
    return entry.getContent() instanceof NvmlBatch batch
        && batch.getHeader().getState() == StreamState.ABANDONED;
  }

  private boolean hasEnded(String id) {
    Storage series = Recordings.at(live.resolve(id));
    return RunSeries.segmentsAt(series).stream()
        .map(series::child)
        .anyMatch(
            segment ->
                segment.exists(RunFolder.MANIFEST)
                    && RunFolder.readManifest(segment).get("last_segment").asBoolean());
  }

  /** A poison record, an aborted one, and a second run whose record is of a later release. */
  private void publishOddities() throws IOException {
    List<RecordingEntry> other = Recordings.liveRun(6, 3);
    RunRecord record = (RunRecord) other.get(0).getContent();
    otherRunId = record.getRunId();
    String ours = SchemaNormalization.toParsingForm(record.getSchema());
    String later =
        ours.substring(0, ours.length() - 2) + ",{\"name\":\"extra\",\"type\":\"int\"}]}";
    byte[] value = EventCodec.of(RunRecord.class).encode(record);
    laterValue =
        ByteBuffer.wrap(Arrays.copyOf(value, value.length + 1))
            .order(ByteOrder.LITTLE_ENDIAN)
            .putLong(2, SchemaNormalization.parsingFingerprint64(new Schema.Parser().parse(later)))
            .array();
    Map<String, Object> config = new HashMap<>(kafka.config(Map.of()));
    config.put("transactional.id", "oddities");
    try (var producer =
        new KafkaProducer<>(config, new ByteArraySerializer(), new ByteArraySerializer())) {
      producer.initTransactions();
      producer.beginTransaction();
      producer.send(
          new ProducerRecord<>(Topics.STEPS, runId.getBytes(UTF_8), "aborted".getBytes(UTF_8)));
      producer.flush();
      producer.abortTransaction();
      producer.beginTransaction();
      producer.send(new ProducerRecord<>(Topics.KERNELS, runId.getBytes(UTF_8), POISON));
      var declared = new ProducerRecord<>(Topics.RUNS, otherRunId.getBytes(UTF_8), laterValue);
      declared.headers().add(EventSerde.SCHEMA_HEADER, later.getBytes(UTF_8));
      producer.send(declared);
      other.stream()
          .skip(1)
          .forEach(entry -> producer.send(Entries.toKafka((SpecificRecord) entry.getContent())));
      producer.commitTransaction();
    }
  }

  @Test
  void theReplayGivesTheBytesOfTheLiveRun() throws Exception {
    Path again = folder.resolve("again");
    JsonNode result = Cli.run("replay", recording, "--out", again, "--json").json();
    for (String id : List.of(runId, otherRunId)) {
      assertThat(Recordings.results(again.resolve(id)))
          .isEqualTo(Recordings.results(live.resolve(id)));
    }
    assertThat(result.at("/runs/0/segments").asInt()).isGreaterThan(1);
    assertThat(result.at("/runs/0/findings").findValuesAsText("rule"))
        .contains("step-regression", "silent-host");
    assertThat(result.findValuesAsText("partial")).containsExactly("false", "false");
    assertThat(result.get("recording_whole").asBoolean()).isTrue();
    assertThat(result.get("rejected_records").asInt()).isEqualTo(1);
    assertThat(result.at("/rules/thresholds/step-regression.slower").asDouble()).isEqualTo(0.12);
    Cli.run("replay", recording, "--out", again, "--force", "--run", runId).refused("would mix");
  }

  @Test
  void theRestartedRecorderLostAndDoubledNothing() {
    Path copy = folder.resolve("copy");
    long records =
        Cli.run("record", "--bootstrap", kafka.bootstrap(), "--out", copy, "--json")
            .json()
            .get("records")
            .asLong();
    List<RecordingEntry> recorded = Recordings.entriesOf(recording);
    assertThat(recorded).hasSize((int) records);
    assertThat(byPartition(recorded)).isEqualTo(byPartition(Recordings.entriesOf(copy)));
    assertThat(Recordings.filesOf(recording)).hasSize(2);
    assertThat(
            recorded.stream()
                .map(RecordingEntry::getContent)
                .filter(RawMessage.class::isInstance)
                .map(raw -> ((RawMessage) raw).getValue()))
        .containsExactlyInAnyOrder(ByteBuffer.wrap(POISON), ByteBuffer.wrap(laterValue));
    Cli.run("record", "--bootstrap", kafka.bootstrap(), "--out", copy).refused("already there");
    Cli.run("record", "--bootstrap", kafka.bootstrap(), "--out", recording, "--follow")
        .refused("cannot go on with");
    Cli.run(
            "record",
            "--bootstrap",
            kafka.bootstrap(),
            "--out",
            folder.resolve("none"),
            "--run",
            "x")
        .refused("no events of run x");
    assertThat(folder.resolve("none")).doesNotExist();
  }

  @Test
  void aFollowerOnS3GoesOnWhereItStopped() throws Exception {
    String out = "s3://" + Servers.BUCKET + "/recordings/" + UUID.randomUUID();
    Object[] follow = {
      "record",
      "--follow",
      "--bootstrap",
      kafka.bootstrap(),
      "--out",
      out,
      "--s3-endpoint",
      Servers.s3()
    };
    List<RecordingEntry> all = Recordings.entriesOf(recording);
    for (int expected : List.of(all.size(), 0)) {
      Background follower = new Background(follow);
      follower.await("Recording Kafka");
      follower.close();
      assertThat(follower.said()).contains("Recorded " + Text.count(expected, "record"));
    }
    List<RecordingEntry> stored = new ArrayList<>();
    try (Recording copy = new Recording(out, new S3Options(Servers.s3(), null, null))) {
      assertThat(copy.read(stored::add).whole()).isTrue();
    }
    assertThat(byPartition(stored)).isEqualTo(byPartition(all));
  }

  @Test
  void aRecordingSaysWhenKafkaNoLongerGoesOnWhereItEnded() throws Exception {
    String cluster = Recordings.read(recording, entry -> {}).label().cluster();
    for (String earlierCluster : List.of(cluster, "replaced")) {
      Path out = folder.resolve("gap-" + earlierCluster);
      Storage storage = Recordings.at(out);
      try (var writer =
          new RecordingWriter(
              storage,
              new Label("record", Slice.ALL, null, earlierCluster, 0),
              RecordingWriter.Roll.usualFor(storage))) {
        RecordingEntry entry = Recordings.liveRun(9, 0).get(0);
        entry.setPlace(new KafkaPlace(Topics.RUNS, 0, 1_000_000L));
        writer.add(entry);
        writer.finish(true);
      }
      try (Background follower =
          new Background("record", "--follow", "--bootstrap", kafka.bootstrap(), "--out", out)) {
        follower.await("Recording Kafka");
      }
      Recording.Condition condition = Recordings.read(out, entry -> {});
      assertThat(condition.whole()).isFalse();
      assertThat(condition.notices())
          .singleElement()
          .asString()
          .contains("may be missing before recording-000001.avro");
    }
  }

  private static Map<String, List<Long>> byPartition(List<RecordingEntry> entries) {
    return entries.stream()
        .map(RecordingEntry::getPlace)
        .collect(
            Collectors.groupingBy(
                place -> place.getTopic() + place.getPartition(),
                Collectors.mapping(KafkaPlace::getOffset, Collectors.toList())));
  }

  @Test
  void aRangeInKafkaIsReplayedWithNoTraceThere() throws Exception {
    Path part = folder.resolve("part");
    List<Object> before = clusterState();
    JsonNode run =
        Cli.run(
                "replay",
                "--bootstrap",
                kafka.bootstrap(),
                "--run",
                runId,
                "--range",
                midway + "..",
                "--out",
                part,
                "--json")
            .json()
            .at("/runs/0");
    assertThat(clusterState()).isEqualTo(before);
    assertThat(run.get("began_earlier").asBoolean()).isTrue();
    JsonNode steps = Cli.steps(part);
    JsonNode all = Cli.steps(live.resolve(runId));
    assertThat(steps.at("/steps/0/step").asLong()).isPositive();
    assertThat(Cli.column(all, "step")).endsWith(Cli.column(steps, "step").toArray(String[]::new));
    assertThat(steps.get("counters")).isEqualTo(all.get("counters"));
    assertThat(steps.get("notices").toString()).contains("Partial: this run began before");
  }

  /** The topics with their ends, and the groups. */
  private List<Object> clusterState() throws Exception {
    try (Admin admin = Admin.create(kafka.config(Map.of()))) {
      Map<TopicPartition, OffsetSpec> partitions = new HashMap<>();
      admin
          .describeTopics(admin.listTopics().names().get())
          .allTopicNames()
          .get()
          .forEach(
              (name, topic) ->
                  topic
                      .partitions()
                      .forEach(
                          each ->
                              partitions.put(
                                  new TopicPartition(name, each.partition()),
                                  OffsetSpec.latest())));
      Map<TopicPartition, Long> ends = new HashMap<>();
      admin
          .listOffsets(partitions)
          .all()
          .get()
          .forEach((partition, end) -> ends.put(partition, end.offset()));
      return List.of(
          ends,
          admin.listGroups().all().get().stream().map(GroupListing::groupId).sorted().toList());
    }
  }

  @Test
  void noFlagLetsAReplayWriteOverTheService() {
    Path segment =
        live.resolve(runId)
            .resolve(RunSeries.segmentsAt(Recordings.at(live.resolve(runId))).get(0));
    Cli.run("replay", recording, "--out", live, "--force").refused("service's");
    Cli.run("replay", recording, "--out", live.resolve(runId), "--force").refused("service's");
    Cli.run("replay", recording, "--out", live.resolve("live-0123456789abcdef"))
        .refused("service's");
    Cli.run("replay", recording, "--out", segment, "--force").refused("only what a replay wrote");
    Cli.run("replay", live, "--out", folder.resolve("x")).refused("results, not a recording");
  }
}
