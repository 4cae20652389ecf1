package dev.stepline.producers.load;

import com.fasterxml.jackson.core.JsonParser;
import com.fasterxml.jackson.core.JsonProcessingException;
import com.fasterxml.jackson.core.JsonToken;
import com.fasterxml.jackson.databind.JsonNode;
import dev.stepline.schemas.BadInputException;
import dev.stepline.schemas.Text;
import java.io.IOException;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.function.Supplier;
import java.util.regex.Pattern;
import java.util.stream.Collectors;

/**
 * A user's prompts: one on each line of text; or JSON Lines or a JSON array, of strings or of
 * objects with {@code prompt} or {@code messages} and perhaps {@code max_tokens}.
 */
final class PromptFile {

  private static final int MOST_MEGABYTES = 128;
  private static final Pattern JSON_START = Pattern.compile("\\s*(\\{\\s*[\"'}]|\\[\\s*[{\"\\]])");

  private final List<Prompt> prompts;
  private long taken;

  PromptFile(Path file) {
    String text = UserText.read(file, MOST_MEGABYTES);
    prompts =
        isJson(text)
            ? readJson(file, text)
            : text.lines()
                .map(String::strip)
                .filter(line -> !line.isEmpty())
                .map(Prompt::of)
                .toList();
    if (prompts.isEmpty()) {
      throw new BadInputException(file + ": it has no prompts");
    }
  }

  /** In order and as written. Once the file has run out, each opens with a tag. */
  Prompt next(Supplier<String> tags) {
    Prompt prompt = prompts.get((int) (taken++ % prompts.size()));
    return hasRunOut() ? prompt.openedWith(tags.get()) : prompt;
  }

  boolean hasRunOut() {
    return taken > prompts.size();
  }

  /** Under a comment or a code fence too: it is then refused, and not sent as lines of text. */
  private static boolean isJson(String text) {
    return JSON_START
        .matcher(
            text.lines()
                .dropWhile(line -> line.matches("\\s*((#|//|```).*)?"))
                .limit(3)
                .collect(Collectors.joining("\n")))
        .lookingAt();
  }

  private static List<Prompt> readJson(Path file, String text) {
    List<Prompt> prompts = new ArrayList<>();
    try (JsonParser json = RequestBodies.JSON.createParser(text)) {
      for (JsonToken token = json.nextToken(); token != null; token = json.nextToken()) {
        if (token != JsonToken.START_ARRAY && token != JsonToken.END_ARRAY) {
          String place = file + ": line " + json.currentTokenLocation().getLineNr();
          prompts.add(promptOf(RequestBodies.JSON.readTree(json), place));
        }
      }
    } catch (JsonProcessingException e) {
      String line = e.getLocation() == null ? "" : "line " + e.getLocation().getLineNr() + ": ";
      throw new BadInputException(file + ": " + line + "not JSON: " + e.getOriginalMessage(), e);
    } catch (IOException e) {
      throw BadInputException.of(file, e);
    }
    return prompts;
  }

  private static Prompt promptOf(JsonNode entry, String place) {
    JsonNode limit = entry.path("max_tokens");
    Integer maxTokens = null;
    if (entry.hasNonNull("max_tokens")) {
      double value = limit.asDouble();
      if (value < 1 || value > LoadClient.MOST_TOKENS || value != Math.rint(value)) {
        throw new BadInputException(
            place
                + ": max_tokens is not a whole number from 1 to "
                + Text.number(LoadClient.MOST_TOKENS));
      }
      maxTokens = (int) value;
    }
    JsonNode text = entry.isTextual() ? entry : entry.path("prompt");
    JsonNode messages = entry.path("messages");
    if (messages.isArray()
        && !messages.isEmpty()
        && messages.valueStream().allMatch(message -> message.path("role").isTextual())) {
      return new Prompt(messages.valueStream().toList(), maxTokens);
    } else if (text.isTextual() && !text.asText().isBlank()) {
      return new Prompt(Prompt.of(text.asText()).messages(), maxTokens);
    }
    throw new BadInputException(
        place + ": expected \"prompt\" with some text, or \"messages\" that each have a \"role\"");
  }
}
