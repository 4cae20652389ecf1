package dev.stepline.producers.nvbit;

import dev.stepline.schemas.Text;
import dev.stepline.schemas.avro.TraceState;
import dev.stepline.schemas.avro.TracedLaunch;
import java.nio.file.Path;
import org.jspecify.annotations.Nullable;

/**
 * What a tracer's folder says of a launch, apart from the content of its file.
 *
 * @param file null when there is none
 * @param reportedLines the lines that the tracer counted; null when it gave no count
 * @param isRunning its row in the stats has no counts, which are written when the kernel ends
 * @param inKernelList the kernel list names a file for it
 */
record ListedLaunch(
    long id,
    String fileName,
    String name,
    @Nullable String geometry,
    @Nullable Path file,
    @Nullable Long reportedLines,
    boolean isRunning,
    boolean inKernelList) {
  static ListedLaunch named(long id, String fileName) {
    return new ListedLaunch(id, fileName, "", null, null, null, false, false);
  }

  ListedLaunch withStats(String kernel, @Nullable String sizes, @Nullable Long reported) {
    return new ListedLaunch(
        id, fileName, kernel, sizes, file, reported, reported == null, inKernelList);
  }

  ListedLaunch withFile(Path path) {
    return new ListedLaunch(
        id,
        String.valueOf(path.getFileName()),
        name,
        geometry,
        path,
        reportedLines,
        isRunning,
        inKernelList);
  }

  ListedLaunch listed() {
    return new ListedLaunch(id, fileName, name, geometry, file, reportedLines, isRunning, true);
  }

  /** Whether the tracer meant to write a file for it. */
  boolean isTraced() {
    return file != null || inKernelList || (reportedLines != null && reportedLines > 0);
  }

  TracedLaunch toLaunch() {
    return TracedLaunch.newBuilder()
        .setKernelId(id)
        .setName(name)
        .setGeometry(geometry)
        .setFile(Text.shorten(fileName, 200))
        .setState(TraceState.OPEN)
        .build();
  }
}
