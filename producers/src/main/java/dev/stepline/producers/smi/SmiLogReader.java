package dev.stepline.producers.smi;

import static java.util.Objects.requireNonNull;

import dev.stepline.producers.input.CsvTable;
import dev.stepline.producers.input.FileContents;
import dev.stepline.producers.input.FormatReader;
import dev.stepline.producers.input.InputFile;
import dev.stepline.producers.input.Limits;
import dev.stepline.schemas.BadInputException;
import dev.stepline.schemas.Counter;
import dev.stepline.schemas.avro.GpuSample;
import java.io.IOException;
import java.util.Arrays;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.regex.Pattern;
import org.jspecify.annotations.Nullable;

/**
 * Reads the CSV of {@code nvidia-smi --query-gpu} as NVML samples. Its clock is the host's local
 * time, in a zone that the log does not name.
 */
public final class SmiLogReader implements FormatReader {
  private static final Pattern VALUE_WITH_UNIT = Pattern.compile("[\\d.]+ (%|W|MiB|MHz)");

  private final List<String> givenColumns;

  /** The columns are those of a log with no header; empty when the user gave none. */
  public SmiLogReader(List<String> givenColumns) {
    this.givenColumns = givenColumns;
  }

  @Override
  public String format() {
    return "nvidia-smi";
  }

  @Override
  public boolean recognises(InputFile file) {
    return find(file) != null;
  }

  private @Nullable CsvTable find(InputFile file) {
    CsvTable table = CsvTable.find(file, SmiLogReader::isHeader);
    return table != null ? table : CsvTable.find(file, this::isSample);
  }

  private static boolean isHeader(List<String> row) {
    return SmiColumn.positionsIn(row).keySet().stream().anyMatch(SmiColumn::isMeasurement);
  }

  private boolean isSample(List<String> row) {
    return row.size() == givenColumns.size()
        || row.stream()
            .anyMatch(
                cell ->
                    VALUE_WITH_UNIT.matcher(cell).matches()
                        || (SmiTimes.isTime(cell) && cell.contains("/")));
  }

  @Override
  public void read(InputFile file, FileContents into) throws IOException {
    CsvTable table = requireNonNull(find(file));
    List<String> header = headerOf(table);
    Map<SmiColumn, Integer> positions = SmiColumn.positionsIn(header);
    AtomicBoolean endsInUnit = new AtomicBoolean();
    Map<Long, GpuSample> latestByIndex = new HashMap<>();
    Set<List<@Nullable Object>> gpus = new HashSet<>();
    table.forEachRow(
        file,
        (cells, line, mayBeCut) -> {
          if (cells.equals(header)) {
            return;
          }
          String lastCell = cells.get(cells.size() - 1);
          boolean lostUnit =
              endsInUnit.getAndSet(VALUE_WITH_UNIT.matcher(lastCell).matches())
                  && lastCell.matches("[\\d.]+");
          if (cells.size() < header.size() || (mayBeCut && lostUnit)) {
            // A log usually ends by being killed, and nvidia-smi prints its errors among the rows.
            into.count(Counter.MALFORMED_SAMPLE_ROWS, 1);
            return;
          } else if (cells.stream().skip(header.size()).anyMatch(cell -> !cell.isEmpty())) {
            throw new BadInputException(
                "it has " + cells.size() + " cells but the header has " + header.size());
          }
          GpuSample sample = new GpuSample();
          try {
            positions.forEach(
                (column, at) -> column.read(cells.get(at), sample, into.options().smiZone()));
            keepIdentity(sample, latestByIndex);
            gpus.add(Arrays.asList(sample.getIndex(), sample.getUuid(), sample.getName()));
            into.samples().add(sample);
          } catch (BadInputException e) {
            if (!mayBeCut || into.samples().size() == 0) {
              throw e;
            }
            into.count(Counter.MALFORMED_SAMPLE_ROWS, 1);
          }
          if (gpus.size() > Limits.GPUS) {
            throw Limits.exceeded("it has", Limits.GPUS, "GPUs");
          }
        });
    if (into.samples().size() == 0) {
      throw new BadInputException("the nvidia-smi log has no whole samples");
    }
  }

  private List<String> headerOf(CsvTable table) {
    boolean hasHeader = isHeader(table.firstRow());
    List<String> header = hasHeader ? table.firstRow() : givenColumns;
    if (!hasHeader && (header.size() != table.firstRow().size() || !isHeader(header))) {
      throw new BadInputException(
          "an nvidia-smi log with no header; name its "
              + table.firstRow().size()
              + " columns as they were"
              + " given to --query-gpu, such as --smi-columns timestamp,utilization.gpu,power.draw");
    }
    return header;
  }

  /** A row that failed to read the UUID or the name is still of the GPU at its index. */
  private static void keepIdentity(GpuSample sample, Map<Long, GpuSample> latestByIndex) {
    GpuSample before =
        sample.getIndex() == null ? null : latestByIndex.put(sample.getIndex(), sample);
    if (before != null) {
      sample.setUuid(sample.getUuid() != null ? sample.getUuid() : before.getUuid());
      sample.setName(sample.getName() != null ? sample.getName() : before.getName());
    }
  }
}
