package dev.stepline.cli;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.junit.jupiter.api.Assumptions.assumeTrue;

import com.fasterxml.jackson.databind.JsonNode;
import dev.stepline.producers.input.Limits;
import dev.stepline.testing.Cli;
import dev.stepline.testing.TraceFile;
import java.io.IOException;
import java.io.OutputStream;
import java.io.RandomAccessFile;
import java.nio.file.Files;
import java.nio.file.Path;
import java.sql.Connection;
import java.sql.DriverManager;
import java.sql.SQLException;
import java.sql.Statement;
import java.util.ArrayList;
import java.util.Iterator;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.function.IntFunction;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import java.util.zip.GZIPOutputStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.api.io.TempDir;

/** Files past each limit, read by a JVM with a small heap and a temporary folder of its own. */
@Timeout(180)
class LimitsTest {
  private static final String EVENT = "{\"ph\":\"X\",\"cat\":\"kernel\",\"ts\":1,\"dur\":1},";
  private static final String EXPANDS = "expands over 200 times";
  private static final String STRINGS = "CREATE TABLE StringIds (id INTEGER PRIMARY KEY, value);";
  private static final String KERNELS = "CUPTI_ACTIVITY_KIND_KERNEL";
  private static final String COUNTING =
      "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n%s) ";

  @TempDir Path folder;

  /** What each file's refusal must say. */
  private final Map<Path, String> expected = new LinkedHashMap<>();

  /** Prints the exit status and the output of {@code steps} for each file. */
  static final class StepsOfEach {
    private StepsOfEach() {}

    public static void main(String[] files) {
      for (String file : files) {
        System.out.println(
            "exit " + Main.execute(new String[] {"steps", file}, System.out, System.out));
      }
    }
  }

  @Test
  void gzipThatExpandsWithoutEnd() throws Exception {
    bomb("white-space", "{\"traceEvents\":[", " \n", EXPANDS);
    bomb("after-the-end", "[" + EVENT + "]", " ", EXPANDS);
    bomb("string", "[{\"name\":\"", "a", EXPANDS);
    bomb("number", "[{\"ts\":", "1", EXPANDS);
    bomb("array", "{\"other\":[", "1,", EXPANDS);
    bomb("nesting", "[{\"args\":", "[", "nested over 100 deep");
    bomb("events", "[", EVENT, EXPANDS);
    bomb("empty-events", "[", "{},", EXPANDS);
    bomb("broken-events", "[", "{\"ph\":\"i\",\"name\":\"a\"b\"},", EXPANDS);
    bomb("fields", "{", "\"a\":1,", EXPANDS);
    bomb("line", "step,wall_ns\n0,1\n", "1", "line 3 takes over 1 MB");
    bomb("cells", "step,wall_ns\n", ",", "over 1 MB");
    bomb("open-quote", "step,wall_ns\n\"", "0,1\n", "over 1 MB");
    bomb("rows", "step,wall_ns\n", "1000000,1000000000000\n", EXPANDS);
    bomb("json-cell", "{\"step\":\"", "1", "maximum allowed (1000000)");
    bomb("json-nesting", "{\"step\":1,\"a\":", "[", "maximum allowed (100)");
    bomb("json-space", "{\"step\":1,\"wall_ns\":1}", "\n", EXPANDS);
    bomb("samples", "name, power.draw [W]\n", "NVIDIA H100 80GB HBM3, 70.5 W\n", EXPANDS);
    bomb("sqlite", "SQLite format 3\0", "\0", EXPANDS);
    Path twice = expect("twice", "gzip inside gzip");
    try (OutputStream out = new GZIPOutputStream(Files.newOutputStream(twice))) {
      Files.copy(folder.resolve("events"), out);
    }
    bomb("empty-members", "[" + EVENT, "", "over 100 empty members");
    allAreRefused();
  }

  @Test
  void sqliteThatComputesWithoutEndAndFilesWithTooMuchOfOneThing() throws Exception {
    String endless = COUNTING.formatted("") + "SELECT i AS start, i AS id, i AS value FROM n;";
    export("view", STRINGS + "CREATE VIEW " + KERNELS + " AS " + endless, "is a view");
    export(
        "view-of-names",
        "CREATE TABLE %s AS SELECT 1 AS start; CREATE VIEW StringIds AS %s"
            .formatted(KERNELS, endless),
        "StringIds is a view");
    export(
        "virtual",
        STRINGS
            + "CREATE VIEW v AS %s CREATE VIRTUAL TABLE %s USING fts5(start, content=v, content_rowid=id);"
                .formatted(endless, KERNELS),
        "virtual table");
    String many = COUNTING.formatted(" LIMIT 30000");
    export(
        "no-index",
        "CREATE TABLE StringIds AS %s SELECT i AS id, 'k' AS value FROM n; CREATE TABLE %s AS %s SELECT -i AS shortName FROM n;"
            .formatted(many, KERNELS, many),
        "over 20 SQLite instructions a byte");
    export(
        "text",
        STRINGS
            + "INSERT INTO StringIds VALUES (0, hex(zeroblob(8000001))); CREATE TABLE "
            + KERNELS
            + " AS SELECT 1 AS start;",
        "over 16 MB");
    export(
        "processes",
        STRINGS
            + "CREATE TABLE %s AS %s SELECT i << 24 AS globalPid FROM n;".formatted(KERNELS, many),
        "over 1,024 processes");
    lines("event", "[{\"name\": \"", 1601, i -> "a".repeat(10_000), "at byte 1 takes over 16 MB");
    lines("ranks", "rank,step,wall_ns", 1025, i -> i + ",0,1", "over 1,024 ranks");
    lines("gpus", "index, power.draw", 1025, i -> i + ", 1", "over 1,024 GPUs");
    lines("devices", "[", 1025, i -> EVENT.replace("}", ",\"pid\":" + i + "}"), "over 1,024 GPUs");
    String longName = "k".repeat(100_000);
    lines(
        "names",
        "[",
        401,
        i -> EVENT.replace("}", ",\"name\":\"" + longName + i + "\"}"),
        "over 40,000,000 characters");
    lines(
        "steps",
        "[",
        1_000_001,
        i -> "{\"cat\":\"cpu_op\",\"name\":\"vllm_step_1\",\"ts\":1,\"dur\":1},",
        "over 1,000,000 steps");
    allAreRefused();
  }

