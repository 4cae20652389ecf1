package dev.stepline.workflow;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.fasterxml.jackson.core.JsonProcessingException;
import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.json.JsonMapper;
import java.io.BufferedReader;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.CancellationException;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.TimeoutException;
import org.jspecify.annotations.Nullable;

/** One Python process of the harness: a line of JSON goes in, and one comes out. */
final class HarnessProcess implements AutoCloseable {
  private static final String PREFIX = "stepline-operators ";
  private static final String ENDED = "";
  private static final JsonMapper JSON = new JsonMapper();
  private static final Duration EXIT_WAIT = Duration.ofSeconds(5);

  private final Process process;
  private final BlockingQueue<String> answers = new LinkedBlockingQueue<>();

  HarnessProcess(ProcessBuilder command) throws IOException {
    process = command.start();
    Thread reader = new Thread(this::readAnswers, "stepline-harness");
    reader.setDaemon(true);
    reader.start();
  }

  private void readAnswers() {
    try (BufferedReader lines = process.inputReader(UTF_8)) {
      lines
          .lines()
          .filter(line -> line.startsWith(PREFIX))
          .forEach(line -> answers.add(line.substring(PREFIX.length())));
    } catch (IOException | UncheckedIOException closed) {
      // The same as its end.
    }
    answers.add(ENDED);
  }

  void send(byte[] line) {
    try {
      process.getOutputStream().write(line);
      process.getOutputStream().flush();
    } catch (IOException ended) {
      // The wait for its answer tells.
    }
  }

  /** Null if the process ends instead. */
  @Nullable JsonNode answer(Duration timeout) throws TimeoutException {
    long deadlineNs = System.nanoTime() + timeout.toNanos();
    try {
      // A child of the harness may keep the pipe open after the harness has died.
      for (boolean alive = true; alive; ) {
        alive = process.isAlive();
        String line = answers.poll(200, TimeUnit.MILLISECONDS);
        if (line != null) {
          return line.equals(ENDED) ? null : JSON.readTree(line);
        } else if (System.nanoTime() > deadlineNs) {
          throw new TimeoutException();
        }
      }
      return null;
    } catch (JsonProcessingException cutOff) {
      return null;
    } catch (InterruptedException e) {
      Thread.currentThread().interrupt();
      throw new CancellationException();
    }
  }

  /** How it ended, once {@link #answer} has found that it did. */
  String fate() {
    if (!awaitExit()) {
      return "stopped answering";
    }
    return switch (process.exitValue()) {
      case 134 -> "aborted (SIGABRT)";
      case 137 -> "was killed (SIGKILL), as when the host runs out of memory";
      case 139 -> "had a segmentation fault";
      default -> "ended with status " + process.exitValue();
    };
  }

  /** Waits until the GPU's memory is free for the next process. */
  @Override
  public void close() {
    List<ProcessHandle> children = process.descendants().toList();
    process.destroyForcibly();
    children.forEach(ProcessHandle::destroyForcibly);
    awaitExit();
  }

  private boolean awaitExit() {
    try {
      return process.waitFor(EXIT_WAIT.toMillis(), TimeUnit.MILLISECONDS);
    } catch (InterruptedException e) {
      Thread.currentThread().interrupt();
      return false;
    }
  }
}
