package dev.stepline.load;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.BufferedInputStream;
import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStream;
import java.io.InputStreamReader;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.net.Socket;
import java.util.List;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.RejectedExecutionException;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.Supplier;

/** An OpenAI-compatible server on loopback, which answers each request as a test tells it to. */
public final class ScriptedServer implements AutoCloseable {

  private final ServerSocket listener;
  private final Script script;
  private final ExecutorService threads = Executors.newCachedThreadPool();
  private final List<Socket> sockets = new CopyOnWriteArrayList<>();
  private final List<Exchange> seen = new CopyOnWriteArrayList<>();
  private final AtomicInteger count = new AtomicInteger();
  private final AtomicInteger inFlight = new AtomicInteger();
  private volatile Supplier<String> metrics;

  /** Runs on a thread of the request's own. */
  public interface Script {
    void answer(Exchange exchange) throws Exception;
  }

  public ScriptedServer(Script script) throws IOException {
    this(new ServerSocket(0, 512, InetAddress.getLoopbackAddress()), script);
  }

  public ScriptedServer(ServerSocket listener, Script script) {
    this.listener = listener;
    this.script = script;
    threads.execute(this::accept);
  }

  /** Answers at once, with as many tokens as are asked for. */
  public static ScriptedServer quick() throws IOException {
    return new ScriptedServer(exchange -> exchange.stream(0, 0, 1));
  }

  public String url() {
    return "http://127.0.0.1:" + listener.getLocalPort();
  }

  /** In the order of their arrival. */
  public List<Exchange> seen() {
    return List.copyOf(seen);
  }

  public int connections() {
    return sockets.size();
  }

  /** From now on it has this page of metrics. Scrapes are no exchanges. */
  public void serveMetrics(Supplier<String> page) {
    metrics = page;
  }

  private boolean answersScrape(Socket socket, InputStream in) throws IOException {
    in.mark(1);
    boolean isGet = in.read() == 'G';
    in.reset();
    if (isGet) {
      new BufferedReader(new InputStreamReader(in, UTF_8))
          .lines()
          .takeWhile(line -> !line.isEmpty())
          .forEach(line -> {});
      socket
          .getOutputStream()
          .write(
              ("HTTP/1.1 "
                      + (metrics == null
                          ? "404 Scripted\r\n\r\n"
                          : "200 OK\r\n\r\n" + metrics.get()))
                  .getBytes(UTF_8));
    }
    return isGet;
  }

  private void accept() {
    try {
      while (true) {
        Socket socket = listener.accept();
        sockets.add(socket);
        threads.execute(() -> serve(socket));
      }
    } catch (IOException | RejectedExecutionException closed) {
      // The test is over.
    }
  }

  private void serve(Socket socket) {
    try (socket) {
      socket.setTcpNoDelay(true);
      InputStream in = new BufferedInputStream(socket.getInputStream());
      while (true) {
        if (answersScrape(socket, in)) {
          return;
        }
        Exchange exchange = new Exchange(socket, in, count, inFlight);
        seen.add(exchange);
        try {
          script.answer(exchange);
        } finally {
          exchange.leave();
        }
      }
    } catch (Exception closed) {
      // By the client, the script or the end of the test. The client's figures show which.
    }
  }

  @Override
  public void close() throws IOException {
    listener.close();
    threads.shutdownNow();
    for (Socket socket : sockets) {
      socket.close();
    }
  }
}
