package dev.stepline.producers.load;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.Objects.requireNonNullElse;

import com.fasterxml.jackson.core.JsonProcessingException;
import com.fasterxml.jackson.databind.JsonNode;
import dev.stepline.schemas.ChunkGaps;
import dev.stepline.schemas.avro.FailureCause;
import dev.stepline.schemas.avro.RequestRecord;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.util.List;
import java.util.Set;
import java.util.function.UnaryOperator;
import org.jspecify.annotations.Nullable;

/**
 * One streamed reply, from its status to its end. It is told the time and reads no clock.
 *
 * <p>It succeeds only with status 200, a finish reason that is not an abort, no error, some output,
 * and either {@code [DONE]} or the proper end of its body.
 */
final class Reply {

  private static final int OK = 200;
  private static final int MOST_OTHER_BYTES = 8192;
  private static final int MOST_OUTPUT_CHARS = 16 << 20;
  private static final String OUTPUT_TOKENS = "/completion_tokens";

  /** From so many tokens a chunk, the first chunk is taken to hold several too. */
  private static final double MERGED_TOKENS = 1.5;

  /** The finish reasons of a server that gave up: vLLM's, TensorRT-LLM's and DeepSeek's. */
  private static final Set<String> GIVEN_UP =
      Set.of("abort", "error", "timeout", "cancelled", "aborted", "insufficient_system_resource");

  private final EventStream events = new EventStream(this::onEvent);
  private final ChunkReader reader = new ChunkReader();
  private final ChunkGaps gaps = new ChunkGaps();

  /** The start of a body in which no event has been seen. */
  private final ByteArrayOutputStream other = new ByteArrayOutputStream();

  private int status;
  private long nowNs;
  private boolean sawEvent;
  private int chunks;
  private int blankChunks;
  private long firstChunkNs;
  private long lastChunkNs;
  private long lastBlankNs;
  private int firstChunkChars;
  private @Nullable Long firstChunkTokens;
  private boolean over;
  private long endNs;
  private @Nullable FailureCause failure;
  private String detail = "";

  void onStatus(int code) {
    status = code;
  }

  void onBytes(byte[] bytes, int length, long timeNs) {
    nowNs = timeNs;
    if (!sawEvent) {
      other.write(bytes, 0, Math.min(length, MOST_OTHER_BYTES - other.size()));
    }
    if (status == OK && !over) {
      boolean fits = events.accept(bytes, length) && reader.outputChars() <= MOST_OUTPUT_CHARS;
      if (!fits) {
        end(FailureCause.BAD_REPLY, "an event of over 4 MB, or output of over 16 MB", timeNs);
      }
    }
  }

  /** The body has come to its proper end. */
  void onEnd(long timeNs) {
    if (status != OK) {
      endWithStatus(timeNs);
      return;
    }
    // What follows the last blank line may be half an event.
    if (!over && reader.finishReason() != null) {
      events.flush();
    }
    if (!sawEvent && other.size() > 0 && !other.toString(UTF_8).matches("(?s)\\s*(data)?:.*")) {
      end(
          FailureCause.BAD_REPLY,
          "the reply is not a stream of events" + errorIn(other.toString(UTF_8)),
          timeNs);
    }
    judge(timeNs);
  }

  /** The connection broke or timed out, or the test was stopped. */
  void onBreak(FailureCause cause, String why, long timeNs) {
    if (status != 0 && status != OK && cause != FailureCause.CANCELLED) {
      endWithStatus(timeNs);
    }
    end(cause == FailureCause.CONNECTION && status == OK ? FailureCause.CUT : cause, why, timeNs);
  }

  private void endWithStatus(long timeNs) {
    FailureCause cause = status >= 500 ? FailureCause.SERVER_ERROR : FailureCause.REFUSED;
    String why =
        status / 100 == 3 ? "a redirect, which is not followed" : messageIn(other.toString(UTF_8));
    end(
        status == 429 ? FailureCause.RATE_LIMITED : cause,
        "HTTP " + status + (why.isEmpty() ? "" : ": " + why),
        timeNs);
  }

  private void onEvent(byte[] data, int length, boolean isError) {
    sawEvent = true;
    if (over || length == 0) {
      return;
    } else if (isError) {
      end(FailureCause.STREAM_ERROR, messageIn(new String(data, 0, length, UTF_8)), nowNs);
    } else if (data[0] == '[' && new String(data, 0, length, UTF_8).strip().equals("[DONE]")) {
      judge(nowNs);
    } else {
      try {
        onChunk(reader.read(data, length));
      } catch (IOException e) {
        end(FailureCause.BAD_REPLY, "an event is not one JSON object", nowNs);
      }
    }
  }

  private void onChunk(ChunkReader.Held held) {
    JsonNode error = reader.error();
    if (error != null) {
      end(FailureCause.STREAM_ERROR, messageOf(error), nowNs);
    } else if (held == ChunkReader.Held.OUTPUT) {
      if (chunks++ == 0) {
        firstChunkNs = nowNs;
        firstChunkChars = reader.outputChars();
        firstChunkTokens = reader.usage(OUTPUT_TOKENS);
      } else {
        gaps.add(nowNs - lastChunkNs);
      }
      lastChunkNs = nowNs;
    } else if (held == ChunkReader.Held.BLANK && chunks > 0) {
      blankChunks++;
      lastBlankNs = nowNs;
    }
  }