  @Test
  void aPipeThatNeverEndsAndAFileThatIsTooLarge() throws Exception {
    assumeTrue(System.getProperty("os.name").equals("Linux"), "needs /dev/stdin and sparse files");
    try (var sparse = new RandomAccessFile(expect("large", "over 64 GB").toFile(), "rw")) {
      sparse.setLength(Limits.FILE_BYTES + 1);
    }
    expected.put(Path.of("/dev/stdin"), EXPANDS);
    Process process = start();
    byte[] events = TraceFile.gzip(EVENT.repeat(25_000));
    assertThatThrownBy(
            () -> {
              process.getOutputStream().write(TraceFile.gzip("["));
              while (true) {
                process.getOutputStream().write(events);
              }
            })
        .isInstanceOf(IOException.class);
    checkRefusals(process);
  }

  @Test
  void whatIsJustWithinALimitIsRead() throws IOException {
    String deep = "\"a\": " + "[".repeat(Limits.NESTING - 4) + "]".repeat(Limits.NESTING - 4);
    String name = "k".repeat(Limits.VALUE_BYTES - 1000);
    TraceFile trace =
        TraceFile.ofSteps(1, 0)
            .event("cpu_op", "op", 1, 1, deep)
            .range("step[" + name, 1, 1)
            .kernel(name, 20, 9_600, 100);

    JsonNode result = Cli.steps(trace.writeTo(folder.resolve("trace")));

    assertThat(Cli.column(result, "kernels")).containsExactly("2");
    assertThat(result.at("/counters/shortened_names").asInt()).isEqualTo(1);
  }

  @Test
  void longTextIsNotSlowToMatch() throws IOException {
    String word = "1".repeat(1_000_000);
    TraceFile trace = new TraceFile().range("step[A " + word + "]", 0, 9).kernel("k", 1, 2, 3);
    assertThat(Cli.column(Cli.steps(trace.writeTo(folder.resolve("t"))), "kernels"))
        .containsExactly("1");
    Cli.run(
            "steps",
            Files.writeString(folder.resolve("a"), "step;wall_ns\n0;1" + ",000".repeat(100_000)))
        .refused("out of range");
    Cli.run("steps", Files.writeString(folder.resolve("b"), "a,b" + " [".repeat(30_000) + "x"))
        .refused("not a torch.profiler trace");
  }

  private Path expect(String name, String words) {
    expected.put(folder.resolve(name), words);
    return folder.resolve(name);
  }

  /** Gzip members that follow one another are one stream, so a gigabyte takes no time to write. */
  private void bomb(String name, String start, String repeated, String words) throws IOException {
    byte[] megabyte = TraceFile.gzip(repeated.repeat(1_000_000 / Math.max(1, repeated.length())));
    try (OutputStream out = Files.newOutputStream(expect(name, words))) {
      out.write(TraceFile.gzip(start));
      for (int i = 0; i < 1000; i++) {
        out.write(megabyte);
      }
    }
  }

  private void export(String name, String sql, String words) throws SQLException {
    try (Connection database = DriverManager.getConnection("jdbc:sqlite:" + expect(name, words));
        Statement statement = database.createStatement()) {
      statement.executeUpdate(sql);
    }
  }

  private void lines(String name, String first, int count, IntFunction<String> line, String words)
      throws IOException {
    Stream<String> lines =
        Stream.concat(Stream.of(first), IntStream.range(0, count).mapToObj(line));
    Files.write(expect(name, words), (Iterable<String>) lines::iterator);
  }

  private void allAreRefused() throws Exception {
    checkRefusals(start());
  }

  private Process start() throws IOException {
    List<String> command =
        new ArrayList<>(
            List.of(
                Path.of(System.getProperty("java.home"), "bin", "java").toString(),
                "-Xmx128m",
                "-XX:+UseSerialGC",
                "-XX:TieredStopAtLevel=1",
                "-Djava.io.tmpdir=" + Files.createDirectory(folder.resolve("tmp")),
                "-Dorg.sqlite.tmpdir=" + folder,
                "-cp",
                System.getProperty("java.class.path"),
                StepsOfEach.class.getName()));
    expected.keySet().forEach(file -> command.add(file.toString()));
    return new ProcessBuilder(command)
        .redirectErrorStream(true)
        .redirectOutput(folder.resolve("said").toFile())
        .start();
  }

  private void checkRefusals(Process process) throws Exception {
    try {
      process.waitFor();
    } finally {
      process.destroyForcibly();
    }
    String said = Files.readString(folder.resolve("said"));
    // On a slow machine there are progress lines too.
    Iterator<String> lines =
        said.lines().filter(line -> line.matches("stepline: .*|exit .*")).iterator();
    expected.forEach(
        (file, words) -> {
          assertThat(lines.next()).as(said).startsWith("stepline: " + file + ": ").contains(words);
          assertThat(lines.next()).isEqualTo("exit 2");
        });
    assertThat(said).doesNotContain("Exception");
    assertThat(folder.resolve("tmp")).isEmptyDirectory();
  }
}
