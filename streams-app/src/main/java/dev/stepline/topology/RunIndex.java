package dev.stepline.topology;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.List;
import org.apache.kafka.common.serialization.StringSerializer;
import org.apache.kafka.streams.state.KeyValueIterator;
import org.apache.kafka.streams.state.KeyValueStore;

/**
 * Which runs a task's store holds. A finished run leaves one small mark, by which late records are
 * ignored; only the latest marks are kept. These keys begin with a letter, and a run's own with a
 * digit.
 */
final class RunIndex {
  static final int MOST_FINISHED = 4096;

  private static final String OPEN = "open/";
  private static final String FINISHED = "finished/";
  private static final String NEXT_SLOT = "next-finished";

  private final KeyValueStore<String, byte[]> store;

  RunIndex(KeyValueStore<String, byte[]> store) {
    this.store = store;
  }

  List<String> open() {
    List<String> runIds = new ArrayList<>();
    try (KeyValueIterator<String, byte[]> open = store.prefixScan(OPEN, new StringSerializer())) {
      open.forEachRemaining(entry -> runIds.add(entry.key.substring(OPEN.length())));
    }
    return runIds;
  }

  void setOpen(String runId, boolean open) {
    store.put(OPEN + runId, open ? new byte[0] : null);
  }

  /** The run takes the slot of the one that finished longest ago. */
  void addFinished(String runId) {
    byte[] next = store.get(NEXT_SLOT);
    int slot = next == null ? 0 : ByteBuffer.wrap(next).getInt();
    byte[] oldest = store.get(FINISHED + slot);
    if (oldest != null) {
      new RunStore(store, new String(oldest, UTF_8)).deleteAll();
    }
    store.put(FINISHED + slot, runId.getBytes(UTF_8));
    store.put(
        NEXT_SLOT, ByteBuffer.allocate(Integer.BYTES).putInt((slot + 1) % MOST_FINISHED).array());
  }
}
