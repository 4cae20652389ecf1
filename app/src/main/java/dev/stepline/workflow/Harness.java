package dev.stepline.workflow;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.Objects.requireNonNull;

import com.fasterxml.jackson.databind.JsonNode;
import dev.stepline.analysis.sweep.Backend;
import dev.stepline.analysis.sweep.CaseJson;
import dev.stepline.analysis.sweep.CaseResult;
import dev.stepline.analysis.sweep.CaseResult.Machine;
import dev.stepline.analysis.sweep.CaseResult.Status;
import dev.stepline.analysis.sweep.Shape;
import dev.stepline.analysis.sweep.SweepCase;
import dev.stepline.connectors.Cleanup;
import dev.stepline.schemas.BadInputException;
import dev.stepline.schemas.JsonOut;
import dev.stepline.schemas.Text;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.io.InputStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardCopyOption;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.CancellationException;
import java.util.concurrent.TimeoutException;
import java.util.concurrent.atomic.AtomicReference;
import org.jspecify.annotations.Nullable;

/**
 * Runs cases in the Python harness, and starts it afresh whenever it crashes, hangs or is spent.
 */
final class Harness {
  static final String PACKAGE = "stepline_operators";
  static final List<String> MODULES =
      List.of(
          "__init__",
          "__main__",
          "attention",
          "case",
          "checking",
          "engines",
          "experts",
          "products",
          "rowwise",
          "runner",
          "sampling",
          "table",
          "timing");

  /** Importing PyTorch from a slow disk is no case's fault. */
  private static final Duration START_WAIT = Duration.ofMinutes(5);

  private final SweepOptions options;

  private final Path home;
  private final Path log;
  private final @Nullable Path config;
  private final AtomicReference<@Nullable HarnessProcess> running = new AtomicReference<>();
  private @Nullable Machine machine;
  private @Nullable String engine;

  /** The log takes what the libraries print. The config is that of whole-model cases. */
  Harness(SweepOptions options, @Nullable Path config, Path log, Cleanup cleanup) {
    this.options = options;
    this.config = config;
    this.log = log;

    home = cleanup.temporaryFolder("stepline-harness-");
    cleanup.onClose(this::stop);
    try {
      Path folder = Files.createDirectory(home.resolve(PACKAGE));
      for (String module : MODULES) {
        try (InputStream in = Harness.class.getResourceAsStream(PACKAGE + "/" + module + ".py")) {
          Files.copy(requireNonNull(in, module), folder.resolve(module + ".py"));
        }
      }
    } catch (IOException e) {
      throw BadInputException.ofTemporaryFolder(e);
    }
  }

  /** Throws BadInputException when there is no such Python, PyTorch or device. */
  Machine machine() {
    process();
    return requireNonNull(machine);
  }

  /** With no trace, the profiler stays off. */
  CaseResult run(SweepCase sweepCase, @Nullable Path trace) {
    // A server takes the whole GPU and never gives it back, so each has a process to itself.
    String needed = sweepCase.backend() == Backend.TORCH ? "" : sweepCase.engine();
    if (engine != null && !engine.equals(needed)) {
      stop();
    }
    engine = needed;
    HarnessProcess process = process();
    process.send(request(sweepCase, trace));
    try {
      JsonNode answer = process.answer(options.timeout());
      if (answer == null) {
        return lost(sweepCase, Status.CRASHED, "the harness " + process.fate());
      }
      CaseResult result = CaseJson.readOutcome(answer, sweepCase, options.timing());
      if (answer.path("spent").asBoolean()) {
        stop();
      }
      return result;
    } catch (TimeoutException e) {
      return lost(
          sweepCase,
          Status.TIMED_OUT,
          "no answer in " + Text.duration(options.timeout().toNanos()) + "; see --timeout");
    }
  }

  private CaseResult lost(SweepCase sweepCase, Status status, String reason) {
    stop();
    if (Cleanup.isExiting()) {
      throw new CancellationException();
    }
    return new CaseResult(sweepCase, status, reason, options.timing(), machine, null, List.of());
  }

  private byte[] request(SweepCase sweepCase, @Nullable Path trace) {
    Shape shape = sweepCase.shape();
    ByteArrayOutputStream line = new ByteArrayOutputStream();
    try (JsonOut out = JsonOut.compact(line)) {
      out.object(
          () -> {
            CaseJson.writeFields(out, sweepCase);
            CaseJson.writeFields(out, options.timing());
            out.field("trace", trace == null ? null : trace.toAbsolutePath().toString())
                .field("lengths", shape.operation().isAttention() ? shape.lengths() : null)
                .field(
                    "routed_experts", shape.operation().isRouted() ? shape.routedExperts() : null)
                .field(
                    "model_folder",
                    shape.operation().isWholeModel() ? modelFolder().toString() : null);
          });
    }
    return line.toByteArray();
  }

  /** Libraries look for a file named config.json, and SGLang for a tokenizer beside it. */
  private Path modelFolder() {
    Path given = requireNonNull(config).toAbsolutePath();
    if (Files.isDirectory(given)) {
      return given;
    } else if (given.endsWith("config.json")) {
      return requireNonNull(given.getParent());
    }
    try {
      Path folder = Files.createDirectories(home.resolve("model"));
      Files.copy(given, folder.resolve("config.json"), StandardCopyOption.REPLACE_EXISTING);
      return folder;
    } catch (IOException e) {
      throw BadInputException.of(given, e);
    }
  }

  private HarnessProcess process() {
    HarnessProcess process = running.get();
    if (process != null) {
      return process;
    }
    try {
      process = new HarnessProcess(command());
      running.set(process);
      JsonNode hello = process.answer(START_WAIT);
      if (hello == null) {
        throw new BadInputException(
            "it " + process.fate() + " before the harness started; " + lastLogLine());
      } else if (hello.has("refusal")) {
        throw new BadInputException(hello.path("refusal").asText());
      }
      machine = CaseJson.readMachine(hello.path("machine"));
      return process;
    } catch (IOException e) {
      throw new BadInputException(
          options.python() + ": it cannot be run; name a Python that has PyTorch with --python", e);
    } catch (TimeoutException e) {
      throw new BadInputException(
          options.python()
              + ": the harness did not start in "
              + Text.duration(START_WAIT.toNanos()),
          e);
    } catch (BadInputException e) {
      throw BadInputException.of(options.python(), e);
    }
  }

  /** A checkout of vLLM in the working folder must not stand in for the installed one. */
  private ProcessBuilder command() {
    String start =
        "import runpy, sys; sys.path[:] = [sys.argv.pop(1)] + [p for p in sys.path if p];"
            + " runpy.run_module('"
            + PACKAGE
            + "', run_name='__main__')";
    return new ProcessBuilder(options.python(), "-c", start, home.toString(), options.device())
        .redirectError(ProcessBuilder.Redirect.appendTo(log.toFile()));
  }

  private String lastLogLine() throws IOException {
    return new String(Files.readAllBytes(log), UTF_8)
        .lines()
        .filter(line -> !line.isBlank())
        .reduce((first, second) -> second)
        .map(line -> "it printed: " + Text.shorten(line, 200))
        .orElse("it printed no error");
  }

  private void stop() {
    HarnessProcess process = running.getAndSet(null);
    engine = null;
    if (process != null) {
      process.close();
    }
  }
}
