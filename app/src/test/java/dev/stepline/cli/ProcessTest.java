package dev.stepline.cli;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import dev.stepline.testing.Needs;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.api.io.TempDir;

/** The launcher and the JVM as processes. */
@Timeout(180)
class ProcessTest {
  @TempDir Path folder;

  @Test
  void aSignalLeavesNoBrokerDataAndNoRun() throws Exception {
    Path temporary = Files.createDirectory(folder.resolve("tmp"));
    Path said = folder.resolve("said");
    Process process =
        new ProcessBuilder(
                Path.of(System.getProperty("java.home"), "bin", "java").toString(),
                "-Djava.io.tmpdir=" + temporary,
                "-cp",
                System.getProperty("java.class.path"),
                Main.class.getName(),
                "demo",
                "--out",
                folder.resolve("run").toString())
            .redirectErrorStream(true)
            .redirectOutput(said.toFile())
            .start();
    try {
      while (process.isAlive()
          && Arrays.stream(temporary.toFile().list())
              .noneMatch(name -> name.startsWith("stepline-state-"))) {
        Thread.sleep(20);
      }
    } finally {
      process.destroy();
    }
    assertThat(process.waitFor()).isEqualTo(143);
    assertThat(temporary).isEmptyDirectory();
    assertThat(folder.resolve("run")).doesNotExist();
    assertThat(Files.readString(said)).doesNotContain("Exception", "stepline:");
  }

  @Test
  void theLauncherBuildsOnlyWhenSourcesChangeAndWorksThroughALink() throws Exception {
    Path bash = Needs.program("bash");
    Path root = Files.createDirectory(folder.resolve("check out"));
    Files.copy(Needs.ROOT.resolve("stepline"), root.resolve("stepline"));
    Files.createFile(root.resolve("pom.xml"));
    for (String module : List.of("schemas", "producers", "streams-app", "connectors", "app")) {
      Files.createDirectories(root.resolve(module).resolve("src/main"));
      Files.createFile(root.resolve(module).resolve("pom.xml"));
    }
    Path source = Files.createFile(root.resolve("schemas/src/main/A.java"));
    Path starter = Path.of("app/src/main/dist/stepline");
    Files.createDirectories(root.resolve(starter).getParent());
    Files.copy(Needs.ROOT.resolve(starter), root.resolve(starter));
    Path bin = Files.createDirectory(folder.resolve("bin"));
    standIn(bin.resolve("javac"), "");
    standIn(bin.resolve("mvn"), "touch app/target/launcher/stepline.jar");
    standIn(bin.resolve("java"), "for last; do :; done; echo \"ran $last\"");
    Path link = Files.createSymbolicLink(bin.resolve("link"), Path.of("../check out/stepline"));
    ProcessBuilder launch =
        new ProcessBuilder(bash.toString(), link.toString(), "a b")
            .directory(bin.toFile())
            .redirectErrorStream(true);
    launch.environment().put("JAVA_HOME", folder.toString());
    launch.environment().merge("PATH", bin + ":", (old, ours) -> ours + old);

    assertThat(output(launch)).contains("building").endsWith("ran a b\n");
    assertThat(output(launch)).isEqualTo("ran a b\n");
    Files.delete(source);
    assertThat(output(launch)).contains("building");
  }

  private static void standIn(Path file, String script) throws IOException {
    assertThat(Files.writeString(file, "#!/bin/sh\n" + script + "\n").toFile().setExecutable(true))
        .isTrue();
  }

  private static String output(ProcessBuilder launch) throws IOException {
    return new String(launch.start().getInputStream().readAllBytes(), UTF_8);
  }
}
