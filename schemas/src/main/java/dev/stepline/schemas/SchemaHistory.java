package dev.stepline.schemas;

import java.io.IOException;
import java.io.InputStream;
import java.io.UncheckedIOException;
import java.util.ArrayList;
import java.util.List;
import org.apache.avro.Schema;
import org.apache.avro.SchemaCompatibility;
import org.apache.avro.SchemaNormalization;
import org.apache.avro.specific.SpecificData;

/**
 * Every version of a record type that may be in someone's topics, stores or files. They are the
 * resources {@code history/NAME.N.avsc} beside the generated class, numbered from 1.
 */
public final class SchemaHistory {
  private SchemaHistory() {}

  /** Oldest first. */
  public static List<Schema> versionsOf(Class<?> type) {
    List<Schema> versions = new ArrayList<>();
    while (true) {
      try (InputStream text = type.getResourceAsStream(resourceName(type, versions.size() + 1))) {
        if (text == null) {
          return versions;
        }
        versions.add(new Schema.Parser().parse(text));
      } catch (IOException e) {
        throw new UncheckedIOException(e);
      }
    }
  }

  /** Empty when the type is in its history, and it and every version there read each other. */
  public static List<String> problemsOf(Class<?> type) {
    Schema current = SpecificData.getForClass(type).getSchema(type);
    List<Schema> versions = versionsOf(type);
    List<String> problems = conflicts(current, versions);
    String form = SchemaNormalization.toParsingForm(current);
    if (problems.isEmpty()
        && versions.stream().map(SchemaNormalization::toParsingForm).noneMatch(form::equals)) {
      problems.add(
          "add " + resourceName(type, versions.size() + 1) + " with this content: " + current);
    }
    return problems;
  }

  private static String resourceName(Class<?> type, int version) {
    return "history/" + type.getSimpleName() + "." + version + ".avsc";
  }

  static List<String> conflicts(Schema current, List<Schema> versions) {
    List<String> conflicts = new ArrayList<>();
    for (Schema earlier : versions) {
      addConflicts(conflicts, "an older writer", current, earlier);
      addConflicts(conflicts, "an older reader", earlier, current);
    }
    return conflicts;
  }

  private static void addConflicts(List<String> into, String who, Schema reader, Schema writer) {
    SchemaCompatibility.checkReaderWriterCompatibility(reader, writer)
        .getResult()
        .getIncompatibilities()
        .forEach(c -> into.add("breaks " + who + ": " + c.getType() + " " + c.getMessage()));
  }
}
