package dev.stepline.load;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.fasterxml.jackson.databind.JsonNode;
import dev.stepline.testing.Cli;
import java.io.ByteArrayOutputStream;
import java.io.EOFException;
import java.io.IOException;
import java.io.InputStream;
import java.net.Socket;
import java.util.Map;
import java.util.TreeMap;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicInteger;

/** One request to a {@link ScriptedServer}, and the pieces of a reply. A word is a token. */
public final class Exchange {

  /** From 0. */
  public final int number;

  /** When it came, itself included. */
  public final int inFlight;

  public final String path;
  public final Map<String, String> headers = new TreeMap<>(String.CASE_INSENSITIVE_ORDER);
  public final JsonNode body;

  private final long arrivedNs;
  private final Socket socket;
  private final AtomicInteger allInFlight;
  private boolean begun;
  private boolean left;

  Exchange(Socket socket, InputStream in, AtomicInteger count, AtomicInteger allInFlight)
      throws IOException {
    this.socket = socket;
    this.allInFlight = allInFlight;
    path = line(in).split(" ", -1)[1];
    for (String line = line(in); !line.isEmpty(); line = line(in)) {
      String[] parts = line.split(": ", 2);
      headers.put(parts[0], parts[1]);
    }
    byte[] bytes = in.readNBytes(Integer.parseInt(headers.getOrDefault("Content-Length", "0")));
    arrivedNs = System.nanoTime();
    body = Cli.JSON.readTree(bytes);
    number = count.getAndIncrement();
    inFlight = allInFlight.incrementAndGet();
  }

  private static String line(InputStream in) throws IOException {
    StringBuilder line = new StringBuilder();
    for (int next = in.read(); next != '\n'; next = in.read()) {
      if (next < 0) {
        throw new EOFException();
      }
      line.append((char) next);
    }
    return line.toString().strip();
  }

  /** As vLLM makes it. */
  public String id() {
    return (body.has("prompt") ? "cmpl-" : "chatcmpl-") + headers.get("X-Request-Id");
  }

  public String prompt() {
    return body.has("prompt")
        ? body.get("prompt").asText()
        : String.join(" ", body.findValuesAsText("content"));
  }

  public int promptTokens() {
    return prompt().split("\\s+", -1).length;
  }

  public int maxTokens() {
    return body.path("max_tokens").asInt(body.path("max_completion_tokens").asInt());
  }

  /** A whole reply: a role at once, then chunks of so many tokens at these times. */
  public void stream(long firstMs, long gapMs, int tokensPerChunk) throws Exception {
    if (!body.has("prompt")) {
      delta("{\"role\":\"assistant\",\"content\":\"\"}");
    }
    for (int chunk = 0; chunk < maxTokens() / tokensPerChunk; chunk++) {
      waitUntil(firstMs + chunk * gapMs);
      text(" word".repeat(tokensPerChunk));
    }
    finish(maxTokens());
  }

  /** Counted from the request's arrival, so that one late chunk does not delay the rest. */
  public void waitUntil(long ms) throws InterruptedException {
    TimeUnit.NANOSECONDS.sleep(arrivedNs + ms * 1_000_000 - System.nanoTime());
  }

  public void text(String text) throws IOException {
    if (body.has("prompt")) {
      choice("\"text\":\"" + text + "\"");
    } else {
      delta("{\"content\":\"" + text + "\"}");
    }
  }

  public void delta(String json) throws IOException {
    choice("\"delta\":" + json + ",\"finish_reason\":null");
  }

  public void choice(String fields) throws IOException {
    event("{\"id\":\"" + id() + "\",\"choices\":[{\"index\":0," + fields + "}]}");
  }

  public void event(String data) throws IOException {
    bytes(("data: " + data + "\n\n").getBytes(UTF_8));
  }

  /** One packet of the body. */
  public void bytes(byte[] bytes) throws IOException {
    ByteArrayOutputStream packet = new ByteArrayOutputStream();
    if (!begun) {
      begun = true;
      packet.writeBytes(
          "HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\nTransfer-Encoding: chunked\r\n\r\n"
              .getBytes(UTF_8));
    }
    packet.writeBytes((Integer.toHexString(bytes.length) + "\r\n").getBytes(UTF_8));
    packet.writeBytes(bytes);
    packet.writeBytes("\r\n".getBytes(UTF_8));
    packet.writeTo(socket.getOutputStream());
  }

  /** The finish reason, the usage figures if they were asked for, and the end. */
  public void finish(int outputTokens) throws IOException {
    choice("\"delta\":{},\"finish_reason\":\"length\"");
    if (body.at("/stream_options/include_usage").asBoolean()) {
      event(
          "{\"choices\":[],\"usage\":{\"prompt_tokens\":"
              + promptTokens()
              + ",\"completion_tokens\":"
              + outputTokens
              + "}}");
    }
    done();
  }

  public void done() throws IOException {
    leave();
    event("[DONE]");
    endBody();
  }

  public void endBody() throws IOException {
    bytes(new byte[0]);
  }

  public void refuse(int status, String message) throws IOException {
    whole(status, Cli.JSON.writeValueAsString(Map.of("error", Map.of("message", message))));
  }

  /** A reply that is not streamed. */
  public void whole(int status, String text) throws IOException {
    leave();
    String head =
        "HTTP/1.1 " + status + " Scripted\r\nContent-Length: " + text.getBytes(UTF_8).length;
    socket.getOutputStream().write((head + "\r\n\r\n" + text).getBytes(UTF_8));
  }

  public void hangUp() throws IOException {
    socket.close();
  }

  /** Before the client can know of the end, so that its next request never counts this one. */
  void leave() {
    if (!left) {
      left = true;
      allInFlight.decrementAndGet();
    }
  }
}
