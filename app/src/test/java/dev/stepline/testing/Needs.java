package dev.stepline.testing;

import static org.assertj.core.api.Assertions.assertThat;
import static org.junit.jupiter.api.Assumptions.assumeTrue;

import java.io.File;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.Optional;

/** What some tests need beyond a JDK. They skip without it, except under {@code .ci/run}. */
public final class Needs {
  public static final Path ROOT = Path.of(System.getProperty("stepline.root"));

  private Needs() {}

  /** A real trace from the folder beside the checkout. */
  public static Path sharedData(String name) {
    Path file = ROOT.resolveSibling("shared").resolve("data").resolve(name);
    require(Files.exists(file), "needs ../shared/data/" + name);
    return file;
  }

  public static Path program(String name) {
    Optional<Path> found =
        Arrays.stream(System.getenv("PATH").split(File.pathSeparator))
            .map(folder -> Path.of(folder, name))
            .filter(Files::isExecutable)
            .findFirst();
    require(found.isPresent(), "needs " + name + " on the PATH");
    return found.orElseThrow();
  }

  private static void require(boolean present, String reason) {
    assertThat(present || !Boolean.getBoolean("stepline.noSkips")).as(reason).isTrue();
    assumeTrue(present, reason);
  }
}
