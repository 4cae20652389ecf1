package dev.stepline.producers.load;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.Objects.requireNonNull;
import static java.util.Objects.requireNonNullElse;

import java.io.IOException;
import java.io.InputStream;
import java.io.UncheckedIOException;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.SplittableRandom;
import java.util.StringJoiner;
import org.jspecify.annotations.Nullable;

/**
 * Makes prompts from a seed. Each opens with a tag of random words, which no other prompt of this
 * test or an earlier one has, so that none finds its start in a server's prefix cache.
 */
public final class MadePrompts {

  public static final List<String> SETS =
      List.of("default", "conversation", "rag", "short", "code");

  /** With some 200 words to choose from, 61 bits. */
  private static final int TAG_WORDS = 8;

  private static final int SENTENCE_WORDS = 12;
  private static final int DOCUMENT_WORDS = 20 * SENTENCE_WORDS;
  private static final int USUAL_RAG_WORDS = 2 * DOCUMENT_WORDS;
  private static final Map<String, List<String>> LISTS = readLists();

  private final SplittableRandom text;
  private final SplittableRandom tags;

  /** The salt changes only the tags. */
  MadePrompts(long seed, long salt) {
    text = new SplittableRandom(seed);
    tags = new SplittableRandom(new SplittableRandom(seed).split().nextLong() ^ salt);
  }

  /** Sections of lines, each under a name in brackets. */
  private static Map<String, List<String>> readLists() {
    Map<String, List<String>> lists = new HashMap<>();
    try (InputStream in = requireNonNull(MadePrompts.class.getResourceAsStream("prompts.txt"))) {
      for (String section : new String(in.readAllBytes(), UTF_8).split("\n\n", -1)) {
        List<String> lines = section.lines().toList();
        lists.put(lines.get(0).replaceAll("[\\[\\]]", ""), lines.subList(1, lines.size()));
      }
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
    lists.put(
        "words", List.of(String.join(" ", requireNonNull(lists.get("words"))).split(" ", -1)));
    return lists;
  }

  /**
   * @param contextWords how many words come before the question; null for the set's own size
   */
  Prompt next(String set, @Nullable Integer contextWords) {
    int words = requireNonNullElse(contextWords, set.equals("rag") ? USUAL_RAG_WORDS : 0);
    String question = question(set);
    StringBuilder prompt = new StringBuilder(tag());
    for (int word = 0; word < words; word++) {
      if (word % DOCUMENT_WORDS == 0) {
        prompt.append("Document ").append(word / DOCUMENT_WORDS + 1).append(':');
      }
      prompt.append(' ').append(pick("words", text));
      if ((word + 1) % DOCUMENT_WORDS == 0 || word + 1 == words) {
        prompt.append(".\n\n");
      } else if ((word + 1) % SENTENCE_WORDS == 0) {
        prompt.append('.');
      }
    }
    return Prompt.of(prompt.append(question).toString());
  }

  String followUp() {
    return question("follow-up");
  }

  String tag() {
    StringJoiner tag = new StringJoiner(" ", "", ".\n");
    for (int word = 0; word < TAG_WORDS; word++) {
      tag.add(pick("words", tags));
    }
    return tag.toString();
  }

  private String question(String set) {
    return pick(set, text)
        .replace("{topic}", pick("topic", text))
        .replace("{task}", pick("task", text))
        .replace("{word}", pick("words", text))
        .replace("\\n", "\n");
  }

  private static String pick(String list, SplittableRandom random) {
    List<String> choices = requireNonNull(LISTS.get(list));
    return choices.get(random.nextInt(choices.size()));
  }
}
