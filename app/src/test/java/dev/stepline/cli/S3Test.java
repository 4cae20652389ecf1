package dev.stepline.cli;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import com.sun.net.httpserver.HttpExchange;
import com.sun.net.httpserver.HttpServer;
import dev.stepline.connectors.folder.RunFolder;
import dev.stepline.connectors.storage.S3Options;
import dev.stepline.connectors.storage.Storage;
import dev.stepline.testing.Cli;
import dev.stepline.testing.Servers;
import dev.stepline.testing.TraceFile;
import java.io.IOException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.net.Socket;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.List;
import java.util.Random;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.stream.Stream;
import org.apache.commons.io.FileUtils;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import software.amazon.awssdk.services.s3.S3Client;

class S3Test {
  @TempDir Path folder;
  private Path trace;

  @BeforeEach
  void writeTrace() throws IOException {
    trace = TraceFile.ofSteps(3, 0).writeTo(folder.resolve("trace.json"));
  }

  private Cli run(String out, Object endpoint, Object... more) {
    return Cli.run(
        Stream.concat(
                Stream.of(
                    "run",
                    trace,
                    "--out",
                    out,
                    "--s3-endpoint",
                    endpoint,
                    "--bootstrap",
                    Servers.kafka()),
                Arrays.stream(more))
            .toArray());
  }

  private static byte[] object(String key) throws Exception {
    try (S3Client client = Servers.s3Client()) {
      return client
          .getObjectAsBytes(request -> request.bucket(Servers.BUCKET).key(key))
          .asByteArray();
    }
  }

  @Test
  void aBucketGetsWhatAFolderGets() throws Exception {
    String prefix = "runs/a b+\u00e9";
    String uri = "s3://" + Servers.BUCKET + "/" + prefix;
    run(uri + "/", Servers.s3()).succeeded();
    Path local = folder.resolve("local");
    run(local.toString(), Servers.s3()).succeeded();

    for (String file : RunFolder.FILES.subList(0, RunFolder.FILES.size() - 1)) {
      assertThat(local.resolve(file)).hasBinaryContent(object(prefix + "/" + file));
    }
    assertThat(Cli.JSON.readTree(object(prefix + "/run.json")).get("uri").asText()).isEqualTo(uri);
    assertThat(Cli.steps(uri, "--s3-endpoint", Servers.s3())).isEqualTo(Cli.steps(trace));
    run(uri, Servers.s3()).refused("already there");
    run(uri, Servers.s3(), "--force").succeeded();
  }

  @Test
  void aBigObjectGoesInPartsAndReadsBackTheSame() throws Exception {
    byte[] bytes = new byte[20 << 20];
    new Random(1).nextBytes(bytes);
    try (Storage storage =
            Storage.at("s3://" + Servers.BUCKET + "/big", new S3Options(Servers.s3(), null, null));
        S3Client client = Servers.s3Client()) {
      storage.replace(List.of(Files.write(folder.resolve("file"), bytes)));
      assertThat(
              client.headObject(request -> request.bucket(Servers.BUCKET).key("big/file")).eTag())
          .endsWith("-2\"");
    }
    assertThat(Arrays.equals(object("big/file"), bytes)).isTrue();
  }

  @Test
  void aMissingBucketOrStoreIsNamed() throws Exception {
    run("s3://no-such-bucket/run", Servers.s3())
        .refused("the bucket no-such-bucket does not exist");
    try (Socket dead = Servers.deadPort()) {
      run("s3://bucket/run", "http://127.0.0.1:" + dead.getLocalPort())
          .refused("s3://bucket/run", "Connection refused");
    }
  }

  @Test
  void aBusyStoreIsRetriedAndARefusedRunIsKept() throws Exception {
    List<String> puts = new CopyOnWriteArrayList<>();
    HttpServer store =
        HttpServer.create(new InetSocketAddress(InetAddress.getLoopbackAddress(), 0), 0);
    store.createContext("/", exchange -> answer(exchange, puts));
    store.start();
    try {
      Cli refused = run("s3://bucket/run", "http://127.0.0.1:" + store.getAddress().getPort());
      refused.refused("403", "the run is kept in ");
      Path kept = Path.of(refused.err().strip().replaceFirst("(?s).* kept in ", ""));
      assertThat(Cli.steps(kept)).isEqualTo(Cli.steps(trace));
      FileUtils.deleteDirectory(kept.toFile());
      assertThat(puts).containsExactly("timeline.avro", "timeline.avro", "corrected_timeline.json");
    } finally {
      store.stop(0);
    }
  }

  /** Busy at the first upload, takes the second, refuses the third; and knows no chunked bodies. */
  private static void answer(HttpExchange exchange, List<String> puts) throws IOException {
    exchange.getRequestBody().readAllBytes();
    if (exchange.getRequestMethod().equals("GET")) {
      byte[] listing = "<ListBucketResult/>".getBytes(UTF_8);
      exchange.sendResponseHeaders(200, listing.length);
      exchange.getResponseBody().write(listing);
    } else if (exchange.getRequestMethod().equals("PUT")) {
      puts.add(exchange.getRequestURI().getPath().replace("/bucket/run/", ""));
      boolean chunked = exchange.getRequestHeaders().containsKey("x-amz-decoded-content-length");
      exchange.sendResponseHeaders(
          chunked ? 400 : List.of(503, 200, 403).get(Math.min(2, puts.size() - 1)), -1);
    } else {
      exchange.sendResponseHeaders(404, -1);
    }
    exchange.close();
  }
}
