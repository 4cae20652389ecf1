package dev.stepline.producers.sweep;

import dev.stepline.producers.input.CsvTable;
import dev.stepline.producers.input.InputFile;
import dev.stepline.producers.table.WholeNumbers;
import dev.stepline.schemas.BadInputException;
import dev.stepline.schemas.Progress;
import dev.stepline.schemas.Text;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.Path;
import java.util.ArrayDeque;
import java.util.Arrays;
import java.util.Deque;
import java.util.List;
import java.util.Locale;
import java.util.function.Consumer;
import java.util.regex.Pattern;
import java.util.stream.Collectors;
import java.util.stream.IntStream;

/** The kinds of CSV that list sizes to sweep. Columns are found by name, or else by position. */
public enum DimensionFile {
  SEQ("M|seq|seq_len|seq_length|sequence_length|tokens|num_tokens|length"),
  BATCH("batch_size|batch|bs|B"),
  NK("N|out_features|output_size", "K|in_features|input_size"),
  VOCAB("vocab_size|vocab|V|N", "hidden_size|hidden|hidden_dim|H|K"),
  HIDDEN_SIZE("hidden_size|hidden|hidden_dim|H|dim"),
  /** The input's width, which is twice the output's. */
  ACTIVATION("input_size|activation_dim|dim"),
  QKV(
      "q|q_heads|nh|heads|num_heads|num_q_heads|num_qo_heads|num_attention_heads",
      "kv|kv_heads|nkv|num_kv_heads|num_key_value_heads",
      "head_dim|hd|head_size|d"),
  MOE(
      "E|experts|num_experts",
      "topk|num_experts_per_tok",
      "H|hidden_size|hidden|K",
      "N|width|intermediate_size|moe_intermediate_size");

  private static final int MOST_ROWS = 100_000;

  /** Not a spreadsheet's error, such as #REF!, which stands for a size. */
  private static final Pattern REMARK = Pattern.compile("#(?![A-Z]{3}|N/A)|```");

  private static final Pattern NUMBER = Pattern.compile("[-+]?\\d[\\d.,'_eE+ \u00a0\u202f\u2019]*");

  /** Each column's names, the usual one first. */
  @SuppressWarnings("ImmutableEnumChecker") // Stream.toList is immutable.
  private final List<List<String>> columns;

  DimensionFile(String... names) {
    columns = Arrays.stream(names).map(each -> List.of(each.split("\\|"))).toList();
  }

  /** Hands over each row's sizes in this kind's order. A fault names the file and the line. */
  public void read(Path path, Consumer<long[]> onRow) {
    try (InputFile file = new InputFile(path, Progress.NONE)) {
      CsvTable table = CsvTable.findOfAnyWidth(file, this::isHeader);
      if (table == null) {
        table = CsvTable.findOfAnyWidth(file, DimensionFile::hasNumber);
      }
      Rows rows = new Rows(onRow);
      if (table != null) {
        table.forEachRow(file, (cells, line, mayBeCut) -> rows.take(cells));
      }
      if (rows.count == 0) {
        throw new BadInputException("it has no row of sizes; expected a CSV of " + usualHeader());
      }
    } catch (IOException | UncheckedIOException | BadInputException e) {
      throw BadInputException.of(path, e);
    }
  }

  private String usualHeader() {
    return columns.stream().map(names -> names.get(0)).collect(Collectors.joining(","));
  }

  private static boolean hasNumber(List<String> cells) {
    return cells.stream().anyMatch(cell -> NUMBER.matcher(cell).matches());
  }

  private boolean isHeader(List<String> cells) {
    return !hasNumber(cells) && columns.stream().anyMatch(names -> indexIn(cells, names) >= 0);
  }

  private static int indexIn(List<String> header, List<String> names) {
    List<String> keys = header.stream().map(DimensionFile::key).toList();
    return names.stream()
        .mapToInt(name -> keys.indexOf(key(name)))
        .filter(index -> index >= 0)
        .findFirst()
        .orElse(-1);
  }

  private static String key(String name) {
    return name.toLowerCase(Locale.ROOT).replaceAll("[^a-z\\d]", "");
  }

  /** One file's rows. */
  private final class Rows {
    private final Consumer<long[]> onRow;
    private List<String> header = List.of();
    private int[] places = new int[0];
    private int count;

    Rows(Consumer<long[]> onRow) {
      this.onRow = onRow;
    }

    void take(List<String> cells) {
      if (isHeader(cells)) {
        header = cells;
        places = new int[0];
      } else if (!REMARK.matcher(cells.get(0)).lookingAt()) {
        if (++count > MOST_ROWS) {
          throw new BadInputException("it has over " + Text.number(MOST_ROWS) + " rows");
        } else if (places.length == 0) {
          places = placesIn(cells);
        }
        int width = Math.max(header.size(), Arrays.stream(places).max().orElse(0) + 1);
        if (cells.stream().skip(width).anyMatch(cell -> NUMBER.matcher(cell).matches())) {
          throw new BadInputException("it has more sizes than the columns " + usualHeader());
        }
        onRow.accept(
            IntStream.range(0, places.length).mapToLong(column -> size(cells, column)).toArray());
      }
    }

    /** Columns that the header does not name take the cells that are left, if no more are. */
    private int[] placesIn(List<String> firstRow) {
      int[] named = columns.stream().mapToInt(names -> indexIn(header, names)).toArray();
      Deque<Integer> left =
          IntStream.range(0, firstRow.size())
              .filter(
                  at ->
                      !firstRow.get(at).isEmpty()
                          && Arrays.stream(named).noneMatch(place -> place == at))
              .boxed()
              .collect(Collectors.toCollection(ArrayDeque::new));
      long unnamed = Arrays.stream(named).filter(place -> place < 0).count();
      if (unnamed > 0 && unnamed != left.size()) {
        throw new BadInputException("expected the columns " + usualHeader());
      }
      return Arrays.stream(named).map(place -> place < 0 ? left.remove() : place).toArray();
    }

    private long size(List<String> cells, int column) {
      String name = columns.get(column).get(0);
      Long size =
          places[column] < cells.size()
              ? WholeNumbers.parse(name, cells.get(places[column]), false)
              : null;
      if (size == null || size == 0) {
        throw new BadInputException(name + (size == null ? " is missing" : " is 0"));
      }
      return size;
    }
  }
}
