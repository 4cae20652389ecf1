package dev.stepline.instructions;

import com.fasterxml.jackson.databind.JsonNode;
import dev.stepline.testing.Cli;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardOpenOption;
import java.util.List;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/**
 * Writes an Accel-Sim folder. Every kernel has one block of 32 threads unless it is given a grid.
 */
final class TracerFiles {
  static final String EXIT = "0ff0 ffffffff 0 EXIT 0 0";
  static final String ADD = "0010 ffffffff 1 R1 IADD3 2 R1 R2 0";
  static final long GLOBAL = 0x7f0000000000L;
  static final long SHARED = 0x7f1000000000L;
  static final long LOCAL = 0x7f2000000000L;

  final Path folder;
  private int id;

  TracerFiles(Path folder) throws IOException {
    this.folder = Files.createDirectories(folder);
  }

  static String header(String name, int id, String geometry, int version) {
    String[] sizes = geometry.split("/");
    return """
        -kernel name = %s
        -kernel id = %d
        -grid dim = (%s,1,1)
        -block dim = (%s,1,1)
        -nregs = 64
        -binary version = 90
        -shmem base_addr = 0x%016x
        -local mem base_addr = 0x%016x
        -accelsim tracer version = %d

        #traces format = not to be believed

        """
        .formatted(name, id, sizes[0], sizes[1], SHARED, LOCAL, version);
  }

  /** A whole warp's access, at a constant stride. */
  static String access(String opcode, int width, long base, int stride) {
    return "0120 ffffffff 1 R4 %s 1 R2 %d 1 0x%x %d".formatted(opcode, width, base, stride);
  }

  static String raw(String... lines) {
    return Stream.of(lines).map(line -> "0 0 0 0 " + line + " \n").collect(Collectors.joining());
  }

  Path kernel(String name, String... lines) throws IOException {
    return kernelOf(name, "1/32", lines);
  }

  /** As the kernels of a TraceFile are launched. */
  Path timedKernel(String name, String... lines) throws IOException {
    return kernelOf(name, "2/128", lines);
  }

  Path kernelOf(String name, String geometry, String... lines) throws IOException {
    Path file = begin(name, geometry);
    append(file, raw(lines));
    end(lines.length);
    return file;
  }

  /** What the tracer writes before the kernel runs. */
  Path begin(String name, String geometry) throws IOException {
    Path file = folder.resolve("kernel-" + ++id + ".trace");
    String[] sizes = geometry.split("/");
    append(file, header(name, id, geometry, 4));
    append(
        folder.resolve("kernelslist"),
        "MemcpyHtoD,0x00007f0000000000,400\n" + file.getFileName() + "\n");
    append(
        folder.resolve("stats.csv"),
        "%s, %s, %s, 1, 1, %3$s, %s, 1, 1, %4$s, "
            .formatted(file.getFileName(), name, sizes[0], sizes[1]));
    return file;
  }

  void end(int lines) throws IOException {
    append(folder.resolve("stats.csv"), lines + "," + lines + "\n");
  }

  /** Each row is a step, its first kernel id and the id after its last. */
  void steps(int[]... rows) throws IOException {
    Files.writeString(
        folder.resolve("trace_steps.json"),
        Stream.of(rows)
            .map(
                row ->
                    "{\"step\": %d, \"traced\": true, \"first_kernel_id\": %d, \"end_kernel_id\": %d}"
                        .formatted(row[0], row[1], row[2]))
            .collect(Collectors.joining(",", "[", "]")));
  }

  static void append(Path file, String text) throws IOException {
    Files.writeString(file, text, StandardOpenOption.CREATE, StandardOpenOption.APPEND);
  }

  static JsonNode read(Object... inputs) {
    return Cli.run(Stream.concat(Stream.of("instructions", "--json"), Stream.of(inputs)).toArray())
        .json();
  }

  static List<String> column(JsonNode list, String field) {
    return list.valueStream().map(row -> row.required(field).asText()).toList();
  }
}
