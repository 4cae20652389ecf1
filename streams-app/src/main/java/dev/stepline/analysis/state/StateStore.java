package dev.stepline.analysis.state;

import org.jspecify.annotations.Nullable;

/** Durable bytes by key, for one run. */
public interface StateStore {
  byte @Nullable [] get(String key);

  void put(String key, byte[] value);

  void delete(String key);

  void deleteAll();
}
