package dev.stepline.workflow;

import static java.util.Objects.requireNonNullElse;

import dev.stepline.producers.profile.ChildProcess;
import dev.stepline.producers.profile.JsonFiles;
import dev.stepline.producers.profile.NsysTool;
import dev.stepline.producers.profile.Programs;
import dev.stepline.producers.profile.TracerTool;
import dev.stepline.schemas.BadInputException;
import java.io.File;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import java.util.Optional;
import java.util.Set;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/** The programs and the room that the stages still to run need, found before any of them starts. */
record ProfileTools(
    @Nullable NsysTool nsys, @Nullable Path collector, @Nullable TracerTool tracer) {
  private static final String NVDISASM = "NVDISASM";
  private static final long TIMING_BYTES = 1_000_000_000L;
  private static final long TRACING_BYTES = 20_000_000_000L;

  /** It imports neither, which would take many seconds. */
  private static final String PROBE =
      """
      import importlib.util, sys
      try:
          from stepline.profiling import PROTOCOL
          print("plugin", PROTOCOL)
      except ImportError:
          pass
      for name in sys.argv[1:]:
          if importlib.util.find_spec(name):
              print("found", name)
      """;

  /** Names everything that is missing, not only the first. */
  static ProfileTools find(
      Workload workload,
      ProfileOptions options,
      Set<ProfileStage> pending,
      Path folder,
      Path scratch) {
    List<String> problems = new ArrayList<>();
    Path answer = scratch.resolve("answer");
    if (!pending.isEmpty()) {
      attempt(problems, () -> requireProgram(workload, options, answer));
      attempt(problems, () -> requireRoom(options, pending, folder));
    }
    NsysTool nsys = null;
    Path collector = null;
    if (pending.contains(ProfileStage.PROFILED)) {
      Path library = collectorOf(options);
      if (library != null) {
        collector = attempt(problems, () -> requireCollector(library, options));
      } else {
        nsys = attempt(problems, () -> requireNsys(options, answer));
      }
    }
    TracerTool tracer =
        pending.contains(ProfileStage.TRACED)
            ? attempt(problems, () -> requireTracer(options, folder))
            : null;
    if (!problems.isEmpty()) {
      throw new BadInputException("the profile cannot start: " + String.join(". Also, ", problems));
    }
    return new ProfileTools(nsys, collector, tracer);
  }

  static long freeBytes(Path folder) {
    File nearest = folder.toAbsolutePath().toFile();
    while (!nearest.exists() && nearest.getParentFile() != null) {
      nearest = nearest.getParentFile();
    }
    return nearest.getUsableSpace();
  }

  private static <T> @Nullable T attempt(List<String> problems, Supplier<T> check) {
    try {
      return check.get();
    } catch (BadInputException e) {
      problems.add(String.valueOf(e.getMessage()));
      return null;
    }
  }

  /** The one that is named; or, where there is no nsys, the one that the environment loads. */
  private static @Nullable Path collectorOf(ProfileOptions options) {
    String injected = options.variables().getOrDefault(TracerTool.INJECTION, "");
    boolean fallsBack =
        options.collector() == null
            && options.nsys() == null
            && !injected.isEmpty()
            && onPath("nsys", options).isEmpty();
    return fallsBack ? Path.of(injected) : options.collector();
  }

  private static Path requireProgram(Workload workload, ProfileOptions options, Path answer) {
    String name = workload.isVllm() ? options.python() : workload.command().get(0);
    Path program =
        onPath(name, options)
            .orElseThrow(() -> new BadInputException("there is no program " + name));
    if (workload.isVllm()) {
      String driver = workload.driver();
      List<String> modules =
          driver == null ? List.of("vllm") : List.of("vllm", driver.replaceFirst("[.:].*", ""));
      List<String> command = new ArrayList<>(List.of(program.toString(), "-c", PROBE));
      command.addAll(modules);
      List<String> lines = ChildProcess.ask(command, options.variables(), answer).lines().toList();
      List<String> missing = new ArrayList<>(modules);
      missing.removeIf(module -> lines.contains("found " + module));
      if (!lines.contains("plugin " + JsonFiles.FORMAT_VERSION)) {
        missing.add("this Stepline's plugin (pip install ./producers/plugin)");
      }
      if (!missing.isEmpty()) {
        throw new BadInputException(
            name + " cannot import " + String.join(" or ", missing) + "; --python names another");
      }
    }
    return program;
  }

  private static long requireRoom(ProfileOptions options, Set<ProfileStage> pending, Path folder) {
    long leastBytes =
        requireNonNullElse(
            options.leastFreeBytes(),
            pending.contains(ProfileStage.TRACED) ? TRACING_BYTES : TIMING_BYTES);
    long freeBytes = freeBytes(folder);
    if (freeBytes < leastBytes) {
      throw new BadInputException(
          String.format(
              Locale.ROOT,
              "%s has %,.1f GB free, not %,.1f; see --work-dir and --min-free-gb",
              folder,
              freeBytes / 1e9,
              leastBytes / 1e9));
    }
    return freeBytes;
  }

  private static Path requireCollector(Path library, ProfileOptions options) {
    if (!Programs.exports(library, "stepline_start")) {
      throw new BadInputException(library + " is not Stepline's collector");
    } else if (options.layerwiseNvtx() || options.keepNsysReport()) {
      throw new BadInputException("--layerwise-nvtx and --keep-nsys-rep need nsys");
    } else if (!options.baseline()) {
      throw new BadInputException("the collector needs the baseline, to know where warm-up ends");
    }
    return library.toAbsolutePath();
  }

  private static NsysTool requireNsys(ProfileOptions options, Path answer) {
    String name = requireNonNullElse(options.nsys(), "nsys");
    Path program =
        onPath(name, options)
            .orElseThrow(
                () ->
                    new BadInputException(
                        "there is no program " + name + "; give --nsys or --collector"));
    NsysTool nsys = NsysTool.at(program, options.variables(), answer);
    if (options.keepNsysReport() && !nsys.canLeaveOutEnvironment()) {
      throw new BadInputException(
          "this nsys has no --discard-environment, so a kept report would hold your tokens");
    }
    return nsys;
  }

  private static TracerTool requireTracer(ProfileOptions options, Path folder) {
    TracerTool tracer = TracerTool.at(options.tracer());
    TracerTool.requirePlainPath(folder);
    if (options.spinlocks()) {
      tracer.spinlockTool();
    }
    boolean compresses = !"0".equals(options.tracerVariables().get("TRACE_FILE_COMPRESS"));
    if (compresses && onPath("xz", options).isEmpty()) {
      throw new BadInputException("the tracer needs xz on the PATH");
    }
    String disassembler =
        options
            .tracerVariables()
            .getOrDefault(NVDISASM, options.variables().getOrDefault(NVDISASM, "nvdisasm"));
    if (onPath(disassembler, options).isEmpty()) {
      throw new BadInputException(
          "NVBit needs the CUDA toolkit's " + disassembler + " on the PATH");
    }
    return tracer;
  }

  private static Optional<Path> onPath(String name, ProfileOptions options) {
    return Programs.find(name, options.variables().getOrDefault("PATH", ""));
  }
}