  private void judge(long timeNs) {
    String reason = reader.finishReason();
    if (reason == null) {
      end(FailureCause.CUT, "the stream ended with no finish reason", timeNs);
    } else if (GIVEN_UP.contains(reason)) {
      end(FailureCause.STREAM_ERROR, "the finish reason is " + reason, timeNs);
    } else if (chunks == 0 && requireNonNullElse(reader.usage(OUTPUT_TOKENS), 0L) == 0) {
      end(FailureCause.BAD_REPLY, "the reply has no output", timeNs);
    } else {
      end(null, "", timeNs);
    }
  }

  /** Only the first call counts. */
  private void end(@Nullable FailureCause cause, String why, long timeNs) {
    if (!over) {
      over = true;
      failure = cause;
      detail = why;
      endNs = timeNs;
    }
  }

  private static String messageIn(String body) {
    try {
      return messageOf(RequestBodies.JSON.readTree(body));
    } catch (JsonProcessingException e) {
      return body.strip();
    }
  }

  /** Only an error is quoted: any other body may be the model's reply, which is not stored. */
  private static String errorIn(String body) {
    try {
      JsonNode json = RequestBodies.JSON.readTree(body);
      return json.hasNonNull("error") ? ": " + messageOf(json) : "";
    } catch (JsonProcessingException notJson) {
      return "";
    }
  }

  private static String messageOf(JsonNode error) {
    for (String name : List.of("error", "message", "detail")) {
      if (error.hasNonNull(name)) {
        return messageOf(error.get(name));
      }
    }
    return error.isContainerNode() ? error.toString() : error.asText("");
  }

  boolean isOver() {
    return over;
  }

  /** 0 until the reply has begun. */
  int status() {
    return status;
  }

  /** Whole, and with whatever the server chose to repeat. */
  String detail() {
    return detail;
  }

  String content() {
    return reader.content();
  }

  /** Fills in what the reply showed. Tokens that the server did not count are estimated. */
  void describe(RequestRecord.Builder request, Prompt prompt, UnaryOperator<String> makeSafe) {
    String id = reader.id();
    String reason = reader.finishReason();
    request
        .setRequestId(id == null || id.isEmpty() ? request.getRequestId() : makeSafe.apply(id))
        .setEndNs(endNs)
        .setFailure(failure)
        .setFailureDetail(failure == null ? null : makeSafe.apply(detail))
        .setFinishReason(reason == null ? null : makeSafe.apply(reason))
        .setFirstTokenNs(chunks == 0 ? null : firstChunkNs)
        .setLastTokenNs(chunks == 0 ? null : lastChunkNs)
        .setChunks(chunks)
        .setChunkGaps(gaps.toBytes());
    if (failure == null) {
      describeTokens(request, prompt);
    }
  }

  private void describeTokens(RequestRecord.Builder request, Prompt prompt) {
    // Some servers fill the usage figures with zeros.
    long promptTokens = requireNonNullElse(reader.usage("/prompt_tokens"), 0L);
    long counted = requireNonNullElse(reader.usage(OUTPUT_TOKENS), 0L);
    long tokens = counted > 0 ? counted : Math.max(chunks, TokenEstimate.of(reader.allOutput()));
    request
        .setPromptTokens(promptTokens > 0 ? promptTokens : TokenEstimate.of(prompt.text()))
        .setOutputTokens(tokens)
        .setTokensEstimated(promptTokens == 0 || counted == 0)
        .setCachedTokens(reader.usage("/prompt_tokens_details/cached_tokens"))
        .setFirstChunkTokens(tokensUpToFirstChunk(tokens));
    // With ignore_eos, a reply can end in many tokens that have no text.
    if (blankChunks > 0 && counted >= chunks + blankChunks) {
      request.setLastTokenNs(Math.max(lastChunkNs, lastBlankNs));
    }
  }

  /** The server's running total if it sends one; else the chunk's share of the text. */
  private long tokensUpToFirstChunk(long tokens) {
    if (chunks < 2) {
      return tokens;
    } else if (firstChunkTokens != null && firstChunkTokens > 0 && firstChunkTokens < tokens) {
      return firstChunkTokens;
    }
    Long reasoning = reader.usage("/completion_tokens_details/reasoning_tokens");
    long unseen =
        reasoning == null || reader.showedReasoning() ? 0 : Math.min(reasoning, tokens - 1);
    long seen = tokens - unseen;
    if (seen < MERGED_TOKENS * (chunks + blankChunks)) {
      return unseen + 1;
    }
    long share = Math.round((double) seen * firstChunkChars / reader.outputChars());
    return unseen + Math.max(1, Math.min(share, seen - (chunks - 1)));
  }
}
