package dev.stepline.producers.ncu;

import dev.stepline.producers.input.InputFile;
import dev.stepline.producers.input.Limits;
import dev.stepline.producers.input.WrongKindException;
import dev.stepline.schemas.BadInputException;
import dev.stepline.schemas.GpuOp;
import dev.stepline.schemas.Text;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.util.EnumMap;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/**
 * Reads the CSV of Nsight Compute. Its details page has a row for each metric of each launch. Its
 * raw page has a column for each metric, a row of units, and a row for each launch.
 */
public final class NcuCsv {
  private static final int MOST_LAUNCHES = 200_000;
  private static final String GPU_NAME = "device__attribute_display_name";

  private final NcuRows rows;
  private final List<String> header;
  private final Map<String, Integer> columns = new HashMap<>();
  private final NcuNumbers numbers = new NcuNumbers();
  private final Map<String, Launch> launches = new LinkedHashMap<>();
  private final Map<String, String> sharedTexts = new HashMap<>();

  private record Cell(String text, double factor, long line) {}

  /** Its numbers stay text until the whole file has told how it writes them. */
  private static final class Launch {
    final Map<NcuMetric, Cell> cells = new EnumMap<>(NcuMetric.class);
    String kernel = "";
    String geometry = "";
    String ranges = "";
    @Nullable String gpu;
  }

  private NcuCsv(NcuRows rows, List<String> header) {
    this.rows = rows;
    this.header = header;
    for (int column = 0; column < header.size(); column++) {
      String name = header.get(column);
      columns.putIfAbsent(name.contains("push/pop_range") ? "ranges" : name, column);
    }
  }

  /** Throws WrongKindException for a file with no such table. Messages leave out its name. */
  public static List<NcuLaunch> read(InputFile file) throws IOException {
    NcuRows rows = new NcuRows(file.open());
    List<String> header = rows.header();
    if (header == null) {
      throw new WrongKindException(
          "not a Chrome trace, and not a CSV of Nsight Compute (ncu --csv)");
    } else if (!header.contains("id")) {
      throw new BadInputException(
          "its table has no ID column; export it with ncu --csv, and without --print-summary");
    }
    NcuCsv table = new NcuCsv(rows, header);
    try {
      table.readRows();
    } catch (BadInputException | UncheckedIOException e) {
      throw BadInputException.of("line " + rows.line(), e);
    }
    if (table.launches.isEmpty()) {
      throw new BadInputException("its table has no kernel");
    }
    return table.launches.values().stream().map(table::finish).toList();
  }

  private void readRows() throws IOException {
    boolean details = columns.containsKey("metric name");
    List<String> units = null;
    for (List<String> row = rows.next(); row != null; row = rows.next()) {
      if (cell(row, "id").isEmpty()) {
        units = row;
      } else if (row.size()
          < (details ? columns.getOrDefault("metric value", 0) + 1 : header.size())) {
        throw new BadInputException("the row is cut off");
      } else if (details) {
        add(
            launchOf(row),
            cell(row, "metric name"),
            cell(row, "metric unit"),
            cell(row, "metric value"));
      } else if (units == null) {
        throw new BadInputException("the row of units is missing");
      } else {
        Launch launch = launchOf(row);
        for (int column = 0; column < header.size(); column++) {
          if (header.get(column).contains("__")) {
            add(
                launch,
                header.get(column),
                column < units.size() ? units.get(column) : "",
                row.get(column));
          }
        }
      }
    }
  }

  private Launch launchOf(List<String> row) {
    Launch launch =
        launches.computeIfAbsent(
            cell(row, "id") + " " + cell(row, "process id"), id -> new Launch());
    if (launches.size() > MOST_LAUNCHES) {
      throw Limits.exceeded("it has", MOST_LAUNCHES, "launches");
    } else if (launch.kernel.isEmpty()) {
      String grid = cell(row, "grid size", "launch__grid_size");
      launch.kernel = shared(cell(row, "kernel name"));
      launch.geometry =
          shared(
              grid.isEmpty() ? "" : grid + " of " + cell(row, "block size", "launch__block_size"));
      launch.ranges = shared(cell(row, "ranges"));
    }
    return launch;
  }

  private String shared(String text) {
    return sharedTexts.computeIfAbsent(Text.shorten(text, GpuOp.MOST_NAME_CHARS), same -> same);
  }

  private void add(Launch launch, String name, String unit, String value) {
    String plainUnit = unit.toLowerCase(Locale.ROOT);
    NcuMetric metric = NcuMetric.of(name.toLowerCase(Locale.ROOT), plainUnit);
    // The compute capability and the like have a point in every locale, and no unit.
    if (!unit.isEmpty()) {
      numbers.observe(value);
    }
    if (name.equalsIgnoreCase(GPU_NAME) && !value.isEmpty()) {
      launch.gpu = shared(value.replaceAll("\\h+", " "));
    } else if (metric != null && value.chars().anyMatch(Character::isDigit)) {
      launch.cells.putIfAbsent(metric, new Cell(value, metric.factor(plainUnit), rows.line()));
    }
  }

  /** Of the first of these columns that the table has. */
  private String cell(List<String> row, String... names) {
    for (String name : names) {
      Integer column = columns.get(name);
      if (column != null && column < row.size()) {
        return row.get(column);
      }
    }
    return "";
  }

  private NcuLaunch finish(Launch launch) {
    Map<NcuMetric, Double> metrics = new EnumMap<>(NcuMetric.class);
    launch.cells.forEach(
        (metric, cell) -> {
          try {
            metrics.put(metric, cell.factor() * numbers.valueOf(cell.text()));
          } catch (BadInputException e) {
            throw BadInputException.of("line " + cell.line(), e);
          }
        });
    Double durationNs = metrics.get(NcuMetric.DURATION_NS);
    Double read = metrics.get(NcuMetric.DRAM_READ_BYTES);
    Double written = metrics.get(NcuMetric.DRAM_WRITTEN_BYTES);
    if (durationNs != null && durationNs > 0 && read != null && written != null) {
      metrics.putIfAbsent(NcuMetric.DRAM_BYTES_PER_SECOND, 1e9 * (read + written) / durationNs);
    }
    return new NcuLaunch(launch.kernel, launch.geometry, launch.gpu, launch.ranges, metrics);
  }
}
