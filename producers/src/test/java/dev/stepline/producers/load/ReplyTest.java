package dev.stepline.producers.load;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import dev.stepline.schemas.AvroTrust;
import dev.stepline.schemas.ChunkGaps;
import dev.stepline.schemas.avro.FailureCause;
import dev.stepline.schemas.avro.RequestRecord;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.Arguments;
import org.junit.jupiter.params.provider.MethodSource;
import org.junit.jupiter.params.provider.ValueSource;

/** Replies whose every byte comes at a time that the test sets. */
class ReplyTest {

  private static final long MS = 1_000_000;
  private static final String ROLE = delta("{\"role\":\"assistant\",\"content\":\"\"}");
  private static final String WORD = delta("{\"content\":\" word\"}");
  private static final String STOP =
      "data: {\"choices\":[{\"delta\":{},\"finish_reason\":\"stop\"}]}\n\n";
  private static final String DONE = "data: [DONE]\n\n";

  private final Reply reply = begun(200);

  private static Reply begun(int status) {
    Reply reply = new Reply();
    reply.onStatus(status);
    return reply;
  }

  private static String delta(String json) {
    return "data: {\"id\":\"own\",\"choices\":[{\"delta\":"
        + json
        + ",\"finish_reason\":null}],\"usage\":null}\n\n";
  }

  private static String usage(int outputTokens) {
    return "data: {\"choices\":[],\"usage\":{\"prompt_tokens\":7,\"completion_tokens\":"
        + outputTokens
        + "}}\n\n";
  }

  private static void send(Reply to, long ms, String text) {
    byte[] bytes = text.getBytes(UTF_8);
    to.onBytes(bytes, bytes.length, ms * MS);
  }

  private void at(long ms, String text) {
    send(reply, ms, text);
  }

  private static RequestRecord recordOf(Reply reply) {
    AvroTrust.ensure();
    RequestRecord.Builder request =
        RequestRecord.newBuilder().setRequestId("ours").setPlannedNs(0).setSentNs(0);
    reply.describe(request, Prompt.of("one two three"), text -> text);
    return request.build();
  }

  private List<Long> gapsMs() {
    List<Long> gaps = new ArrayList<>();
    ChunkGaps.forEach(recordOf(reply), ns -> gaps.add(ns / MS));
    return gaps;
  }

  @Test
  void aRoleIsNotTheFirstTokenAndAFinishReasonIsNotTheLast() {
    at(1, ": keep-alive\n\nevent: ping\ndata: 2026-01-01 14:05\n\n" + ROLE);
    at(100, WORD);
    at(110, WORD);
    at(130, WORD);
    at(135, STOP + usage(3) + DONE);

    RequestRecord request = recordOf(reply);
    assertThat(request.getFailure()).isNull();
    assertThat(request.getRequestId()).isEqualTo("own");
    assertThat(List.of(request.getFirstTokenNs(), request.getLastTokenNs(), request.getEndNs()))
        .containsExactly(100 * MS, 130 * MS, 135 * MS);
    assertThat(List.of(request.getPromptTokens(), request.getOutputTokens()))
        .containsExactly(7L, 3L);
    assertThat(request.getTokensEstimated()).isFalse();
    assertThat(gapsMs()).containsExactly(10L, 20L);
  }

  @Test
  void severalTokensInAChunkAreCountedByUsageAndTheFirstChunksAreNotDecoding() {
    for (int chunk = 1; chunk <= 5; chunk++) {
      at(40 * chunk, delta("{\"content\":\" a b c d\"}"));
    }
    at(200, STOP + usage(20) + DONE);

    assertThat(recordOf(reply).getOutputTokens()).isEqualTo(20);
    assertThat(recordOf(reply).getFirstChunkTokens()).isEqualTo(4);
    assertThat(gapsMs()).containsExactly(40L, 40L, 40L, 40L);
  }

