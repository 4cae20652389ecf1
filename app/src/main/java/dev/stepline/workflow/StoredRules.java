package dev.stepline.workflow;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.fasterxml.jackson.core.JsonProcessingException;
import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import dev.stepline.analysis.settings.RuleSettings;
import dev.stepline.analysis.settings.Silence;
import dev.stepline.analysis.settings.Threshold;
import dev.stepline.schemas.BadInputException;
import dev.stepline.schemas.Cause;
import dev.stepline.schemas.JsonOut;
import dev.stepline.schemas.RuleId;
import dev.stepline.schemas.Text;
import java.io.ByteArrayOutputStream;
import java.util.Arrays;
import java.util.EnumMap;
import java.util.Map;
import java.util.TreeMap;
import java.util.function.Function;
import org.jspecify.annotations.Nullable;

/** Thresholds and silences as JSON, which is how a recording keeps them. */
public final class StoredRules {
  private StoredRules() {}

  static String toText(RuleSettings rules) {
    ByteArrayOutputStream text = new ByteArrayOutputStream();
    try (JsonOut json = JsonOut.compact(text)) {
      write(json, rules);
    }
    return text.toString(UTF_8).strip();
  }

  /** Shares are fractions, and times nanoseconds. */
  public static void write(JsonOut json, RuleSettings rules) {
    json.object(
        () -> {
          json.name("thresholds")
              .object(
                  () ->
                      new TreeMap<>(rules.thresholds())
                          .forEach((threshold, value) -> json.field(threshold.key(), value)));
          json.name("silences")
              .objects(
                  rules.silences(),
                  silence ->
                      json.field("rule", silence.rule() == null ? null : silence.rule().key())
                          .field("cause", silence.cause() == null ? null : silence.cause().key())
                          .field("run", silence.run())
                          .field("rank", silence.rank())
                          .field("kernel", silence.kernel())
                          .field("until_ns", silence.untilNs()));
        });
  }

  static RuleSettings parse(String text) {
    JsonNode fields;
    try {
      fields = new ObjectMapper().readTree(text);
    } catch (JsonProcessingException e) {
      throw new BadInputException("they are not JSON");
    }
    Map<Threshold, Double> thresholds = new EnumMap<>(Threshold.class);
    fields
        .path("thresholds")
        .properties()
        .forEach(
            each -> thresholds.put(threshold(each.getKey()), each.getValue().asDouble(Double.NaN)));
    return new RuleSettings(
        thresholds, fields.path("silences").valueStream().map(StoredRules::silence).toList());
  }

  private static Threshold threshold(String key) {
    return Arrays.stream(Threshold.values())
        .filter(threshold -> threshold.key().equals(key))
        .findFirst()
        .orElseThrow(
            () -> new BadInputException("there is no threshold '" + Text.shorten(key, 60) + "'"));
  }

  private static Silence silence(JsonNode fields) {
    return new Silence(
        field(fields, "rule", value -> RuleId.of(value.asText())),
        field(fields, "cause", value -> Cause.of(value.asText())),
        field(fields, "run", JsonNode::asText),
        field(fields, "rank", JsonNode::asInt),
        field(fields, "kernel", JsonNode::asText),
        field(fields, "until_ns", JsonNode::asLong));
  }

  private static <T> @Nullable T field(JsonNode fields, String name, Function<JsonNode, T> read) {
    return fields.hasNonNull(name) ? read.apply(fields.get(name)) : null;
  }
}
