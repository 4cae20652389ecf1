package dev.stepline.producers.nvbit;

import java.nio.file.Path;
import java.util.List;
import java.util.function.Function;

/** What one run of a tracer left: a folder, some kernel files, or a log. */
public interface TracerOutput {
  /** For messages. */
  Path path();

  /** As run.json names it. */
  String format();

  /** The files that it consists of, as far as they are there. */
  List<Path> files();

  /**
   * Reads it all.
   *
   * @param writers gives the writer of a CUDA context, and is asked only for those with traces
   */
  void read(Function<String, LaunchWriter> writers, Growth growth);
}
