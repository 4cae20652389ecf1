package dev.stepline.testing;

import static org.assertj.core.api.Assertions.assertThat;

import dev.stepline.cli.Main;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Map;

/** A process that a test started, with its output in a file. Closing it kills it. */
public final class Child implements AutoCloseable {
  public static final Path JAVA = Path.of(System.getProperty("java.home"), "bin", "java");

  private final Process process;
  private final Path log;

  public Child(Path folder, Map<String, ?> variables, Object... command) throws IOException {
    log = Files.createTempFile(folder, "output", ".log");
    ProcessBuilder builder =
        new ProcessBuilder(Arrays.stream(command).map(String::valueOf).toList());
    builder.environment().put("PYTHONDONTWRITEBYTECODE", "1");
    variables.forEach((name, value) -> builder.environment().put(name, value.toString()));
    process =
        builder
            .directory(Needs.ROOT.toFile())
            .redirectErrorStream(true)
            .redirectOutput(log.toFile())
            .start();
  }

  public static Child stepline(Path folder, Map<String, ?> variables, Object... arguments)
      throws IOException {
    return java(
        folder,
        variables,
        List.of("-cp", System.getProperty("java.class.path")),
        Main.class,
        arguments);
  }

  /** The flags must give the class path. */
  public static Child java(
      Path folder, Map<String, ?> variables, List<String> flags, Class<?> main, Object... arguments)
      throws IOException {
    List<Object> command = new ArrayList<>(List.of(JAVA, "-XX:TieredStopAtLevel=1"));
    command.addAll(flags);
    command.add(main.getName());
    command.addAll(Arrays.asList(arguments));
    return new Child(folder, variables, command.toArray());
  }

  public boolean isAlive() {
    return process.isAlive();
  }

  public String said() throws IOException {
    return Files.readString(log);
  }

  public Child await(String text) throws Exception {
    Background.until(() -> !process.isAlive() || said().contains(text));
    assertThat(said()).contains(text);
    return this;
  }

  public void signal(String name) throws Exception {
    assertThat(
            new ProcessBuilder("sh", "-c", "kill -" + name + " " + process.pid()).start().waitFor())
        .isZero();
  }

  /** Ends its input, and gives its exit status. */
  public int finish() throws Exception {
    process.getOutputStream().close();
    return process.waitFor();
  }

  public String succeeded() throws Exception {
    int status = finish();
    assertThat(status).as(said()).isZero();
    return said();
  }

  @Override
  public void close() throws InterruptedException {
    process.destroyForcibly().waitFor();
  }

  /** Makes a PKCS #12 store with a key and its own certificate for 127.0.0.1. */
  public static void makeLoopbackKey(Path store, String password) throws Exception {
    try (Child keytool =
        new Child(
            store.getParent(),
            Map.of(),
            JAVA.resolveSibling("keytool"),
            "-genkeypair",
            "-keyalg",
            "EC",
            "-dname",
            "CN=test",
            "-ext",
            "san=ip:127.0.0.1",
            "-keystore",
            store,
            "-storepass",
            password)) {
      keytool.succeeded();
    }
  }
}
