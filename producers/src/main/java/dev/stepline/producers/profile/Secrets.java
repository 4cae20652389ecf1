package dev.stepline.producers.profile;

import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static java.nio.charset.StandardCharsets.UTF_8;

import dev.stepline.schemas.BadInputException;
import java.io.IOException;
import java.io.RandomAccessFile;
import java.nio.file.Path;
import java.util.Comparator;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.TreeMap;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/** The values of variables that are named like secrets, which a stored profile must not hold. */
public final class Secrets {
  private static final Pattern NAME =
      Pattern.compile("(?i)TOKEN(?!IZER|S)|SECRET|PASSW|CREDENTIAL|_KEY(_ID)?$");

  /** A variable or a flag with its value spelled out, where that is no path. */
  private static final Pattern SPELLED_OUT =
      Pattern.compile(
          "(?<![\\w-])([A-Z_]*(?:TOKEN|SECRET|PASSWORD|(?:API|ACCESS)_KEY)(?==)|--(?:hf[-_])?token|--api[-_]key|--password)"
              + "[= ]['\"]?[\\w+][\\w+/-]{7}");

  /** A shorter value could be part of a kernel's name. */
  private static final int LEAST_CHARS = 8;

  private static final int CHUNK_BYTES = 1 << 20;

  /** The longest first, since one can be part of another. */
  private final Map<String, String> namesByValue =
      new TreeMap<>(
          Comparator.comparingInt(String::length).reversed().thenComparing(value -> value));

  public Secrets(Map<String, String> variables) {
    variables.forEach(
        (name, value) -> {
          if (NAME.matcher(name).find() && value.length() >= LEAST_CHARS) {
            namesByValue.put(value, name);
          }
        });
  }

  Set<String> values() {
    return namesByValue.keySet();
  }

  /** The name of a variable whose value the file holds. */
  Optional<String> firstIn(Path file) {
    return Programs.firstHeld(file, values()).map(namesByValue::get);
  }

  /** The variable or flag whose secret is written in a command line. */
  public Optional<String> firstIn(List<String> command) {
    String line = String.join(" ", command);
    Matcher spelled = SPELLED_OUT.matcher(line);
    return spelled.find()
        ? Optional.of(spelled.group(1))
        : values().stream()
            .filter(value -> !value.startsWith("/") && line.contains(value))
            .findFirst()
            .map(namesByValue::get);
  }

  /** Overwrites each with as many stars, so that a log of any size is not copied. */
  public void hideIn(Path file) {
    List<String> asBytes =
        values().stream().map(value -> new String(value.getBytes(UTF_8), ISO_8859_1)).toList();
    int overlap = asBytes.stream().mapToInt(String::length).max().orElse(0);
    try (RandomAccessFile log = new RandomAccessFile(file.toFile(), "rw")) {
      for (long at = 0; overlap > 0 && at < log.length(); at += CHUNK_BYTES) {
        byte[] window = new byte[(int) Math.min(CHUNK_BYTES + overlap, log.length() - at)];
        log.seek(at);
        log.readFully(window);
        String before = new String(window, ISO_8859_1);
        String after = before;
        for (String secret : asBytes) {
          after = after.replace(secret, "*".repeat(secret.length()));
        }
        if (!after.equals(before)) {
          log.seek(at);
          log.write(after.getBytes(ISO_8859_1));
        }
      }
    } catch (IOException e) {
      throw BadInputException.of(file, e);
    }
  }
}
