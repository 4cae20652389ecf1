package dev.stepline.workflow;

import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.stepline.connectors.Cleanup;
import dev.stepline.connectors.sink.TimelineTopic;
import dev.stepline.schemas.KafkaAccess;
import dev.stepline.schemas.Topics;
import dev.stepline.testing.Servers;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.UUID;
import java.util.concurrent.CountDownLatch;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.errors.ProducerFencedException;
import org.apache.kafka.common.serialization.StringSerializer;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;

class OrphanedTransactionsTest {
  private static final String APPLICATION = "orphans";

  private static KafkaProducer<String, String> openTransaction(KafkaAccess kafka, String instance) {
    KafkaProducer<String, String> producer =
        new KafkaProducer<>(
            kafka.config(
                Map.of("transactional.id", instance + "-1", "transaction.timeout.ms", 600_000)),
            new StringSerializer(),
            new StringSerializer());
    producer.initTransactions();
    producer.beginTransaction();
    producer.send(new ProducerRecord<>(Topics.REQUESTS, instance));
    producer.flush();
    return producer;
  }

  @Test
  @Timeout(90)
  void onlyTheTransactionOfAnInstanceThatHasLeftIsAborted() throws Exception {
    try (Cleanup cleanup = new Cleanup()) {
      KafkaAccess kafka = Cluster.open(KafkaAccess.at(Servers.kafka()), cleanup).access();
      String alive = APPLICATION + "-" + UUID.randomUUID();
      var member =
          cleanup.open(
              () ->
                  TimelineTopic.consumer(
                      kafka.withDefault("client.id", alive + "-StreamThread-1-consumer"),
                      APPLICATION));
      member.subscribe(List.of(Topics.INSTRUCTIONS));
      while (member.assignment().isEmpty()) {
        member.poll(Duration.ofMillis(50));
      }
      var ofMember = cleanup.open(() -> openTransaction(kafka, alive));
      var ofStranger = cleanup.open(() -> openTransaction(kafka, "another-" + UUID.randomUUID()));
      var ofDead =
          cleanup.open(() -> openTransaction(kafka, APPLICATION + "-" + UUID.randomUUID()));

      CountDownLatch aborted = new CountDownLatch(1);
      cleanup.open(
          () -> new OrphanedTransactions(kafka, APPLICATION, message -> aborted.countDown()));
      aborted.await();

      assertThatThrownBy(ofDead::commitTransaction).isInstanceOf(ProducerFencedException.class);
      ofMember.commitTransaction();
      ofStranger.commitTransaction();
    }
  }
}