  @ParameterizedTest
  @ValueSource(
      strings = {
        "{\"reasoning\":\"hm\"}",
        "{\"content\":null,\"reasoning_content\":\"hm\"}",
        "{\"reasoning\":\"hm\",\"reasoning_content\":\"hm\"}",
        "{\"tool_calls\":[{\"index\":0,\"function\":{\"name\":\"look\",\"arguments\":\"\"}}]}",
        "{\"content\":[{\"type\":\"text\",\"text\":\"hm\"}]}"
      })
  void outputOfAnyKindIsTheFirstToken(String first) {
    at(1, ROLE);
    at(50, delta(first));
    at(300, WORD + STOP + usage(2) + DONE);

    assertThat(recordOf(reply).getFirstTokenNs()).isEqualTo(50 * MS);
    assertThat(gapsMs()).containsExactly(250L);
  }

  @Test
  void reasoningThatIsNotShownWasMadeBeforeTheFirstChunk() {
    at(900, WORD);
    at(910, WORD + STOP);
    at(
        910,
        "data: {\"usage\":{\"prompt_tokens\":7,\"completion_tokens\":92,\"completion_tokens_details\":{\"reasoning_tokens\":90}}}\n\n"
            + DONE);

    assertThat(recordOf(reply).getFirstChunkTokens()).isEqualTo(91);
  }

  @ParameterizedTest
  @ValueSource(strings = {"\n", "\r\n", "\r"})
  void aPacketMayEndAtAnyByte(String lineEnd) {
    String body =
        "\uFEFF"
            + ROLE
            + delta("{\"content\":\"\u00e9\u4e16\"}")
            + WORD.replace("data: ", "data:").replace(",\"usage", "\ndata: ,\"usage")
            + STOP
            + usage(2)
            + DONE;
    byte[] bytes = body.replace("\n", lineEnd).getBytes(UTF_8);
    for (int cut = 0; cut <= bytes.length; cut++) {
      Reply split = begun(200);
      split.onBytes(bytes, cut, MS);
      split.onBytes(Arrays.copyOfRange(bytes, cut, bytes.length), bytes.length - cut, 2 * MS);

      assertThat(split.isOver()).isTrue();
      assertThat(split.content()).isEqualTo("\u00e9\u4e16 word");
      assertThat(recordOf(split).getOutputTokens()).isEqualTo(2);
    }
  }

  @Test
  void anEventIsTimedByItsLastByte() {
    at(10, WORD.substring(0, 30));
    at(25, WORD.substring(30) + STOP + DONE);

    assertThat(recordOf(reply).getFirstTokenNs()).isEqualTo(25 * MS);
  }

  @Test
  void aStreamCutAnywhereBeforeItsFinishReasonIsAFailure() {
    String body = ROLE + WORD + WORD + STOP.strip();
    for (int cut = 0; cut < body.length(); cut++) {
      Reply ended = begun(200);
      send(ended, 1, body.substring(0, cut));
      ended.onEnd(2 * MS);

      assertThat(recordOf(ended).getFailure()).as("at %d", cut).isNotNull();
      assertThat(recordOf(ended).getOutputTokens()).isNull();
    }
  }

  static Stream<Arguments> failures() {
    return Stream.of(
        Arguments.of(
            "data: {\"error\":{\"message\":\"out of memory\"}}\n\n" + STOP,
            FailureCause.STREAM_ERROR,
            "out of memory"),
        Arguments.of(
            "data: {\"object\":\"error\",\"message\":\"engine died\"}\n\n",
            FailureCause.STREAM_ERROR,
            "engine died"),
        Arguments.of("event: error\ndata: overloaded\n\n", FailureCause.STREAM_ERROR, "overloaded"),
        Arguments.of(
            "error: {\"message\":\"context is full\"}\n\n",
            FailureCause.STREAM_ERROR,
            "context is full"),
        Arguments.of(STOP.replace("stop", "abort"), FailureCause.STREAM_ERROR, "abort"),
        Arguments.of(STOP.replace("stop", "timeout"), FailureCause.STREAM_ERROR, "timeout"),
        Arguments.of(
            STOP.replace("stop", "insufficient_system_resource"),
            FailureCause.STREAM_ERROR,
            "insufficient"),
        Arguments.of(usage(1), FailureCause.CUT, "no finish reason"),
        Arguments.of("data: {\"choices\":[{\"del\n\n" + STOP, FailureCause.BAD_REPLY, "JSON"),
        Arguments.of(
            "data: " + "x".repeat(EventStream.MOST_EVENT_BYTES), FailureCause.BAD_REPLY, "4 MB"));
  }

