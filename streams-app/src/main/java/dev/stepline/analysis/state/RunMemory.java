package dev.stepline.analysis.state;

import java.util.LinkedHashSet;
import java.util.List;
import java.util.Set;
import org.apache.avro.specific.SpecificRecord;
import org.jspecify.annotations.Nullable;

/**
 * All that the analysis of one run remembers. Changes reach the store at {@link #save}, so what is
 * made and used up between two saves is never written.
 */
public final class RunMemory {
  private static final StateStore NOWHERE =
      new StateStore() {
        @Override
        public byte @Nullable [] get(String key) {
          return null;
        }

        @Override
        public void put(String key, byte[] value) {
          throw new IllegalStateException("volatile memory is never saved");
        }

        @Override
        public void delete(String key) {}

        @Override
        public void deleteAll() {}
      };

  private final StateStore store;
  private final boolean durable;
  private final Set<Saveable> changed;
  private final String keyPrefix;

  interface Saveable {
    void save();
  }

  private RunMemory(StateStore store, boolean durable, Set<Saveable> changed, String keyPrefix) {
    this.changed = changed;
    this.keyPrefix = keyPrefix;
    this.store = store;
    this.durable = durable;
  }

  public static RunMemory backedBy(StateStore store) {
    return new RunMemory(store, true, new LinkedHashSet<>(), "");
  }

  /** For an analysis that starts and ends within one process. */
  public static RunMemory volatileOnly() {
    return new RunMemory(NOWHERE, false, new LinkedHashSet<>(), "");
  }

  /** The same memory, in which keys that are in use can be opened anew. */
  public RunMemory within(String name) {
    return new RunMemory(store, durable, changed, keyPrefix + name + "/");
  }

  /** Open each key once. */
  public <T extends SpecificRecord> StoredValue<T> value(String key, T initial) {
    return new StoredValue<>(this, keyPrefix + key, initial);
  }

  /** Open each key once. */
  public <T extends SpecificRecord> StoredQueue<T> queue(String key, Class<T> type) {
    return new StoredQueue<>(this, keyPrefix + key, type);
  }

  public void save() {
    // Saving a queue changes its bounds, which are then saved in turn.
    while (durable && !changed.isEmpty()) {
      List<Saveable> round = List.copyOf(changed);
      changed.clear();
      round.forEach(Saveable::save);
    }
  }

  /** Forgets everything. What is edited afterwards is saved as usual. */
  public void erase() {
    changed.clear();
    store.deleteAll();
  }

  StateStore store() {
    return store;
  }

  void markChanged(Saveable part) {
    if (durable) {
      changed.add(part);
    }
  }
}
