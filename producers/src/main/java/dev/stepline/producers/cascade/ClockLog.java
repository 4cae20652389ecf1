package dev.stepline.producers.cascade;

import static java.util.Objects.requireNonNullElse;

import com.fasterxml.jackson.databind.node.ArrayNode;
import com.fasterxml.jackson.databind.node.ObjectNode;
import dev.stepline.producers.input.CsvTable;
import dev.stepline.producers.input.InputFile;
import dev.stepline.producers.spool.Sequence;
import dev.stepline.producers.spool.Spool;
import dev.stepline.schemas.BadInputException;
import dev.stepline.schemas.Progress;
import dev.stepline.schemas.Text;
import dev.stepline.schemas.avro.GpuSample;
import it.unimi.dsi.fastutil.longs.LongArrayList;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.math.BigDecimal;
import java.math.RoundingMode;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Locale;
import java.util.Optional;
import java.util.Set;
import java.util.TreeSet;
import org.jspecify.annotations.Nullable;

/** A stage's {@code clocks.csv}: readings of one GPU, in epoch time. */
final class ClockLog {
  private static final String TIME = "wall_ns";
  private static final int MOST_REASONS = 64;

  private final Sequence<GpuSample> samples;
  private final LongArrayList smMhz = new LongArrayList();
  private final LongArrayList memoryMhz = new LongArrayList();
  private final Set<String> reasons = new TreeSet<>();
  private List<String> columns = List.of();
  private long cutRows;

  /** It has no samples when there is no such file. */
  ClockLog(Path path, Spool spool) {
    samples = spool.sequence(GpuSample.class);
    if (!Files.exists(path)) {
      return;
    }
    try (InputFile file = new InputFile(path, Progress.NONE)) {
      CsvTable table = CsvTable.find(file, row -> names(row).contains(TIME));
      if (table != null) {
        columns = names(table.firstRow());
        table.forEachRow(file, (cells, line, mayBeCut) -> add(cells, mayBeCut));
      } else if (!file.head().isBlank()) {
        throw new BadInputException("it has no " + TIME + " column");
      }
    } catch (IOException | UncheckedIOException | BadInputException e) {
      throw BadInputException.of(path, e);
    }
  }

  Sequence<GpuSample> samples() {
    return samples;
  }

  long cutRows() {
    return cutRows;
  }

  /** The {@code clocks} of {@code reconcile.json}. */
  ObjectNode summary() {
    ObjectNode summary = JsonFile.MAPPER.createObjectNode();
    if (samples.size() > 0) {
      summary.put("samples", samples.size());
      summarise(smMhz, summary.putObject("sm_mhz"));
      summarise(memoryMhz, summary.putObject("mem_mhz"));
      ArrayNode seen = summary.putArray("throttle_reasons_seen");
      reasons.forEach(seen::add);
    }
    return summary;
  }

  private static void summarise(LongArrayList values, ObjectNode into) {
    long[] sorted = values.longStream().sorted().toArray();
    int count = sorted.length;
    if (count == 0) {
      into.putNull("min").putNull("median").putNull("max");
    } else {
      BigDecimal middle = BigDecimal.valueOf(sorted[(count - 1) / 2] + sorted[count / 2]);
      into.put("min", sorted[0])
          .put("median", middle.divide(BigDecimal.valueOf(2)))
          .put("max", sorted[count - 1]);
    }
  }

  private static List<String> names(List<String> row) {
    return row.stream().map(name -> name.toLowerCase(Locale.ROOT)).toList();
  }

  private void add(List<String> cells, boolean mayBeCut) {
    if (names(cells).contains(TIME)) {
      return;
    } else if (mayBeCut && cells.size() < columns.size()) {
      cutRows++;
      return;
    }
    GpuSample sample = new GpuSample();
    sample.setTimeNs(number(cells, TIME, 0));
    sample.setUuid(text(cells, "uuid"));
    sample.setName(text(cells, "name"));
    sample.setIndex(requireNonNullElse(number(cells, "index", 0), 0L));
    sample.setSmClockMhz(number(cells, "sm_mhz", 0));
    sample.setMemoryClockMhz(number(cells, "mem_mhz", 0));
    sample.setPowerMilliwatts(number(cells, "power_w", 3));
    sample.setTemperatureCelsius(number(cells, "temp_c", 0));
    sample.setGpuUtilizationPct(number(cells, "utilization_pct", 0));
    sample.setEnergyMillijoules(number(cells, "energy_mj", 0));
    sample.setThrottleReasons(number(cells, "throttle_reasons_hex", 0));
    samples.add(sample);
    Optional.ofNullable(sample.getSmClockMhz()).ifPresent(mhz -> smMhz.add(mhz.longValue()));
    Optional.ofNullable(sample.getMemoryClockMhz())
        .ifPresent(mhz -> memoryMhz.add(mhz.longValue()));
    String named = text(cells, "throttle_reasons");
    if (named != null && reasons.size() < MOST_REASONS) {
      reasons.addAll(List.of(named.split("\\|")));
    }
  }

  private @Nullable String text(List<String> cells, String column) {
    int index = columns.indexOf(column);
    return index < 0 || index >= cells.size() || cells.get(index).isEmpty()
        ? null
        : Text.shorten(cells.get(index), 200);
  }

  /** The cell with its point moved so many places right. A word such as N/A is missing. */
  private @Nullable Long number(List<String> cells, String column, int places) {
    String cell = text(cells, column);
    if (cell == null || cell.matches("\\[?[A-Za-z][A-Za-z/ ]*]?")) {
      return null;
    } else if (cell.matches("0[xX]\\p{XDigit}{1,16}")) {
      return Long.parseUnsignedLong(cell.substring(2), 16);
    }
    // A spreadsheet that gives a time an exponent has also rounded it to hours.
    BigDecimal value =
        cell.matches("\\d+(\\.\\d*)?" + (column.equals(TIME) ? "" : "([eE][+-]?\\d{1,2})?"))
            ? new BigDecimal(cell).movePointRight(places)
            : null;
    if (value == null || value.doubleValue() > JsonFile.MOST_NUMBER) {
      throw new BadInputException(column + " must be a plain number, not '" + cell + "'");
    }
    return value.setScale(0, RoundingMode.HALF_EVEN).longValue();
  }
}
