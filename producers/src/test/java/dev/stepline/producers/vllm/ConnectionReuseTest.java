package dev.stepline.producers.vllm;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.catchThrowable;

import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.net.Socket;
import java.net.URI;
import java.util.List;
import java.util.concurrent.FutureTask;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** A server may obey {@code Connection: close} late, and without repeating it in its reply. */
class ConnectionReuseTest {
  @ParameterizedTest
  @ValueSource(ints = {200, 500})
  void aStartAfterAScrapeGetsItsOwnConnection(int scrapeStatus) throws Exception {
    try (ServerSocket listener = new ServerSocket(0, 0, InetAddress.getByName("127.0.0.1"))) {
      FutureTask<List<String>> requests =
          new FutureTask<>(
              () -> List.of(answerOnce(listener, scrapeStatus), answerOnce(listener, 200)));
      new Thread(requests).start();
      VllmServer server =
          new VllmServer(URI.create("http://127.0.0.1:" + listener.getLocalPort()), null);

      Throwable scrapeFailure = catchThrowable(() -> server.scrape(0));
      server.startProfile();

      assertThat(scrapeFailure == null).isEqualTo(scrapeStatus == 200);
      assertThat(requests.get())
          .containsExactly("GET /metrics HTTP/1.1", "POST /start_profile HTTP/1.1");
    }
  }

  /** Returns the request line. Closes when the client does, or sends anything more. */
  private static String answerOnce(ServerSocket listener, int status) throws IOException {
    try (Socket socket = listener.accept()) {
      BufferedReader in = new BufferedReader(new InputStreamReader(socket.getInputStream(), UTF_8));
      List<String> head = in.lines().takeWhile(line -> !line.isEmpty()).toList();
      String reply = "HTTP/1.1 " + status + " Done\r\nContent-Length: 9\r\n\r\nvllm:a 1\n";
      socket.getOutputStream().write(reply.getBytes(UTF_8));
      in.read();
      return head.get(0);
    }
  }
}
