package dev.stepline.producers.profile;

import dev.stepline.schemas.BadInputException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Map;
import java.util.Optional;
import java.util.stream.Stream;

/**
 * Accel-Sim's NVBit tracer, as its own build leaves it.
 *
 * @param library {@code tracer_tool.so}
 */
public record TracerTool(Path library) {
  public static final String INJECTION = "CUDA_INJECTION64_PATH";
  public static final String TRACES = "traces";

  private static final String NAME = "tracer_tool.so";
  private static final String SWITCH = "enable_nvbit_instrumentation";

  /** The library, or any folder above it up to Accel-Sim's own. */
  public static TracerTool at(Path given) {
    Path library =
        Stream.of("", NAME, "tracer_tool/" + NAME, "util/tracer_nvbit/tracer_tool/" + NAME)
            .map(given::resolve)
            .filter(Files::isRegularFile)
            .findFirst()
            .orElseThrow(
                () ->
                    new BadInputException(
                        "there is no "
                            + NAME
                            + " at "
                            + given
                            + "; name Accel-Sim's built tracer with --tracer, or add --timing-only"));
    if (!Programs.exports(library, SWITCH)) {
      throw new BadInputException(
          library
              + " has no "
              + SWITCH
              + ", so steps cannot be chosen; use Accel-Sim 2.0 or later");
    }
    return new TracerTool(library.toAbsolutePath());
  }

  /** It puts the path in a shell command, unquoted. */
  public static void requirePlainPath(Path folder) {
    if (!folder.toAbsolutePath().toString().matches("[\\w./+@=,:-]{1,900}")) {
      throw new BadInputException(
          "the tracer cannot write in "
              + folder.toAbsolutePath()
              + "; choose a --work-dir whose path has only letters, digits and . _ - /");
    }
  }

  public Optional<Path> postProcessor() {
    return Optional.of(library.resolveSibling("traces-processing/post-traces-processing"))
        .filter(Files::isExecutable);
  }

  public Path spinlockTool() {
    Path tool = library.resolveSibling("../others/spinlock_tool/spinlock_tool.so").normalize();
    if (!Files.isRegularFile(tool) || !Programs.exports(tool, SWITCH)) {
      throw new BadInputException("--spinlocks needs Accel-Sim 2.0's " + tool);
    }
    return tool;
  }

  /** Where the second pass of the spinlock tool leaves what the tracer reads. */
  public static Path spinlockList(Path folder) {
    return folder.resolve("spinlock_detection/spinlock_instructions.txt");
  }

  /** It is off until a step turns it on, and writes {@link #TRACES} in the folder. */
  public Map<String, String> variables(Path folder, boolean marksSpinlocks) {
    return Map.of(
        INJECTION,
        library.toString(),
        "TRACES_FOLDER",
        folder.toAbsolutePath().toString(),
        "USER_DEFINED_FOLDERS",
        "1",
        "NVBIT_INSTRUMENTATION_ENABLED",
        "0",
        "ACTIVE_FROM_START",
        "1",
        "DYNAMIC_KERNEL_RANGE",
        "",
        // Register values make version 6 of the format, which its makers call unstable.
        "ALLOW_REG_VAL_TRACING",
        "0",
        "SPINLOCK_HANDLING_MODE",
        marksSpinlocks ? "2" : "0");
  }
}
