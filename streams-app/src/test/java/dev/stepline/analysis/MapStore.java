package dev.stepline.analysis;

import dev.stepline.analysis.state.StateStore;
import java.util.HashMap;
import java.util.Map;

/** A state store that remembers its largest value. */
final class MapStore implements StateStore {
  final Map<String, byte[]> values = new HashMap<>();
  int largestBytes;

  @Override
  public byte[] get(String key) {
    return values.get(key);
  }

  @Override
  public void put(String key, byte[] value) {
    values.put(key, value);
    largestBytes = Math.max(largestBytes, value.length);
  }

  @Override
  public void delete(String key) {
    values.remove(key);
  }

  @Override
  public void deleteAll() {
    values.clear();
  }
}
