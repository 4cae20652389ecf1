package dev.stepline.producers.ncu;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.junit.jupiter.params.provider.Arguments.arguments;

import dev.stepline.producers.input.InputFile;
import dev.stepline.schemas.BadInputException;
import dev.stepline.schemas.Progress;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.Arguments;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.MethodSource;

class NcuCsvTest {
  private static final String DETAILS =
      "\"ID\",\"Kernel Name\",\"Metric Name\",\"Metric Unit\",\"Metric Value\",\"Rule Description\"\n";
  private static final String RAW =
      """
      "ID","Kernel Name","Grid Size","Block Size","dram__bytes_read.sum","dram__bytes_write.sum","gpu__time_duration.sum"
      "","","","","Mbyte","Kbyte","usecond"
      "0","mm<a, b>","(8, 1, 1)","(128, 1, 1)","1,999.50","500","1,000"
      """;

  @TempDir Path folder;

  private List<NcuLaunch> read(String text) throws IOException {
    try (InputFile file =
        new InputFile(Files.writeString(folder.resolve("ncu.csv"), text), Progress.NONE)) {
      return NcuCsv.read(file);
    }
  }

  @Test
  void theRawPageIsFoundAmongLogLines() throws IOException {
    String log =
        "==PROF== Profiling \"mm\": 0%....100% - 9 passes\r\n\"a program's own, open quote\n"
            .repeat(2000);

    List<NcuLaunch> launches =
        read("\uFEFF" + log + RAW + "\n==PROF== Disconnected from process 7\n");

    assertThat(launches).hasSize(1);
    assertThat(launches.get(0).kernel()).isEqualTo("mm<a, b>");
    assertThat(launches.get(0).geometry()).isEqualTo("(8, 1, 1) of (128, 1, 1)");
    assertThat(launches.get(0).metrics())
        .containsEntry(NcuMetric.DURATION_NS, 1e6)
        .containsEntry(NcuMetric.DRAM_BYTES_PER_SECOND, 2e12);
  }

  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      quoteCharacter = '"',
      value = {
        "1,024|us|61.50|1024000",
        "1.024|us|61,50|1024000",
        "1.024|us|61.50|1024",
        "1 024,5|usecond|61,50|1024500",
        "1'024.5|nsecond|61.50|1024.5",
        "1,00,024|ns|61.50|100024",
        "2.5|msecond|61.50|2500000"
      })
  void theOtherNumbersTellTheDecimalMark(String time, String unit, String share, double ns)
      throws IOException {
    List<NcuLaunch> launches =
        read(
            DETAILS
                + "\"0\",\"k\",\"Duration\",\"%s\",\"%s\",\n".formatted(unit, time)
                + "\"0\",\"k\",\"\",\"\",\"\",\"Advice,\n1,on two lines\"\n"
                + "\"0\",\"k\",\"Memory Throughput\",\"%\",\""
                + share
                + "\",\n"
                + "\"0\",\"k\",\"L2 Hit Rate\",\"%\",\"n/a\",\n");

    assertThat(launches)
        .singleElement()
        .extracting(NcuLaunch::metrics)
        .isEqualTo(Map.of(NcuMetric.DURATION_NS, ns));
  }

  static Stream<Arguments> faults() {
    return Stream.of(
        arguments(RAW.substring(0, RAW.length() - 4), "cut off"),
        arguments(RAW.substring(0, RAW.indexOf(",\"500")), "line 3: the row is cut off"),
        arguments(RAW.replace("usecond", "cycle"), "'cycle' is no unit of duration_ns"),
        arguments(RAW.replace("1,000", "1x"), "line 3: '1x' is not a number"),
        arguments(RAW.replaceFirst("\"\",.*\n", ""), "the row of units is missing"),
        arguments(RAW + RAW, "a second table"),
        arguments(RAW.replace("\"ID\"", "\"Process ID\""), "--print-summary"),
        arguments(DETAILS, "no kernel"),
        arguments(DETAILS + "0,k,Duration,us,2.720,\n", "could be a fraction or thousands"),
        arguments("x".repeat(1_000_001), "which is the limit"));
  }

  @ParameterizedTest(name = "{1}")
  @MethodSource("faults")
  void aFaultIsNamed(String text, String words) {
    assertThatThrownBy(() -> read(text))
        .isInstanceOf(BadInputException.class)
        .hasMessageContaining(words);
  }
}