  @ParameterizedTest(name = "{index}: {2}")
  @MethodSource("failures")
  void aFaultAfterSomeOutputIsAFailureEvenIfDoneFollows(
      String fault, FailureCause cause, String said) {
    at(10, WORD);
    at(20, fault + DONE);

    assertThat(recordOf(reply).getFailure()).isEqualTo(cause);
    assertThat(recordOf(reply).getFailureDetail()).contains(said);
  }

  @Test
  void aFinishReasonNeedsDoneOrTheProperEndOfTheBody() {
    Reply broken = begun(200);
    send(broken, 1, WORD + STOP);
    broken.onBreak(FailureCause.CONNECTION, "reset", 2 * MS);
    at(1, WORD + STOP + usage(1).strip());
    reply.onEnd(2 * MS);

    assertThat(recordOf(broken).getFailure()).isEqualTo(FailureCause.CUT);
    assertThat(recordOf(reply).getFailure()).isNull();
    assertThat(recordOf(reply).getTokensEstimated()).isFalse();
  }

  @Test
  void aReplyWithNoOutputIsNotAFastOne() {
    at(1, ROLE + STOP + usage(0) + DONE);

    assertThat(recordOf(reply).getFailure()).isEqualTo(FailureCause.BAD_REPLY);
  }

  @Test
  void withNoUsageTheTextIsCountedAndLabelled() {
    at(1, delta("{\"content\":\" red green blue white\"}") + STOP + DONE);

    RequestRecord request = recordOf(reply);
    assertThat(List.of(request.getPromptTokens(), request.getOutputTokens()))
        .containsExactly(3L, 4L);
    assertThat(request.getTokensEstimated()).isTrue();
  }

  @Test
  void tokensWithNoTextAtTheEndStillTookTime() {
    at(10, WORD);
    at(20, WORD);
    at(30, delta("{\"content\":\"\"}"));
    at(40, delta("{\"content\":\"\"}"));
    at(41, STOP + usage(4) + DONE);

    assertThat(recordOf(reply).getLastTokenNs()).isEqualTo(40 * MS);
  }

  @Test
  void aChunkLikeTheLastIsReadAsIfItWereParsed() {
    List<String> texts =
        List.of(
            "a",
            "bc",
            "\\\"",
            "d",
            "\u00e9",
            "e",
            "",
            "\\n",
            "f\",\"refusal\":\"g",
            "f\",\"refusal\":\"h",
            "i");
    texts.forEach(text -> at(1, delta("{\"content\": \"" + text + "\" }")));
    at(2, delta("{\"reasoning\":\"x\"}") + delta("{\"reasoning\":\"y\"}") + WORD + STOP + DONE);

    assertThat(reply.content()).isEqualTo("abc\"d\u00e9e\nfgfhi word");
    assertThat(recordOf(reply).getChunks()).isEqualTo(13);
  }

  @Test
  void aReplysSecondPlainChunkFitsThePatternOfItsFirst() {
    byte[] first = "{\"text\":\"a\",\"n\":1}".getBytes(UTF_8);
    ChunkPattern pattern = new ChunkPattern(first, first.length, 9, 10);

    assertThat(Stream.of("{\"text\":\"bc\",\"n\":1}", "{\"text\":\"b\",\"n\":2}", "{}"))
        .map(chunk -> pattern.textOf(chunk.getBytes(UTF_8), chunk.length()))
        .containsExactly("bc", null, null);
  }

  @Test
  void ofAReplyThatIsNotStreamedOnlyAnErrorIsQuoted() {
    Reply whole = begun(200);
    send(whole, 1, "{\"choices\":[{\"message\":{\"content\":\"private\"}}]}");
    whole.onEnd(MS);
    at(1, "{\"error\":{\"message\":\"no credit\"}}");
    reply.onEnd(MS);
    assertThat(recordOf(whole).getFailureDetail()).isEqualTo("the reply is not a stream of events");
    assertThat(recordOf(reply).getFailureDetail()).endsWith("events: no credit");
  }
}
