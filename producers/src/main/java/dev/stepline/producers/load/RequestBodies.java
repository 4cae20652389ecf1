package dev.stepline.producers.load;

import static java.util.Objects.requireNonNullElse;

import com.fasterxml.jackson.core.JsonProcessingException;
import com.fasterxml.jackson.databind.DeserializationFeature;
import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import com.fasterxml.jackson.databind.node.ObjectNode;
import dev.stepline.schemas.BadInputException;
import java.io.UncheckedIOException;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/** Writes requests as JSON, and learns which optional fields a strict server refuses. */
final class RequestBodies {

  static final ObjectMapper JSON = new ObjectMapper();

  private static final String IGNORE_EOS = "ignore_eos";
  private static final String OLD_LIMIT = "max_tokens";
  private static final String NEW_LIMIT = "max_completion_tokens";
  private static final List<String> OWN_FIELDS =
      List.of("model", "messages", "prompt", "stream", "n", OLD_LIMIT, NEW_LIMIT);

  private final ObjectNode shared = JSON.createObjectNode();
  private final Set<String> optional =
      new LinkedHashSet<>(List.of(IGNORE_EOS, "stream_options", "temperature"));
  private final boolean chat;
  private String limitField;

  RequestBodies(LoadTarget target, ClientOptions options) {
    chat = target.url().isChat();
    limitField = chat && target.backend() == Backend.OPENAI ? NEW_LIMIT : OLD_LIMIT;
    shared.put("model", target.model()).put("stream", true).put("temperature", 0);
    shared.putObject("stream_options").put("include_usage", true);
    if (requireNonNullElse(options.fixedOutput(), target.backend().fixesOutput())) {
      shared.put(IGNORE_EOS, true);
    }
    if (options.fixedOutput() != null) {
      optional.remove(IGNORE_EOS);
    }
    for (Map.Entry<String, JsonNode> field : extraFields(options.extraBody()).properties()) {
      optional.remove(field.getKey());
      if (field.getValue().isNull()) {
        shared.remove(field.getKey());
      } else {
        shared.set(field.getKey(), field.getValue());
      }
    }
  }

  static JsonNode extraFields(String json) {
    JsonNode fields;
    try {
      fields = JSON.reader(DeserializationFeature.FAIL_ON_TRAILING_TOKENS).readTree(json);
    } catch (JsonProcessingException e) {
      fields = JSON.nullNode();
    }
    if (!fields.isObject()) {
      throw new BadInputException("--extra-body is not a JSON object such as {\"top_p\": 0.9}");
    }
    for (String name : OWN_FIELDS) {
      if (fields.has(name)) {
        throw new BadInputException("--extra-body cannot set " + name + ": the figures rest on it");
      }
    }
    return fields;
  }

  byte[] write(Prompt prompt, int maxTokens) {
    ObjectNode body = JSON.createObjectNode();
    body.setAll(shared);
    body.put(limitField, requireNonNullElse(prompt.maxTokens(), maxTokens));
    if (chat) {
      body.putArray("messages").addAll(prompt.messages());
    } else {
      body.put("prompt", prompt.text());
    }
    try {
      return JSON.writeValueAsBytes(body);
    } catch (JsonProcessingException e) {
      throw new UncheckedIOException(e);
    }
  }

  boolean fixesOutput() {
    return shared.path(IGNORE_EOS).asBoolean();
  }

  /** Stops sending one field that this refusal names, and returns its name. */
  @Nullable String dropFieldNamedIn(String refusal) {
    for (String name : optional) {
      if (refusal.contains(name) && shared.remove(name) != null) {
        return name;
      }
    }
    if (limitField.equals(OLD_LIMIT) && refusal.contains("Use '" + NEW_LIMIT + "'")) {
      limitField = NEW_LIMIT;
      return OLD_LIMIT;
    }
    return null;
  }
}
