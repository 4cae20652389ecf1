package dev.stepline.faults;

import dev.stepline.connectors.sink.TimelineTopic;
import dev.stepline.schemas.EventCodec;
import dev.stepline.schemas.KafkaAccess;
import dev.stepline.schemas.Topics;
import dev.stepline.schemas.avro.Finding;
import dev.stepline.schemas.avro.Reject;
import java.time.Duration;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;
import org.apache.kafka.clients.consumer.CloseOptions;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.common.TopicPartition;

/** Reads the committed records of the output topics from their start, as a subscriber would. */
final class Subscriber implements AutoCloseable {
  private final KafkaConsumer<String, byte[]> consumer;
  private final ResultLog results = new ResultLog();
  private final List<Reject> rejects = new ArrayList<>();

  Subscriber(String bootstrap) {
    consumer = TimelineTopic.consumer(KafkaAccess.at(bootstrap), null);
    consumer.assign(
        Stream.of(Topics.TIMELINES, Topics.FINDINGS, Topics.FINDINGS_JSON, Topics.REJECTS)
            .flatMap(topic -> consumer.partitionsFor(topic).stream())
            .map(info -> new TopicPartition(info.topic(), info.partition()))
            .toList());
  }

  /** Reads all that has been committed. Between two calls it fetches nothing. */
  ResultLog catchUp() {
    Map<TopicPartition, Long> ends = new HashMap<>(consumer.endOffsets(consumer.assignment()));
    while (!ends.isEmpty()) {
      consumer.poll(Duration.ofMillis(50)).forEach(this::take);
      ends.entrySet().removeIf(end -> consumer.position(end.getKey()) >= end.getValue());
    }
    return results;
  }

  List<Reject> rejects() {
    return rejects;
  }

  private void take(ConsumerRecord<String, byte[]> record) {
    if (record.headers().lastHeader(Poison.HEADER) == null) {
      switch (record.topic()) {
        case Topics.TIMELINES -> results.add(TimelineTopic.decode(record));
        case Topics.FINDINGS -> results.add(EventCodec.of(Finding.class).decode(record.value()));
        case Topics.FINDINGS_JSON -> results.addJson(record.value());
        default -> rejects.add(EventCodec.of(Reject.class).decode(record.value()));
      }
    }
  }

  @Override
  public void close() {
    consumer.close(CloseOptions.timeout(Duration.ZERO));
  }
}
