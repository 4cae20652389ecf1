package dev.stepline.schemas;

import static java.nio.charset.StandardCharsets.UTF_8;

import org.apache.avro.Schema;
import org.apache.avro.SchemaNormalization;

/**
 * A writer's schema that came with the data. Decoding follows it, so it must not be able to ask for
 * work that the data's length does not bound: by recursion, by types that multiply, or by values
 * that take no bytes.
 */
final class ForeignSchema {
  private static final int MOST_BYTES = 256 * 1024;
  private static final int MOST_DEPTH = 32;
  private static final int MOST_TYPES = 20_000;

  private int types;

  private ForeignSchema() {}

  /** Gives it in canonical form, with no defaults or properties, or throws. */
  static Schema parse(byte[] json) {
    if (json.length > MOST_BYTES) {
      throw new BadInputException("its schema is over " + Text.number(MOST_BYTES) + " bytes");
    }
    try {
      Schema schema = new Schema.Parser().setValidateDefaults(false).parse(new String(json, UTF_8));
      new ForeignSchema().check(schema, 0, false);
      return new Schema.Parser().parse(SchemaNormalization.toParsingForm(schema));
    } catch (BadInputException e) {
      throw e;
    } catch (RuntimeException | StackOverflowError e) {
      throw new BadInputException("its schema cannot be read");
    }
  }

  private void check(Schema schema, int depth, boolean inUnion) {
    if (depth > MOST_DEPTH || ++types > MOST_TYPES) {
      throw new BadInputException("its schema is recursive or too large");
    } else if (!inUnion && takesNoBytes(schema)) {
      throw new BadInputException("its schema has values that take no bytes");
    }
    switch (schema.getType()) {
      case RECORD -> schema.getFields().forEach(field -> check(field.schema(), depth + 1, false));
      case UNION -> schema.getTypes().forEach(branch -> check(branch, depth + 1, true));
      case ARRAY -> check(schema.getElementType(), depth + 1, false);
      case MAP -> check(schema.getValueType(), depth + 1, false);
      default -> {}
    }
  }

  private static boolean takesNoBytes(Schema schema) {
    return switch (schema.getType()) {
      case NULL -> true;
      case RECORD -> schema.getFields().isEmpty();
      case FIXED -> schema.getFixedSize() == 0;
      default -> false;
    };
  }
}
