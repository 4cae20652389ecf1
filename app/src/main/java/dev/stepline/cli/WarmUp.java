package dev.stepline.cli;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.IOException;
import java.io.OutputStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.zip.GZIPOutputStream;

/**
 * Runs the usual commands on made-up input, so that the launcher can archive the classes that they
 * load. Its argument is a folder to write in.
 */
public final class WarmUp {
  private static final String TRACE =
      """
      {"distributedInfo": {"rank": 0}, "deviceProperties": [{"id": 0, "name": "GPU"}],
       "traceEvents": [
        {"ph": "X", "cat": "user_annotation", "name": "execute_new_1_cached_0", "ts": 1, "dur": 9},
        {"ph": "X", "cat": "user_annotation", "name": "execute_new_0_cached_1", "ts": 11, "dur": 9},
        {"ph": "X", "cat": "cpu_op", "name": "aten::mm", "ts": 2, "dur": 3,
         "args": {"External id": 1}},
        {"ph": "X", "cat": "cuda_runtime", "name": "cudaLaunchKernel", "ts": 3, "dur": 1,
         "args": {"correlation": 1, "External id": 1}},
        {"ph": "X", "cat": "kernel", "name": "gemm\\u00e9", "ts": 5, "dur": 2,
         "args": {"correlation": 1, "grid": [1, 1, 1], "block": [1, 1, 1]}}]}
      """;

  private WarmUp() {}

  public static void main(String[] args) throws IOException {
    String trace = Path.of(args[0], "trace.json.gz").toString();
    String run = Path.of(args[0], "demo").toString();
    try (OutputStream out = new GZIPOutputStream(Files.newOutputStream(Path.of(trace)))) {
      out.write(TRACE.getBytes(UTF_8));
    }
    int worst = 0;
    for (List<String> command :
        List.of(
            List.of("steps", trace),
            List.of("steps", "--json", trace),
            List.of("findings", trace),
            List.of("demo", "--out", run),
            List.of("steps", run))) {
      worst = Math.max(worst, Main.execute(command.toArray(String[]::new), System.out, System.err));
    }
    System.exit(worst);
  }
}
