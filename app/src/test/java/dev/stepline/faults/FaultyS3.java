package dev.stepline.faults;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.BufferedInputStream;
import java.io.DataInputStream;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.net.Socket;
import java.net.URI;
import java.util.Locale;
import java.util.Random;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.RejectedExecutionException;
import java.util.concurrent.atomic.AtomicLong;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/** A proxy before the tests' S3 server that can answer with errors, or slowly. */
final class FaultyS3 implements AutoCloseable {
  private static final Pattern LENGTH = Pattern.compile("(?im)^content-length: *(\\d+)");
  private static final String HEAD_END = "\r\n\r\n";

  /** This share of requests gets the status; the others wait for up to this long. */
  record Trouble(int status, String code, double share, int mostDelayMs) {
    static final Trouble NONE = new Trouble(0, "", 0, 0);
    static final Trouble SOME_500 = new Trouble(500, "InternalError", 0.6, 0);
    static final Trouble ALL_503 = new Trouble(503, "SlowDown", 1, 0);
    static final Trouble SLOW = new Trouble(0, "", 0, 2000);
  }

  private final URI target;
  private final Random random;
  private final ServerSocket listener = new ServerSocket(0, 50, InetAddress.getLoopbackAddress());
  private final ExecutorService threads = Executors.newCachedThreadPool();
  private final AtomicLong puts = new AtomicLong();
  private final AtomicLong troubled = new AtomicLong();
  private volatile Trouble trouble = Trouble.NONE;

  FaultyS3(URI target, long seed) throws IOException {
    this.target = target;
    this.random = new Random(seed);
    threads.execute(this::listen);
  }

  String endpoint() {
    return "http://127.0.0.1:" + listener.getLocalPort();
  }

  void set(Trouble next) {
    trouble = next;
  }

  /** Uploads that have begun. */
  long puts() {
    return puts.get();
  }

  /** Requests that were refused or held up. */
  long troubled() {
    return troubled.get();
  }

  private void listen() {
    try {
      while (true) {
        Socket client = listener.accept();
        threads.execute(() -> serve(client));
      }
    } catch (IOException | RejectedExecutionException closed) {
      // The round is over.
    }
  }

  /** One request a connection, passed on as bytes so that its signature holds. */
  private void serve(Socket client) {
    try (client) {
      client.setTcpNoDelay(true);
      InputStream request = new BufferedInputStream(client.getInputStream());
      String head = readHead(request);
      Trouble now = trouble;
      puts.addAndGet(head.startsWith("PUT ") ? 1 : 0);
      if (random.nextDouble() < now.share()) {
        troubled.incrementAndGet();
        refuse(head, request, client.getOutputStream(), now);
        return;
      }
      troubled.addAndGet(now.mostDelayMs() > 0 ? 1 : 0);
      Thread.sleep(random.nextInt(now.mostDelayMs() + 1));
      forward(head, request, client);
    } catch (IOException | InterruptedException gone) {
      // The client was killed, or the round is over.
    }
  }

  private static String readHead(InputStream request) throws IOException {
    StringBuilder head = new StringBuilder();
    while (head.indexOf(HEAD_END, Math.max(0, head.length() - HEAD_END.length())) < 0) {
      head.append((char) new DataInputStream(request).readUnsignedByte());
    }
    return head.toString();
  }

  private static void refuse(String head, InputStream request, OutputStream answer, Trouble how)
      throws IOException {
    Matcher length = LENGTH.matcher(head);
    if (length.find() && !head.toLowerCase(Locale.ROOT).contains("100-continue")) {
      request.skipNBytes(Long.parseLong(length.group(1)));
    }
    String body = head.startsWith("HEAD ") ? "" : "<Error><Code>" + how.code() + "</Code></Error>";
    answer.write(
        ("HTTP/1.1 "
                + how.status()
                + " "
                + how.code()
                + "\r\nConnection: close\r\nContent-Length: "
                + body.length()
                + HEAD_END
                + body)
            .getBytes(UTF_8));
  }

  private void forward(String head, InputStream request, Socket client) throws IOException {
    try (Socket server = new Socket(target.getHost(), target.getPort())) {
      server.setTcpNoDelay(true);
      server
          .getOutputStream()
          .write(
              head.replaceAll("(?im)^connection:.*\r\n", "")
                  .replace(HEAD_END, "\r\nConnection: close" + HEAD_END)
                  .getBytes(UTF_8));
      threads.execute(
          () -> {
            try (server) {
              request.transferTo(server.getOutputStream());
            } catch (IOException ended) {
              // Either side has closed.
            }
          });
      server.getInputStream().transferTo(client.getOutputStream());
    }
  }

  @Override
  public void close() throws IOException {
    listener.close();
    threads.shutdownNow();
  }
}
