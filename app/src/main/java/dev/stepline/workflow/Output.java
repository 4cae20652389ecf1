package dev.stepline.workflow;

/**
 * Where a run goes.
 *
 * @param location a folder or {@code s3://bucket/prefix}
 * @param force whether a run that is there already may be replaced
 */
public record Output(String location, boolean force) {}
