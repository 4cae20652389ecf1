package dev.stepline.analysis.efficiency;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.node.MissingNode;
import dev.stepline.schemas.BadInputException;
import dev.stepline.schemas.Text;
import java.util.Arrays;
import java.util.Map;
import java.util.stream.Stream;

/** The fields of a model's {@code config.json}; those of its {@code text_config} come first. */
public final class ConfigFields {
  private static final long MOST_SIZE = 100_000_000;

  private final JsonNode root;
  private final JsonNode text;

  public ConfigFields(JsonNode root) {
    this.root = root;
    this.text = root.path("text_config").isObject() ? root.path("text_config") : root;
  }

  /** The text model's fields that are not null. */
  Stream<String> names() {
    return text.propertyStream().filter(field -> !field.getValue().isNull()).map(Map.Entry::getKey);
  }

  boolean isNested() {
    return root.path("text_config").isObject();
  }

  /** The first of these names that is there and not null; else a missing node. */
  public JsonNode find(String... names) {
    return Stream.of(text, root)
        .flatMap(object -> Arrays.stream(names).map(object::path))
        .filter(value -> !value.isMissingNode() && !value.isNull())
        .findFirst()
        .orElse(MissingNode.getInstance());
  }

  long size(String... names) {
    long size = sizeOr(0, names);
    if (size == 0) {
      throw new BadInputException("it gives no " + names[0]);
    }
    return size;
  }

  public long sizeOr(long otherwise, String... names) {
    JsonNode value = find(names);
    if (value.isMissingNode()) {
      return otherwise;
    }
    double size = value.asDouble(-1);
    if (value.isBoolean() || size < 0 || size > MOST_SIZE || size != Math.rint(size)) {
      throw new BadInputException(
          names[0]
              + " is "
              + Text.shorten(value.toString(), 40)
              + ", not a whole number up to "
              + Text.number(MOST_SIZE));
    }
    return (long) size;
  }
}
