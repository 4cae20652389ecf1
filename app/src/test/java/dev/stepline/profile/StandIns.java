package dev.stepline.profile;

import static org.assertj.core.api.Assertions.assertThat;

import dev.stepline.testing.Child;
import dev.stepline.testing.Cli;
import dev.stepline.testing.Needs;
import dev.stepline.workflow.ProfileOptions;
import java.io.File;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/** Stand-ins for NVIDIA's programs, built in a folder, and profiles that use them. */
final class StandIns {
  static final Path SOURCES = Needs.ROOT.resolve("producers/plugin/tests/nvidia_stand_ins");

  private final Path folder;
  private final Path python;

  StandIns(Path folder) throws Exception {
    this.folder = folder;
    python = Needs.python();
    Path driver = folder.resolve("libcuda.so.1");
    build(
        Needs.program("cc"),
        "-shared",
        "-fPIC",
        "-Wl,-soname,libcuda.so.1",
        "-o",
        driver,
        SOURCES.resolve("switches.c"));
    Path tools = folder.resolve("accel-sim/util/tracer_nvbit");
    for (String tool :
        List.of("tracer_tool/tracer_tool.so", "others/spinlock_tool/spinlock_tool.so")) {
      Files.createDirectories(tools.resolve(tool).getParent());
      Files.copy(driver, tools.resolve(tool));
    }
    script(
        folder.resolve("bin/nsys"), "exec " + line(python, SOURCES.resolve("nsys.py")) + " \"$@\"");
    script(
        tools.resolve("tracer_tool/traces-processing/post-traces-processing"),
        "exec sh " + line(SOURCES.resolve("post_process.sh")) + " \"$@\"");
  }

  /** The real collector, over the fake CUPTI. */
  Path collector() throws Exception {
    Needs.program("g++");
    build(
        Needs.program("make"),
        "-j2",
        "-C",
        "producers/collector",
        "fake",
        "CXXFLAGS=-O0",
        "BUILD=" + folder,
        "CUDA_INCLUDE=" + Needs.cudaHeaders());
    return folder.resolve("libstepline_collector.so");
  }

  Path tracer() {
    return folder.resolve("accel-sim");
  }

  /** The toy loop's files are in the place. */
  Map<String, String> variables(Path place) {
    Map<String, String> variables = new HashMap<>(System.getenv());
    variables.put("PATH", folder.resolve("bin") + File.pathSeparator + System.getenv("PATH"));
    variables.putAll(ownVariables(place));
    return variables;
  }

  private Map<String, String> ownVariables(Path place) {
    Map<String, String> variables = new HashMap<>();
    variables.put("PYTHONPATH", Needs.ROOT.resolve("producers/plugin/src").toString());
    variables.put("PYTHONDONTWRITEBYTECODE", "1");
    variables.put("STAND_IN_CUDA", folder.toString());
    variables.put("STEPLINE_CUPTI", folder.resolve("fake/libcupti.so").toString());
    variables.put("TOY_STARTS", place.resolve("starts").toString());
    variables.put("TOY_FAULT", place.resolve("fault").toString());
    return variables;
  }

  ProfileOptions.Builder options(Path place) {
    return ProfileOptions.builder()
        .variables(variables(place))
        .tracer(tracer())
        // So that the host needs neither xz nor nvdisasm.
        .tracerVariables(Map.of("TRACE_FILE_COMPRESS", "0", "NVDISASM", "true"))
        .leastFreeBytes(0L);
  }

  String toyLoop() {
    return line(python, SOURCES.resolve("toy_loop.py"));
  }

  Path python() {
    return python;
  }

  /** The command, in this process, on a program's line. */
  Cli cli(Path place, String program, Object... flags) {
    Stream<String> own = ownVariables(place).entrySet().stream().map(Object::toString);
    String command = "env " + line(own.toArray()) + " " + program;
    Stream<Object> usual =
        Stream.of(
            "profile",
            "--command",
            command,
            "--model",
            "stand-in",
            "--nsys",
            folder.resolve("bin/nsys"),
            "--tracer",
            tracer(),
            "--tracer-env",
            "TRACE_FILE_COMPRESS=0",
            "--tracer-env",
            "NVDISASM=true",
            "--min-free-gb",
            0);
    return Cli.run(Stream.concat(usual, Arrays.stream(flags)).toArray());
  }

  /** For a shell. */
  static String line(Object... words) {
    return Arrays.stream(words)
        .map(word -> "'" + word.toString().replace("'", "'\\''") + "'")
        .collect(Collectors.joining(" "));
  }

  private void build(Object... command) throws Exception {
    try (Child child = new Child(folder, Map.of(), command)) {
      child.succeeded();
    }
  }

  private static void script(Path file, String line) throws IOException {
    Files.createDirectories(file.getParent());
    Files.writeString(file, "#!/bin/sh\n" + line + "\n");
    assertThat(file.toFile().setExecutable(true)).isTrue();
  }
}
