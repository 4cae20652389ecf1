package dev.stepline.producers.profile;

import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static java.nio.charset.StandardCharsets.UTF_8;

import dev.stepline.schemas.BadInputException;
import java.io.File;
import java.io.IOException;
import java.io.InputStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.Collection;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.stream.Stream;

/** Looks at the programs and libraries that a profile needs. */
public final class Programs {
  private static final int CHUNK_BYTES = 1 << 20;

  private Programs() {}

  /** A name with a slash is a path; another is sought in the search path. */
  public static Optional<Path> find(String name, String searchPath) {
    Stream<Path> places =
        name.contains("/")
            ? Stream.of(Path.of(name))
            : Arrays.stream(searchPath.split(File.pathSeparator))
                .filter(folder -> !folder.isEmpty())
                .map(folder -> Path.of(folder, name));
    return places
        .filter(program -> Files.isRegularFile(program) && Files.isExecutable(program))
        .map(Path::toAbsolutePath)
        .findFirst();
  }

  /** The first of these texts that the file's bytes hold. */
  public static Optional<String> firstHeld(Path file, Collection<String> texts) {
    Map<String, String> byBytes = new LinkedHashMap<>();
    texts.forEach(text -> byBytes.put(new String(text.getBytes(UTF_8), ISO_8859_1), text));
    int overlap = byBytes.keySet().stream().mapToInt(String::length).max().orElse(0);
    try (InputStream in = Files.newInputStream(file)) {
      String window = "";
      for (byte[] chunk = in.readNBytes(CHUNK_BYTES);
          chunk.length > 0 && overlap > 0;
          chunk = in.readNBytes(CHUNK_BYTES)) {
        window =
            window.substring(Math.max(0, window.length() - overlap))
                + new String(chunk, ISO_8859_1);
        Optional<String> found = byBytes.keySet().stream().filter(window::contains).findFirst();
        if (found.isPresent()) {
          return found.map(byBytes::get);
        }
      }
      return Optional.empty();
    } catch (IOException e) {
      throw BadInputException.of(file, e);
    }
  }

  /** Whether a shared library names this function. */
  public static boolean exports(Path library, String function) {
    return firstHeld(library, List.of(function)).isPresent();
  }
}
