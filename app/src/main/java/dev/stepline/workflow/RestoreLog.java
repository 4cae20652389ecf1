package dev.stepline.workflow;

import java.util.function.Consumer;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.streams.processor.StateRestoreListener;

/** Says how much state an instance had to read back from Kafka before it could go on. */
final class RestoreLog implements StateRestoreListener {
  private final Consumer<String> messages;

  RestoreLog(Consumer<String> messages) {
    this.messages = messages;
  }

  @Override
  public void onRestoreStart(
      TopicPartition partition, String store, long fromOffset, long endOffset) {
    if (fromOffset < endOffset) {
      messages.accept(
          "Restoring the state of partition "
              + partition.partition()
              + " from offset "
              + fromOffset
              + " to "
              + endOffset
              + " of its changelog");
    }
  }

  @Override
  public void onBatchRestored(
      TopicPartition partition, String store, long endOffset, long records) {}

  @Override
  public void onRestoreEnd(TopicPartition partition, String store, long records) {}
}
