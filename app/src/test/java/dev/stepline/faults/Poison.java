package dev.stepline.faults;

import dev.stepline.connectors.folder.RunFolder;
import dev.stepline.connectors.folder.StoredRuns;
import dev.stepline.connectors.storage.Storage;
import dev.stepline.producers.simulator.VirtualDeployment;
import dev.stepline.schemas.Batches;
import dev.stepline.schemas.EventCodec;
import dev.stepline.schemas.Text;
import dev.stepline.schemas.Topics;
import dev.stepline.schemas.avro.Reject;
import dev.stepline.schemas.avro.RunRecord;
import dev.stepline.schemas.avro.StreamId;
import dev.stepline.schemas.avro.StreamKind;
import dev.stepline.schemas.avro.TimelinePart;
import dev.stepline.schemas.avro.TimelineRecord;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Random;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.apache.avro.Schema;
import org.apache.avro.specific.SpecificRecord;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.clients.producer.RecordMetadata;

/** Bad records for the input topics and the timelines, and a check that each was named. */
final class Poison {
  /** Lets the harness's subscriber pass over them. The service does not know it. */
  static final String HEADER = "poison";

  private static final long[] ABSURD = {
    Long.MIN_VALUE,
    Long.MIN_VALUE + 1,
    -1,
    0,
    Integer.MAX_VALUE,
    1L << 62,
    Long.MAX_VALUE - 1,
    Long.MAX_VALUE
  };
  private static final int ABSURD_RUNS = 3;
  private static final int ABSURD_SECONDS = 8;

  private final Sender sender;
  private final Random random;
  private final List<RecordMetadata> unreadable = new ArrayList<>();
  private final List<String> brokenRuns = new ArrayList<>();
  private long records;

  Poison(Sender sender, long seed) {
    this.sender = sender;
    this.random = new Random(seed);
  }

  /** Some of it carries the key of this run, whose output must not change. */
  void send(String healthyRun) throws Exception {
    SpecificRecord batch =
        Batches.abandon(healthyRun, new StreamId(StreamKind.STEPS, 0), 9, 0, Long.MAX_VALUE);
    for (String topic : Topics.ANALYSED) {
      for (var record : unreadableFor(topic, healthyRun, batch)) {
        unreadable.add(send(record));
      }
    }
    for (var record :
        unreadableFor(
            Topics.TIMELINES,
            healthyRun,
            new TimelineRecord(healthyRun, 0, 0L, new TimelinePart(List.of())))) {
      send(record);
    }
    for (int i = 0; i < ABSURD_RUNS; i++) {
      sendAbsurdRun();
    }
    sendBrokenTimeline();
    send(
        Sender.recordOf(
            healthyRun,
            new TimelineRecord(healthyRun, Integer.MAX_VALUE, 0L, new TimelinePart(List.of()))));
  }

  /** Noise, a record that is cut off, no value, no key, and another run's key. */
  private List<ProducerRecord<String, byte[]>> unreadableFor(
      String topic, String key, SpecificRecord sound) {
    byte[] noise = new byte[1 + random.nextInt(2000)];
    random.nextBytes(noise);
    byte[] whole = EventCodec.of(sound.getClass()).encode(sound);
    return List.of(
        new ProducerRecord<>(topic, key, noise),
        new ProducerRecord<>(topic, key, Arrays.copyOf(whole, whole.length / 2)),
        new ProducerRecord<>(topic, key, null),
        new ProducerRecord<>(topic, null, whole),
        new ProducerRecord<>(topic, "another-run", whole));
  }

  private void sendAbsurdRun() {
    VirtualDeployment engine =
        new VirtualDeployment(
            random.nextLong(),
            2,
            List.of(),
            event -> {
              if (event instanceof RunRecord run) {
                run.getSettings().setSegmentNs(Deployment.SEGMENT.toNanos());
              } else if (random.nextInt(6) == 0) {
                distort(event);
                records++;
              }
              sender.send(event);
            });
    IntStream.range(0, ABSURD_SECONDS).forEach(second -> engine.runOneSecond());
    engine.end();
  }

  /** Sets some of the record's numbers, at any depth, to values that no engine gives. */
  private void distort(Object value) {
    if (value instanceof SpecificRecord record) {
      for (Schema.Field field : record.getSchema().getFields()) {
        if (record.get(field.pos()) instanceof Long && random.nextInt(4) == 0) {
          record.put(field.pos(), ABSURD[random.nextInt(ABSURD.length)]);
        } else {
          distort(record.get(field.pos()));
        }
      }
    } else if (value instanceof List<?> rows && !rows.isEmpty()) {
      distort(rows.get(random.nextInt(rows.size())));
    }
  }

  /** Segment 0 lacks a part, and 1 has columns that cannot be decoded. 2 is sound. */
  private void sendBrokenTimeline() throws Exception {
    BrokenTimelines run = new BrokenTimelines("broken-" + brokenRuns.size());
    for (TimelineRecord record :
        Stream.of(run.withAPartMissing(0), run.withBadColumns(1), run.sound(2))
            .flatMap(List::stream)
            .toList()) {
      send(Sender.recordOf(run.id(), record));
    }
    brokenRuns.add(run.id());
  }

  private RecordMetadata send(ProducerRecord<String, byte[]> record) throws Exception {
    records++;
    record.headers().add(HEADER, new byte[0]);
    return sender.sendAndWait(record);
  }

  List<String> audit(Deployment deployment, List<Reject> rejects) throws Exception {
    List<String> faults = new ArrayList<>();
    for (RecordMetadata sent : unreadable) {
      long named =
          rejects.stream()
              .filter(
                  reject ->
                      reject.getTopic().equals(sent.topic())
                          && reject.getPartition() == sent.partition()
                          && reject.getOffset() == sent.offset())
              .count();
      if (named != 1) {
        faults.add(sent + " was rejected " + named + " times");
      }
    }
    for (String run : brokenRuns) {
      Storage series = deployment.stored().child(run);
      deployment.await(
          "the sound segment of " + run,
          () -> series.child(BrokenTimelines.folderOf(2)).exists(RunFolder.MANIFEST));
      faults.addAll(
          StepAccount.of(
                  StoredRuns.read(series, null, Integer.MAX_VALUE), 3 * BrokenTimelines.STEPS)
              .faults());
    }
    return faults;
  }

  String extent() {
    return Text.count(records, "poison record")
        + ", "
        + unreadable.size()
        + " of them unreadable input";
  }
}
