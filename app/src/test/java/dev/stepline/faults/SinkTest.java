package dev.stepline.faults;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import com.fasterxml.jackson.databind.JsonNode;
import dev.stepline.connectors.Cleanup;
import dev.stepline.connectors.folder.FileSet;
import dev.stepline.connectors.folder.RunFolder;
import dev.stepline.connectors.folder.SegmentWriter;
import dev.stepline.connectors.sink.TimelineSink;
import dev.stepline.connectors.storage.S3Options;
import dev.stepline.connectors.storage.Storage;
import dev.stepline.schemas.BadInputException;
import dev.stepline.schemas.EventCodec;
import dev.stepline.schemas.KafkaAccess;
import dev.stepline.schemas.Progress;
import dev.stepline.schemas.Topics;
import dev.stepline.schemas.avro.TimelineRecord;
import dev.stepline.testing.Background;
import dev.stepline.testing.Cli;
import dev.stepline.testing.Servers;
import dev.stepline.workflow.EmbeddedBroker;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.UUID;
import java.util.concurrent.CopyOnWriteArrayList;
import org.apache.commons.io.FileUtils;
import org.apache.kafka.clients.admin.Admin;
import org.apache.kafka.clients.admin.NewTopic;
import org.apache.kafka.clients.admin.OffsetSpec;
import org.apache.kafka.clients.admin.RecordsToDelete;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.TopicPartition;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.api.io.TempDir;

/** The sink on a real broker, when one run's records or folder are at fault. */
@Timeout(120)
class SinkTest {
  private static final Cleanup SHARED = new Cleanup();
  private static final Duration SEAL_WITHIN = Duration.ofMinutes(3);
  private static final TopicPartition TIMELINES = new TopicPartition(Topics.TIMELINES, 0);
  private static KafkaAccess kafka;
  private static Admin admin;
  private static Sender sender;

  @TempDir Path folder;
  private final Cleanup cleanup = new Cleanup();
  private final List<String> said = new CopyOnWriteArrayList<>();
  private final String group = UUID.randomUUID().toString();
  private final BrokenTimelines bad = new BrokenTimelines("bad-" + group);
  private final BrokenTimelines good = new BrokenTimelines("good-" + group);
  private long nowMs = System.currentTimeMillis();
  private long endOffset;

  @BeforeAll
  static void startBroker() throws Exception {
    Path data = SHARED.temporaryFolder("stepline-test-kafka-");
    kafka = KafkaAccess.at(SHARED.open(() -> EmbeddedBroker.start(data)).bootstrap());
    admin = SHARED.open(() -> Admin.create(kafka.config(Map.of())));
    admin.createTopics(List.of(new NewTopic(Topics.TIMELINES, 1, (short) 1))).all().get();
    Background.until(
        () ->
            !admin
                .listOffsets(Map.of(TIMELINES, OffsetSpec.latest()))
                .all()
                .toCompletionStage()
                .toCompletableFuture()
                .exceptionally(notYet -> Map.of())
                .get()
                .isEmpty());
    sender = SHARED.open(() -> new Sender(kafka.bootstrap()));
  }

  @AfterAll
  static void stopBroker() {
    SHARED.close();
  }

  @AfterEach
  void stopSinks() throws Exception {
    cleanup.close();
    admin.deleteRecords(Map.of(TIMELINES, RecordsToDelete.beforeOffset(endOffset))).all().get();
  }

  private TimelineSink sink() throws IOException {
    var settings =
        new TimelineSink.Settings(
            group,
            Storage.at(folder.resolve("out").toString(), S3Options.DEFAULTS),
            FileSet.ALL,
            Files.createDirectories(scratch()),
            SEAL_WITHIN);
    return cleanup.open(() -> new TimelineSink(kafka, settings, said::add));
  }

  private Path scratch() {
    return folder.resolve("scratch");
  }

  private void send(List<TimelineRecord> records) throws Exception {
    for (TimelineRecord record : records) {
      endOffset =
          1
              + sender
                  .sendAndWait(
                      new ProducerRecord<>(
                          Topics.TIMELINES,
                          0,
                          nowMs,
                          record.getRunId(),
                          EventCodec.of(TimelineRecord.class).encode(record)))
                  .offset();
    }
  }

  private Path series(BrokenTimelines run) {
    return folder.resolve("out").resolve(run.id());
  }

  private Path segment(BrokenTimelines run, int number) {
    return series(run).resolve(BrokenTimelines.folderOf(number));
  }

  private void awaitStored(BrokenTimelines run, int number) throws Exception {
    Background.until(() -> Files.exists(segment(run, number).resolve(RunFolder.MANIFEST)));
  }

  private long committed() throws Exception {
    var offset =
        admin.listConsumerGroupOffsets(group).partitionsToOffsetAndMetadata().get().get(TIMELINES);
    return offset == null ? -1 : offset.offset();
  }

  private void awaitNothingHeld() throws Exception {
    Background.until(() -> committed() == endOffset && scratch().toFile().list().length == 0);
  }

