package dev.stepline.topology;

import dev.stepline.analysis.settings.RuleSettings;
import dev.stepline.schemas.KafkaAccess;
import dev.stepline.schemas.Topics;
import java.nio.file.Path;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Properties;
import org.apache.kafka.clients.consumer.ConsumerConfig;
import org.apache.kafka.clients.producer.ProducerConfig;
import org.apache.kafka.common.serialization.ByteArrayDeserializer;
import org.apache.kafka.common.serialization.ByteArraySerializer;
import org.apache.kafka.common.serialization.StringDeserializer;
import org.apache.kafka.common.serialization.StringSerializer;
import org.apache.kafka.streams.AutoOffsetReset;
import org.apache.kafka.streams.StreamsConfig;
import org.apache.kafka.streams.Topology;
import org.jspecify.annotations.Nullable;

/** The Kafka Streams shell round the analysis. */
public final class SteplineTopology {
  private static final String PROCESSOR = "analyse";
  private static final List<String> OUTPUTS =
      List.of(
          Topics.TIMELINES, Topics.FINDINGS, Topics.FINDINGS_JSON, Topics.REJECTS, Topics.CONTROL);

  private SteplineTopology() {}

  /**
   * Builds the topology.
   *
   * @param owner it handles only the records marked for this owner; null for the service
   */
  public static Topology build(@Nullable String owner) {
    return build(owner, RuleSettings.DEFAULTS, null);
  }

  /** The same with these rules, keeping a watchdog informed of its open runs. */
  public static Topology build(
      @Nullable String owner, RuleSettings settings, @Nullable Watchdog watchdog) {
    Topology topology = new Topology();
    topology.addSource(
        AutoOffsetReset.earliest(),
        "input",
        // Stream time decides no result. Reading a backlog in the order of its publishing only
        // keeps
        // one topic from running hours ahead of another, and so into the store.
        (record, partitionTimeMs) -> Math.max(0, record.timestamp()),
        new StringDeserializer(),
        new ByteArrayDeserializer(),
        Topics.ANALYSED.toArray(String[]::new));
    topology.addProcessor(PROCESSOR, () -> new RunProcessor(owner, settings, watchdog), "input");
    topology.addStateStore(RunProcessor.store(), PROCESSOR);
    OUTPUTS.forEach(
        topic ->
            topology.addSink(
                topic, topic, new StringSerializer(), new ByteArraySerializer(), PROCESSOR));
    return topology;
  }

  public static String changelogOf(String applicationId) {
    return applicationId + "-" + RunProcessor.STORE + "-changelog";
  }

  public static Properties config(KafkaAccess kafka, String applicationId, Path stateFolder) {
    Map<String, Object> config = new HashMap<>();
    config.put(StreamsConfig.APPLICATION_ID_CONFIG, applicationId);
    config.put(StreamsConfig.STATE_DIR_CONFIG, stateFolder.toString());
    config.put(StreamsConfig.PROCESSING_GUARANTEE_CONFIG, StreamsConfig.EXACTLY_ONCE_V2);

    // Records are large batches: the default of 1,000 a partition could fill the heap.
    config.put(StreamsConfig.BUFFERED_RECORDS_PER_PARTITION_CONFIG, 64);
    config.put(StreamsConfig.consumerPrefix(ConsumerConfig.MAX_POLL_RECORDS_CONFIG), 64);
    config.put(StreamsConfig.producerPrefix(ProducerConfig.COMPRESSION_TYPE_CONFIG), "zstd");
    config.put(StreamsConfig.producerPrefix(ProducerConfig.COMPRESSION_ZSTD_LEVEL_CONFIG), 1);
    config.put(StreamsConfig.producerPrefix(ProducerConfig.BATCH_SIZE_CONFIG), 256 * 1024);
    // One record can release a whole trace that has no steps.
    config.put(StreamsConfig.producerPrefix(ProducerConfig.TRANSACTION_TIMEOUT_CONFIG), 120_000);
    Properties properties = new Properties();
    properties.putAll(kafka.config(config));
    return properties;
  }
}
