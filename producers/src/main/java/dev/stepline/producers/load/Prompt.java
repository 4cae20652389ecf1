package dev.stepline.producers.load;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.node.ArrayNode;
import com.fasterxml.jackson.databind.node.ObjectNode;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;

/**
 * What one request says.
 *
 * @param messages in the chat API's form
 * @param maxTokens null for the phase's
 */
record Prompt(List<JsonNode> messages, @Nullable Integer maxTokens) {

  static Prompt of(String text) {
    return new Prompt(List.of(message("user", text)), null);
  }

  /** The conversation's next turn. */
  Prompt followedBy(String reply, String question) {
    List<JsonNode> longer = new ArrayList<>(messages);
    longer.add(message("assistant", reply));
    longer.add(message("user", question));
    return new Prompt(longer, maxTokens);
  }

  /** A prefix cache matches from the start, so what is put there makes the whole prompt new. */
  Prompt openedWith(String tag) {
    ObjectNode first = messages.get(0).deepCopy();
    if (first.get("content") instanceof ArrayNode parts) {
      parts.insertObject(0).put("type", "text").put("text", tag);
    } else {
      first.put("content", tag + first.path("content").asText(""));
    }
    List<JsonNode> changed = new ArrayList<>(messages);
    changed.set(0, first);
    return new Prompt(changed, maxTokens);
  }

  /** For the completions API, and for estimates. */
  String text() {
    return messages.stream()
        .map(message -> message.path("content"))
        .map(
            content ->
                content.isArray()
                    ? String.join("\n", content.findValuesAsText("text"))
                    : content.asText(""))
        .collect(Collectors.joining("\n\n"));
  }

  private static JsonNode message(String role, String text) {
    return RequestBodies.JSON.createObjectNode().put("role", role).put("content", text);
  }
}
