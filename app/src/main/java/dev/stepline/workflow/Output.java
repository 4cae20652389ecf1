package dev.stepline.workflow;

import org.jspecify.annotations.Nullable;

/**
 * Where a run goes.
 *
 * @param location a folder or {@code s3://bucket/prefix}
 * @param force whether a run that is there already may be replaced
 * @param recording where its events are saved for a replay; null for nowhere
 */
public record Output(String location, boolean force, @Nullable String recording) {
  public Output(String location, boolean force) {
    this(location, force, null);
  }
}