  private static JsonNode lossAt(Path folder) throws IOException {
    return Cli.JSON.readTree(folder.resolve("lost.json").toFile());
  }

  @Test
  void aSegmentThatCannotBeStoredIsNamedInItsSeries() throws Exception {
    send(bad.sound(0).subList(1, 3));
    send(bad.withAPartMissing(1));
    send(bad.withBadColumns(2));
    send(List.of(bad.part(3, 0)));
    send(bad.sound(3));
    send(bad.sound(4).subList(0, 1));
    send(bad.sound(4));
    sink();
    awaitNothingHeld();

    JsonNode read = Cli.steps(series(bad));
    assertThat(Cli.column(read, "step")).containsExactly("8", "9");
    assertThat(read.get("notices").toString()).contains("lost_segments 4", "lost_steps 8");
    List<String> reasons =
        List.of(
            "part 0 is not in Kafka",
            "part 1 is not in Kafka",
            "cannot be read",
            "two different records");
    for (int i = 0; i < reasons.size(); i++) {
      assertThat(lossAt(segment(bad, i)).get("reason").asText()).contains(reasons.get(i));
    }
    assertThat(segment(bad, 2).resolve("unreadable.avro")).isNotEmptyFile();
  }

  @Test
  void aSegmentThatNeverSealsIsLetGoButAnOutageDoesNotCount() throws Exception {
    nowMs -= Duration.ofDays(2).toMillis();
    send(bad.sound(0).subList(0, 1));
    long heldOffset = endOffset - 1;
    nowMs += Duration.ofDays(1).toMillis();
    send(good.sound(0));
    sink();
    awaitStored(good, 0);
    Background.until(() -> committed() == heldOffset);
    assertThat(series(bad)).doesNotExist();

    for (int minute = 1; minute <= SEAL_WITHIN.toMinutes(); minute++) {
      nowMs += Duration.ofMinutes(1).toMillis();
      send(good.sound(minute));
    }
    awaitNothingHeld();
    JsonNode loss = lossAt(series(bad).resolve("lost-000000"));
    assertThat(loss.get("reason").asText()).contains("never sealed");
    assertThat(loss.get("first_offset").asLong()).isEqualTo(heldOffset);
    assertThat(loss.get("steps").isNull()).isTrue();
  }

  @Test
  void aRunWhoseFolderCannotBeWrittenWaitsAloneAlsoAcrossARestart() throws Exception {
    Files.createDirectories(series(bad).getParent());
    Files.writeString(series(bad), "a file in the way");
    send(bad.sound(0));
    send(good.sound(0));
    send(bad.sound(1));
    TimelineSink first = sink();
    awaitStored(good, 0);
    Background.until(() -> first.fault() != null);
    assertThat(first.fault()).contains(bad.id());
    Background.until(() -> said.stream().anyMatch(line -> line.startsWith("Wrote")));
    first.close();

    // What was stored behind the waiting run is not read again, so it is not missed either.
    FileUtils.deleteDirectory(series(good).toFile());
    TimelineSink second = sink();
    Files.delete(series(bad));
    awaitNothingHeld();
    assertThat(second.fault()).isNull();
    assertThat(series(good)).doesNotExist();
    assertThat(Cli.column(Cli.steps(series(bad)), "step")).containsExactly("0", "1", "2", "3");
    assertThat(said).filteredOn(line -> line.startsWith("Wrote")).hasSize(3);
  }

  @Test
  void aFailingLocalDiskLosesNothingAndAHalfWrittenFolderIsCompleted() throws Exception {
    Files.createDirectories(segment(good, 0));
    Files.writeString(segment(good, 0).resolve(RunFolder.TIMELINE), "old");
    Files.writeString(segment(good, 0).resolve(".run.json." + UUID.randomUUID() + ".part"), "half");
    TimelineSink sink = sink();
    Files.delete(scratch());
    send(good.sound(0));
    Background.until(() -> sink.fault() != null);
    Files.createDirectory(scratch());
    awaitNothingHeld();
    assertThat(segment(good, 0).toFile().list())
        .containsExactlyInAnyOrderElementsOf(RunFolder.FILES);
    assertThat(Cli.column(Cli.steps(series(good)), "step")).containsExactly("0", "1");
  }

  @Test
  void aSecondWriterThatFailsHalfWayLeavesTheSegmentComplete() throws Exception {
    for (Storage storage :
        List.of(
            Storage.at(folder.resolve("out").toString(), S3Options.DEFAULTS),
            Storage.at(
                "s3://" + Servers.BUCKET + "/" + group, new S3Options(Servers.s3(), null, null)))) {
      try (storage;
          SegmentWriter writer = new SegmentWriter(good.id())) {
        good.sound(0).forEach(writer::add);
        writer.render(storage, Progress.NONE);
        storage.put(writer.files());
        Files.delete(writer.files().get(2));
        assertThatThrownBy(() -> storage.put(writer.files())).isInstanceOf(BadInputException.class);
        assertThat(RunFolder.read(storage).steps()).hasSize(2);
      }
    }
  }
}
