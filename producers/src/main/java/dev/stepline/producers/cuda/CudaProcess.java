package dev.stepline.producers.cuda;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.stepline.schemas.BadInputException;
import dev.stepline.schemas.Text;
import java.io.IOException;
import java.io.InputStream;
import java.io.Reader;
import java.nio.file.DirectoryIteratorException;
import java.nio.file.DirectoryStream;
import java.nio.file.Files;
import java.nio.file.LinkOption;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.Properties;
import java.util.concurrent.TimeUnit;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.apache.commons.io.FileUtils;

/**
 * A short-lived JVM that uses CUDA. {@code cuInit} cannot be undone and keeps much memory, and a
 * driver can hang or crash. Its main class calls {@link CudaAnswers#write}.
 *
 * @param subject begins each error's message
 * @param withheld environment variables that it must not see, besides the usual ones
 */
record CudaProcess(String subject, Class<?> main, List<String> withheld) {
  /** They would inject a profiler, or clash with the child's own JVM flags. */
  private static final List<String> ALWAYS_WITHHELD =
      List.of(
          "CUDA_INJECTION64_PATH",
          "NVTX_INJECTION64_PATH",
          "JAVA_TOOL_OPTIONS",
          "JDK_JAVA_OPTIONS",
          "_JAVA_OPTIONS");

  private static final String FOLDER_PREFIX = "stepline-cuda-";
  private static final Pattern FOLDER = Pattern.compile(FOLDER_PREFIX + "(\\d{1,10})-\\d+");

  void requireSupported(String system, String architecture) {
    if (!system.equals("Linux") || !List.of("amd64", "x86_64").contains(architecture)) {
      throw failure(
          "JCuda is included for Linux on x86-64 only, and this is "
              + system
              + " on "
              + architecture);
    }
  }

  /** Its answers, or a BadInputException that says what is missing and how to fix it. */
  Properties run(List<String> arguments, Map<String, String> moreVariables, Duration limit) {
    requireSupported(System.getProperty("os.name"), System.getProperty("os.arch"));
    Path folder;
    try {
      // JCuda unpacks its library under a fixed name and trusts what it finds there.
      folder = Files.createTempDirectory(FOLDER_PREFIX + ProcessHandle.current().pid() + "-");
    } catch (IOException e) {
      throw BadInputException.ofTemporaryFolder(e);
    }
    try {
      removeLeftoversBeside(folder);
      Path answers = folder.resolve("answers");
      Path log = folder.resolve("log");
      ProcessBuilder child =
          child(folder, answers).redirectErrorStream(true).redirectOutput(log.toFile());
      child.command().addAll(arguments);
      child.environment().putAll(moreVariables);
      ALWAYS_WITHHELD.forEach(child.environment()::remove);
      withheld.forEach(child.environment()::remove);
      await(child.start(), limit, log);
      return parse(answers);
    } catch (IOException e) {
      throw BadInputException.of(subject, e);
    } finally {
      FileUtils.deleteQuietly(folder.toFile());
    }
  }

  /** The folders of this user's processes that were killed while they asked. */
  private static void removeLeftoversBeside(Path own) {
    try (DirectoryStream<Path> folders =
        Files.newDirectoryStream(own.resolveSibling("."), FOLDER_PREFIX + "*")) {
      for (Path folder : folders) {
        Matcher name = FOLDER.matcher(folder.getFileName().toString());
        if (name.matches()
            && ProcessHandle.of(Long.parseLong(name.group(1))).isEmpty()
            && Files.isDirectory(folder, LinkOption.NOFOLLOW_LINKS)
            && Files.getOwner(folder, LinkOption.NOFOLLOW_LINKS).equals(Files.getOwner(own))) {
          FileUtils.deleteQuietly(folder.toFile());
        }
      }
    } catch (IOException | DirectoryIteratorException e) {
      // The next start tries again.
    }
  }

  private ProcessBuilder child(Path folder, Path answers) {
    return new ProcessBuilder(
        Path.of(System.getProperty("java.home"), "bin", "java").toString(),
        "-Xmx32m",
        "-XX:+UseSerialGC",
        "-XX:TieredStopAtLevel=1",
        "-XX:-UsePerfData",
        "-XX:-CreateCoredumpOnCrash",
        "-XX:ErrorFile=" + folder.resolve("crash"),
        "--enable-native-access=ALL-UNNAMED",
        "-Djava.io.tmpdir=" + folder,
        "-Djna.tmpdir=" + folder,
        "-cp",
        System.getProperty("java.class.path"),
        main.getName(),
        answers.toString());
  }

  private void await(Process child, Duration limit, Path log) throws IOException {
    try {
      if (!child.waitFor(limit.toMillis(), TimeUnit.MILLISECONDS)) {
        throw failure(
            "the CUDA driver did not answer in "
                + Text.duration(limit.toNanos())
                + "; check that nvidia-smi works here");
      } else if (child.exitValue() != 0) {
        throw failure(
            "the process that asks CUDA ended with status "
                + child.exitValue()
                + firstWords(log)
                + "; check that nvidia-smi works here");
      }
    } catch (InterruptedException e) {
      Thread.currentThread().interrupt();
      throw new BadInputException(subject + ": interrupted", e);
    } finally {
      child.destroyForcibly();
    }
  }

  private static String firstWords(Path log) throws IOException {
    try (InputStream in = Files.newInputStream(log)) {
      String words = new String(in.readNBytes(1024), UTF_8).replaceAll("[#\\s]+", " ").strip();
      return words.isEmpty() ? "" : " (" + Text.shorten(words, 200) + ")";
    }
  }

  private Properties parse(Path file) throws IOException {
    Properties answers = new Properties();
    try (Reader in = Files.newBufferedReader(file)) {
      answers.load(in);
    }
    String problem = answers.getProperty(CudaAnswers.PROBLEM);
    if (problem != null) {
      throw failure(problem);
    }
    return answers;
  }

  private BadInputException failure(String why) {
    return new BadInputException(subject + ": " + why);
  }
}
