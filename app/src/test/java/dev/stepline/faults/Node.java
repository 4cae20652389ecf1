package dev.stepline.faults;

import dev.stepline.testing.Child;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;

/** One process of the deployment, through all its lives. */
final class Node implements AutoCloseable {
  private final String name;
  private final Path folder;
  private final SharedClasses classes;
  private final Class<?> main;
  private final String readyText;
  private final List<Object> arguments;
  private final List<Child> lives = new ArrayList<>();
  private boolean wanted;

  Node(
      String name,
      Path root,
      SharedClasses classes,
      Class<?> main,
      String readyText,
      List<Object> arguments) {
    this.classes = classes;
    this.name = name;
    this.folder = root.resolve(name);
    this.main = main;
    this.readyText = readyText;
    this.arguments = arguments;
  }

  String name() {
    return name;
  }

  Path temporaryFolder() {
    return folder.resolve("tmp");
  }

  void start() throws IOException {
    List<String> flags =
        new ArrayList<>(
            List.of(
                "-XX:+UseSerialGC",
                "-XX:-UsePerfData",
                "-Xmx512m",
                "-Djava.io.tmpdir=" + Files.createDirectories(temporaryFolder())));
    flags.addAll(classes.flags());
    lives.add(Child.java(folder, Map.of(), flags, main, arguments.toArray()));
    wanted = true;
  }

  boolean isWanted() {
    return wanted;
  }

  /** Throws if it has ended by itself. One that is meant to be down is not waited for. */
  boolean isReady() throws IOException {
    if (wanted && !latest().isAlive()) {
      String said = latest().said();
      if (said.contains(readyText) || !said.contains("no broker answers")) {
        throw new AssertionError(name + " ended by itself:\n" + said);
      }
      // With a new data folder, serve takes a broker that is away for a wrong address.
      start();
    }
    return !wanted || latest().said().contains(readyText);
  }

  /** SIGKILL. */
  void kill() throws InterruptedException {
    wanted = false;
    latest().close();
  }

  void stop() throws Exception {
    wanted = false;
    signal("TERM");
    latest().finish();
  }

  void signal(String signal) throws Exception {
    latest().signal(signal);
  }

  /** The lines of its latest life. */
  List<String> said() throws IOException {
    return lives.isEmpty() ? List.of() : latest().said().lines().toList();
  }

  private Child latest() {
    return lives.get(lives.size() - 1);
  }

  @Override
  public void close() throws InterruptedException {
    if (wanted) {
      kill();
    }
  }
}
