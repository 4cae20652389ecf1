package dev.stepline.connectors.folder;

import java.util.List;

/** Which files a run folder gets. */
public enum FileSet {
  ALL(RunFolder.FILES),
  /** What commands and the served page read. The others are made from the timeline. */
  ESSENTIAL(List.of(RunFolder.TIMELINE, RunFolder.FINDINGS, RunFolder.MANIFEST));

  @SuppressWarnings("ImmutableEnumChecker") // The lists are unmodifiable.
  private final List<String> names;

  FileSet(List<String> names) {
    this.names = names;
  }

  /** In the order of writing. */
  public List<String> names() {
    return names;
  }
}
