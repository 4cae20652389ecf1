package dev.stepline.analysis.state;

import dev.stepline.schemas.EventCodec;
import org.apache.avro.specific.SpecificRecord;

/** One small record that survives a restart. */
public final class StoredValue<T extends SpecificRecord> implements RunMemory.Saveable {
  private final RunMemory memory;
  private final String key;
  private final T value;

  @SuppressWarnings("unchecked") // What was stored under this key has the initial value's type.
  StoredValue(RunMemory memory, String key, T initial) {
    this.memory = memory;
    this.key = key;
    byte[] stored = memory.store().get(key);
    this.value = stored == null ? initial : (T) EventCodec.of(initial.getClass()).decode(stored);
  }

  /** For reading only. */
  public T get() {
    return value;
  }

  /** The record, to be changed before the next save. */
  public T edit() {
    memory.markChanged(this);
    return value;
  }

  @Override
  public void save() {
    memory.store().put(key, EventCodec.of(value.getClass()).encode(value));
  }
}
