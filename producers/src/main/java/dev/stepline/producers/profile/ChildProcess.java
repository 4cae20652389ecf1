package dev.stepline.producers.profile;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.stepline.schemas.BadInputException;
import dev.stepline.schemas.Text;
import java.io.IOException;
import java.io.InputStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.CancellationException;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.TimeUnit;
import java.util.regex.Pattern;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** A program with its output in a log. Closing this ends it and all that it started. */
public final class ChildProcess implements AutoCloseable {
  private static final long POLL_MS = 50;
  private static final int POLLS_PER_CENSUS = 20;
  private static final long GRACE_MS = 3_000;
  private static final int TAIL_BYTES = 64 << 10;
  private static final int MOST_REASON_CHARS = 400;
  private static final Pattern COMPLAINT = Pattern.compile("(?i)error\\b|exception\\b|not found");

  private final Process process;
  private final Path log;

  /** Kept as they are seen: one whose parent has died is no longer a descendant. */
  private final Set<ProcessHandle> started = ConcurrentHashMap.newKeySet();

  /** The variables are its whole environment. */
  public ChildProcess(List<String> command, Map<String, String> variables, Path log) {
    this.log = log;
    ProcessBuilder builder =
        new ProcessBuilder(command).redirectErrorStream(true).redirectOutput(log.toFile());
    builder.environment().clear();
    builder.environment().putAll(variables);
    try {
      process = builder.start();
      process.getOutputStream().close();
    } catch (IOException e) {
      throw BadInputException.of(command.get(0) + " cannot be run", e);
    }
  }

  /** The output of a short command, whatever its exit status. */
  public static String ask(List<String> command, Map<String, String> variables, Path log) {
    try (ChildProcess child = new ChildProcess(command, variables, log)) {
      child.await(Duration.ofMinutes(1), () -> {});
      return new String(Files.readAllBytes(log), UTF_8);
    } catch (IOException e) {
      throw BadInputException.of(log, e);
    }
  }

  /** Waits for exit 0, and calls the watcher every 50 ms until then. */
  public void succeed(@Nullable Duration limit, Runnable watcher) {
    int status = await(limit, watcher);
    if (status != 0) {
      throw new BadInputException("exit " + status + lastWords() + " (see " + log + ")");
    }
  }

  private int await(@Nullable Duration limit, Runnable watcher) {
    long startNs = System.nanoTime();
    try {
      for (long polls = 0; !process.waitFor(POLL_MS, TimeUnit.MILLISECONDS); polls++) {
        if (polls % POLLS_PER_CENSUS == 0) {
          takeCensus();
        }
        if (limit != null && System.nanoTime() - startNs > limit.toNanos()) {
          throw new BadInputException(
              "stopped at its limit of " + limit.toSeconds() + " s (see " + log + ")");
        }
        watcher.run();
      }
    } catch (InterruptedException e) {
      Thread.currentThread().interrupt();
      throw new CancellationException();
    }
    return process.exitValue();
  }

  /** The last line that names an error, as shutting down often prints more after it. */
  private String lastWords() {
    try (InputStream in = Files.newInputStream(log)) {
      in.skipNBytes(Math.max(0, Files.size(log) - TAIL_BYTES));
      List<String> lines =
          new String(in.readAllBytes(), UTF_8).lines().filter(line -> !line.isBlank()).toList();
      return Stream.concat(lines.stream(), lines.stream().filter(COMPLAINT.asPredicate()))
          .reduce((earlier, later) -> later)
          .map(line -> ": " + Text.shorten(line.strip(), MOST_REASON_CHARS))
          .orElse("");
    } catch (IOException e) {
      return "";
    }
  }

  private void takeCensus() {
    started.removeIf(handle -> !handle.isAlive());
    started.add(process.toHandle());
    process.descendants().forEach(started::add);
  }

  @Override
  public void close() {
    takeCensus();
    started.forEach(ProcessHandle::destroy);
    CompletableFuture.allOf(
            started.stream().map(ProcessHandle::onExit).toArray(CompletableFuture[]::new))
        .completeOnTimeout(null, GRACE_MS, TimeUnit.MILLISECONDS)
        .join();
    takeCensus();
    started.forEach(ProcessHandle::destroyForcibly);
  }
}
