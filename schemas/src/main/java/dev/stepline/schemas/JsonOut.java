package dev.stepline.schemas;

import com.fasterxml.jackson.core.JsonFactory;
import com.fasterxml.jackson.core.JsonGenerator;
import com.fasterxml.jackson.core.SerializableString;
import com.fasterxml.jackson.core.StreamWriteFeature;
import com.fasterxml.jackson.core.io.CharacterEscapes;
import com.fasterxml.jackson.core.util.DefaultIndenter;
import com.fasterxml.jackson.core.util.DefaultPrettyPrinter;
import com.fasterxml.jackson.core.util.Separators;
import java.io.IOException;
import java.io.OutputStream;
import java.io.UncheckedIOException;
import java.util.Collection;
import java.util.Locale;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/** Writes indented JSON as a stream, with null for what is unknown. */
public final class JsonOut implements AutoCloseable {
  private static final JsonFactory FACTORY =
      JsonFactory.builder()
          .disable(StreamWriteFeature.AUTO_CLOSE_TARGET)
          .disable(StreamWriteFeature.AUTO_CLOSE_CONTENT)
          .build();

  private final JsonGenerator generator;

  private JsonOut(OutputStream out, boolean indented) {
    try {
      generator = FACTORY.createGenerator(out);
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
    if (indented) {
      generator.setPrettyPrinter(
          new DefaultPrettyPrinter(
                  Separators.createDefaultInstance()
                      .withObjectFieldValueSpacing(Separators.Spacing.AFTER)
                      .withArrayEmptySeparator("")
                      .withObjectEmptySeparator(""))
              .withObjectIndenter(new DefaultIndenter(" ", "\n")));
    }
  }

  public static JsonOut indented(OutputStream out) {
    return new JsonOut(out, true);
  }

  public static JsonOut compact(OutputStream out) {
    return new JsonOut(out, false);
  }

  /** JSON that is safe inside a script element of a page. */
  public static JsonOut forPage(OutputStream out) {
    JsonOut json = compact(out);
    json.generator.setCharacterEscapes(new PageEscapes());
    return json;
  }

  public JsonOut field(String name, @Nullable Object value) {
    return name(name).value(value);
  }

  public JsonOut name(String name) {
    return write(() -> generator.writeFieldName(name));
  }

  /** A string, number, boolean or null; an enum in lower case; or a list of these. */
  public JsonOut value(@Nullable Object value) {
    if (value instanceof Collection<?> items) {
      return array(items, this::value);
    } else if (value instanceof Enum<?> constant) {
      return value(constant.name().toLowerCase(Locale.ROOT));
    }
    return write(() -> generator.writeObject(value));
  }

  public JsonOut object(Runnable fields) {
    write(generator::writeStartObject);
    fields.run();
    return write(generator::writeEndObject);
  }

  public JsonOut array(Runnable items) {
    write(generator::writeStartArray);
    items.run();
    return write(generator::writeEndArray);
  }

  public <T> JsonOut array(Iterable<T> items, Consumer<T> writeItem) {
    return array(() -> items.forEach(writeItem));
  }

  /** An array with one object for each item. */
  public <T> JsonOut objects(Iterable<T> items, Consumer<T> writeFields) {
    return array(items, item -> object(() -> writeFields.accept(item)));
  }

  @Override
  public void close() {
    write(() -> generator.writeRaw('\n'));
    write(generator::close);
  }

  private JsonOut write(Step step) {
    try {
      step.run();
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
    return this;
  }

  private interface Step {
    void run() throws IOException;
  }

  private static final class PageEscapes extends CharacterEscapes {
    private static final long serialVersionUID = 1L;

    @Override
    public int[] getEscapeCodesForAscii() {
      int[] escapes = standardAsciiEscapesForJSON();
      escapes['<'] = ESCAPE_STANDARD;
      return escapes;
    }

    @Override
    public @Nullable SerializableString getEscapeSequence(int character) {
      return null;
    }
  }
}
