package dev.stepline.topology;

import dev.stepline.analysis.state.StateStore;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import org.apache.kafka.common.serialization.StringSerializer;
import org.apache.kafka.streams.state.KeyValueIterator;
import org.apache.kafka.streams.state.KeyValueStore;
import org.jspecify.annotations.Nullable;

/** One run's corner of the task's state store. */
final class RunStore implements StateStore {
  private final KeyValueStore<String, byte[]> store;
  private final String prefix;

  RunStore(KeyValueStore<String, byte[]> store, String runId) {
    this.store = store;
    // With the length in front, no run's prefix begins another's.
    this.prefix = runId.length() + ":" + runId + "/";
  }

  @Override
  public byte @Nullable [] get(String key) {
    return KafkaCalls.call(() -> Optional.ofNullable(store.get(prefix + key))).orElse(null);
  }

  @Override
  public void put(String key, byte[] value) {
    KafkaCalls.requireFits(value);
    KafkaCalls.run(() -> store.put(prefix + key, value));
  }

  @Override
  public void delete(String key) {
    KafkaCalls.run(() -> store.put(prefix + key, null));
  }

  @Override
  public void deleteAll() {
    KafkaCalls.run(this::deleteEach);
  }

  private void deleteEach() {
    List<String> keys = new ArrayList<>();
    try (KeyValueIterator<String, byte[]> all = store.prefixScan(prefix, new StringSerializer())) {
      all.forEachRemaining(entry -> keys.add(entry.key));
    }
    keys.forEach(key -> store.put(key, null));
  }
}
