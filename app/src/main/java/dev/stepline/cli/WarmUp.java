package dev.stepline.cli;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.sun.net.httpserver.HttpServer;
import java.io.IOException;
import java.io.OutputStream;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import java.util.zip.GZIPOutputStream;

/**
 * Runs the usual commands on made-up input, so that the launcher can archive the classes that they
 * load. Its arguments are {@code tables}, {@code load} or {@code pipeline}, and a folder to write
 * in.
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
         "args": {"correlation": 1, "grid": [1, 1, 1], "block": [1, 1, 1]}}PASS]}
      """;

  private static final String LAYER =
      "rms_norm gemm flash_fwd gemm rms_norm gemm fused_moe_kernel act_and_mul fused_moe_kernel ";

  private static final String REPLY =
      """
      data: {"choices": [{"delta": {"content": "a"}}]}

      data: {"choices": [{"delta": {"content": "b"}, "finish_reason": "stop"}]}

      data: {"usage": {"prompt_tokens": 1, "completion_tokens": 2}}

      """;

  private WarmUp() {}

  public static void main(String[] args) throws IOException {
    Path folder = Path.of(args[1]);
    if (args[0].equals("pipeline")) {
      System.exit(run("demo", "--out", folder.resolve("demo").toString()));
    } else if (args[0].equals("load")) {
      System.exit(bench());
    }
    String trace = folder.resolve("trace.json.gz").toString();
    try (OutputStream out = new GZIPOutputStream(Files.newOutputStream(Path.of(trace)))) {
      out.write(TRACE.replace("PASS", forwardPass()).getBytes(UTF_8));
    }
    System.exit(
        run("steps", trace)
            | run("layers", trace)
            | run("steps", "--json", trace)
            | run("findings", trace));
  }

  private static int bench() throws IOException {
    HttpServer server =
        HttpServer.create(
            new InetSocketAddress(InetAddress.getByAddress(new byte[] {127, 0, 0, 1}), 0), 0);
    server.createContext(
        "/",
        exchange -> {
          exchange.getRequestBody().readAllBytes();
          exchange.sendResponseHeaders(200, 0);
          exchange.getResponseBody().write(REPLY.getBytes(UTF_8));
          exchange.close();
        });
    server.start();
    String[] command =
        ("bench --model m --requests 2 --diagnose --base-url 127.0.0.1:"
                + server.getAddress().getPort())
            .split(" ", -1);
    // With none of the user's keys.
    return Main.execute(command, Map.of(), System.out, System.err);
  }

  private static String forwardPass() {
    List<String> names =
        List.of(("embedding " + LAYER.repeat(8) + "rms_norm gemm argmax").split(" ", -1));
    return IntStream.range(0, names.size())
        .mapToObj(
            i ->
                String.format(
                    Locale.ROOT,
                    ", {\"ph\": \"X\", \"cat\": \"kernel\", \"name\": \"%s\", \"ts\": %d, \"dur\": 900, \"args\": {\"correlation\": 1}}",
                    names.get(i),
                    1000 * (i + 1)))
        .collect(Collectors.joining());
  }

  private static int run(String... command) {
    return Main.execute(command, System.out, System.err);
  }
}
