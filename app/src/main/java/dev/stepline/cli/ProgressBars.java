package dev.stepline.cli;

import dev.stepline.schemas.Progress;
import java.io.PrintStream;
import java.time.Duration;
import me.tongfei.progressbar.ConsoleProgressBarConsumer;
import me.tongfei.progressbar.DelegatingProgressBarConsumer;
import me.tongfei.progressbar.ProgressBar;
import me.tongfei.progressbar.ProgressBarBuilder;
import me.tongfei.progressbar.ProgressBarStyle;
import org.jspecify.annotations.Nullable;

/** A bar for work that has gone on for a while; a line now and then where there is no terminal. */
final class ProgressBars implements Progress {
  private static final int WIDTH_CHARS = 79;

  /** The launcher sets this: Java can tell a terminal only on standard input and output. */
  private static final boolean ON_TERMINAL = Boolean.getBoolean("stepline.terminal");

  private static final Duration SHOW_AFTER = Duration.ofSeconds(ON_TERMINAL ? 1 : 3);
  private static final int REDRAW_MS = ON_TERMINAL ? 200 : 3_000;

  private final PrintStream err;

  ProgressBars(PrintStream err) {
    this.err = err;
  }

  @Override
  public Task start(String label, long total) {
    long showAtNs = System.nanoTime() + SHOW_AFTER.toNanos();
    return new Task() {
      private @Nullable ProgressBar bar;

      @Override
      public void reach(long done) {
        if (bar == null && total > 0 && System.nanoTime() > showAtNs) {
          bar = show(label, done, total);
        }
        if (bar != null) {
          bar.stepTo(Math.min(done, total));
        }
      }

      @Override
      public void close() {
        if (bar != null) {
          bar.close();
        }
      }
    };
  }

  private ProgressBar show(String label, long done, long total) {
    return new ProgressBarBuilder()
        .setTaskName(label)
        .setInitialMax(total)
        .startsFrom(done, SHOW_AFTER)
        .setStyle(ProgressBarStyle.ASCII)
        .setUpdateIntervalMillis(REDRAW_MS)
        .setMaxRenderedLength(WIDTH_CHARS)
        .setUnit("", Math.max(1, total / 100))
        .setConsumer(
            ON_TERMINAL
                ? new ConsoleProgressBarConsumer(err, WIDTH_CHARS)
                : new DelegatingProgressBarConsumer(err::println, WIDTH_CHARS))
        .build();
  }
}
