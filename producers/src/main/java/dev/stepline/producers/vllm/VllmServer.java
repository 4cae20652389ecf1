package dev.stepline.producers.vllm;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.stepline.schemas.BadInputException;
import dev.stepline.schemas.Text;
import dev.stepline.schemas.avro.MetricSample;
import java.io.IOException;
import java.io.InputStream;
import java.net.HttpURLConnection;
import java.net.SocketTimeoutException;
import java.net.URI;
import java.time.Duration;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * The metrics and profiler routes of one vLLM server. Every failure is a {@link BadInputException}
 * that names the URL. One thread may scrape while another waits for the profiler.
 */
public final class VllmServer {
  private static final Duration CONNECT_LIMIT = Duration.ofSeconds(5);
  private static final Duration SCRAPE_LIMIT = Duration.ofSeconds(5);

  /** The first start loads CUPTI in every worker. */
  private static final Duration START_LIMIT = Duration.ofSeconds(60);

  private static final String METRICS = "/metrics";
  private static final String START = "/start_profile";
  private static final String STOP = "/stop_profile";
  private static final String CHECK_ADDRESS = "check that vLLM is running at this address";

  private interface Exchange {
    void run(HttpURLConnection connection) throws IOException;
  }

  private final String root;
  private final String apiKey;
  private volatile int droppedSeries;

  /** The base may end in {@code /v1}, {@code /metrics} or a slash. */
  public VllmServer(URI base, @Nullable String apiKey) {
    String authority = base.getRawAuthority();
    if (authority != null && authority.contains("@")) {
      throw new BadInputException(
          "vLLM's address must not hold a user or password; give an API key");
    } else if (authority == null
        || !String.valueOf(base.getScheme()).matches("(?i)https?")
        || base.getPort() > 65_535) {
      throw new BadInputException(base + ": not an address like http://localhost:8000");
    }
    root =
        base.getScheme()
            + "://"
            + authority
            + base.getRawPath().replaceFirst("(/v1)?(/metrics)?/*$", "");
    this.apiKey = apiKey == null ? "" : apiKey.strip();
    if (this.apiKey.chars().anyMatch(Character::isISOControl)) {
      throw new BadInputException("vLLM's API key must be one line of text");
    }
  }

  /**
   * The {@code vllm:} series under their present names, without histogram buckets, {@code _created}
   * and values that are not finite. They number at most 2,000 and encode to under 400 KB.
   */
  public List<MetricSample> scrape(long timeNs) {
    return scrape(timeNs, SCRAPE_LIMIT);
  }

  List<MetricSample> scrape(long timeNs, Duration limit) {
    Scrape scrape = new Scrape(timeNs);
    request(
        METRICS,
        limit,
        connection -> {
          connection.setRequestProperty("Accept", "text/plain");
          connection.connect();
        },
        connection -> BodyLines.read(connection, limit, scrape::accept));
    if (!scrape.isFromVllm()) {
      throw failure(
          METRICS,
          "it has no vllm: metrics; check that this is vLLM, and start it without --disable-log-stats");
    }
    List<MetricSample> samples = scrape.finish();
    droppedSeries = scrape.droppedSeries();
    return samples;
  }

  /** How many series the last successful scrape left out as malformed or over its limits. */
  public int droppedSeries() {
    return droppedSeries;
  }

  public void startProfile() {
    post(START, START_LIMIT);
  }

  /** vLLM answers only when it has written the traces, which can take minutes. */
  public void stopProfile(Duration limit) {
    post(STOP, limit);
  }

  private void post(String route, Duration limit) {
    request(
        route,
        limit,
        connection -> {
          connection.setRequestMethod("POST");
          connection.setRequestProperty("Content-Type", "application/json");
          connection.setDoOutput(true);
          // Without a fixed length, Java silently repeats a POST whose connection broke.
          connection.setFixedLengthStreamingMode(0);
          connection.getOutputStream().close();
        },
        HttpURLConnection::disconnect);
  }

  private void request(String route, Duration limit, Exchange send, Exchange receive) {
    HttpURLConnection connection;
    try {
      connection = open(route, limit);
      send.run(connection);
    } catch (IOException e) {
      throw broken(route, e);
    }
    try {
      int status = connection.getResponseCode();
      if (status / 100 != 2) {
        throw failure(route, "HTTP " + status + ": " + advice(route, status, connection));
      }
      receive.run(connection);
    } catch (SocketTimeoutException e) {
      throw late(route, limit, e);
    } catch (IOException e) {
      throw broken(route, e);
    } finally {
      // Closing the body first would pool the socket, and the next POST could find it closed.
      connection.disconnect();
    }
  }

  private HttpURLConnection open(String route, Duration limit) throws IOException {
    HttpURLConnection connection =
        (HttpURLConnection) URI.create(root + route).toURL().openConnection();
    // Zero would mean no limit.
    int limitMs = (int) Math.max(1, Math.min(limit.toMillis(), Integer.MAX_VALUE));
    connection.setConnectTimeout((int) CONNECT_LIMIT.toMillis());
    connection.setReadTimeout(limitMs);
    connection.setInstanceFollowRedirects(false);
    // An idle connection would be closed by vLLM after five seconds, under a later request.
    connection.setRequestProperty("Connection", "close");
    if (!apiKey.isEmpty()) {
      connection.setRequestProperty("Authorization", "Bearer " + apiKey);
    }
    return connection;
  }

  private static String advice(String route, int status, HttpURLConnection connection)
      throws IOException {
    if (status == 401 || status == 403) {
      return "the API key is missing or wrong; give the one that vLLM was started with";
    } else if (status == 404) {
      return route.equals(METRICS)
          ? CHECK_ADDRESS
          : "the profiler is off; start vLLM with --profiler-config '{\"profiler\":\"torch\",\"torch_profiler_dir\":\"DIR\"}'";
    } else if (status == 409 && route.equals(START)) {
      return "a profile is already running; wait for it, or POST " + STOP;
    } else if (status / 100 == 3) {
      return "it redirects; give the address of vLLM itself";
    }
    InputStream body = connection.getErrorStream();
    String words = body == null ? "" : new String(body.readNBytes(400), UTF_8).strip();
    return (words.isEmpty() ? "" : Text.shorten(words, 200) + "; ") + "see vLLM's log";
  }

  private BadInputException late(String route, Duration limit, IOException cause) {
    String advice =
        route.equals(STOP)
            ? "vLLM may still be writing the trace; capture fewer steps, or set torch_profiler_with_stack to false"
            : "vLLM may be overloaded or stuck; see its log";
    return new BadInputException(
        root + route + ": no answer in " + Text.duration(limit.toNanos()) + "; " + advice, cause);
  }

  private BadInputException broken(String route, IOException cause) {
    return new BadInputException(
        root + route + ": " + BadInputException.describe(cause) + "; " + CHECK_ADDRESS, cause);
  }

  private BadInputException failure(String route, String why) {
    return new BadInputException(root + route + ": " + why);
  }
}
