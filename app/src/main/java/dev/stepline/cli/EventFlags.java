package dev.stepline.cli;

import dev.stepline.workflow.EventChoice;
import dev.stepline.workflow.RunRange;
import java.time.ZoneId;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Option;

/** The flags that choose what is recorded or replayed. */
final class EventFlags {
  @Option(names = "--run", paramLabel = "ID", description = "Only this run.")
  private @Nullable String run;

  @Option(
      names = "--range",
      paramLabel = "FROM..TO",
      description =
          "Only what was published then, such as 14:00..14:05, 2026-03-01T14:00Z.. or -10m..")
  private @Nullable String range;

  EventChoice choice() {
    return new EventChoice(
        run, range == null ? null : RunRange.parse(range, ZoneId.systemDefault()));
  }
}
