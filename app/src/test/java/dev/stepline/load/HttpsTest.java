package dev.stepline.load;

import static org.assertj.core.api.Assertions.assertThat;

import dev.stepline.cli.Main;
import dev.stepline.testing.Child;
import dev.stepline.testing.Cli;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.nio.file.Path;
import java.security.KeyStore;
import java.util.List;
import java.util.Map;
import javax.net.ssl.KeyManagerFactory;
import javax.net.ssl.SSLContext;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class HttpsTest {

  private static final String PASSWORD = "only-a-test";

  @TempDir Path folder;

  @Test
  void aServerMustHaveATrustedCertificateForItsOwnName() throws Exception {
    Path store = folder.resolve("keys.p12");
    Child.makeLoopbackKey(store, PASSWORD);
    try (var server = new ScriptedServer(listener(store), exchange -> exchange.stream(0, 0, 1))) {
      String url = server.url().replace("http:", "https:");

      Cli.run("bench", "--model", "m", "--base-url", url)
          .refused("cannot connect", "certification path");
      assertThat(benchTrusting(store, url.replace("127.0.0.1", "localhost")))
          .contains("cannot connect", "localhost found");
      assertThat(server.seen()).isEmpty();
      assertThat(benchTrusting(store, url)).contains("4 requests, 0 failed", "8 output");
    }
  }

  private static ServerSocket listener(Path store) throws Exception {
    KeyManagerFactory keys = KeyManagerFactory.getInstance(KeyManagerFactory.getDefaultAlgorithm());
    keys.init(KeyStore.getInstance(store.toFile(), PASSWORD.toCharArray()), PASSWORD.toCharArray());
    SSLContext tls = SSLContext.getInstance("TLS");
    tls.init(keys.getKeyManagers(), null, null);
    return tls.getServerSocketFactory().createServerSocket(0, 50, InetAddress.getLoopbackAddress());
  }

  private String benchTrusting(Path store, String url) throws Exception {
    List<String> flags =
        List.of(
            "-cp",
            System.getProperty("java.class.path"),
            "-Djavax.net.ssl.trustStore=" + store,
            "-Djavax.net.ssl.trustStorePassword=" + PASSWORD);
    try (Child bench =
        Child.java(
            folder,
            Map.of(),
            flags,
            Main.class,
            "bench",
            "--model",
            "m",
            "--base-url",
            url,
            "--requests",
            4,
            "--concurrency",
            2,
            "--max-tokens",
            2)) {
      bench.finish();
      return bench.said();
    }
  }
}
