package dev.stepline.producers.table;

import static java.util.Objects.requireNonNullElse;

import dev.stepline.producers.input.FileContents;
import dev.stepline.producers.input.Limits;
import dev.stepline.producers.input.Worker;
import dev.stepline.producers.spool.RowSorter;
import dev.stepline.producers.spool.Sequence;
import dev.stepline.schemas.BadInputException;
import dev.stepline.schemas.Batches;
import dev.stepline.schemas.avro.Shape;
import dev.stepline.schemas.avro.StepMark;
import java.util.List;
import java.util.Locale;
import java.util.regex.Pattern;
import org.jspecify.annotations.Nullable;

/** Takes a step table's rows in any order, and gives each rank its steps in step order. */
final class StepRows {
  static final String STEP = "step";
  static final String WALL = "wall_ns";
  static final String PROFILED = "profiled";
  static final List<String> COLUMNS =
      List.of(
          "rank",
          STEP,
          WALL,
          "start_ns",
          "prefill_tokens",
          "decode_tokens",
          "requests",
          "kv_tokens",
          PROFILED);

  // A row holds COLUMNS, then its line.
  private static final int RANK_AT = 0;
  private static final int STEP_AT = 1;
  private static final int WALL_AT = 2;
  private static final int START_AT = 3;
  private static final int PREFILL_AT = 4;
  private static final int DECODE_AT = 5;
  private static final int REQUESTS_AT = 6;
  private static final int KV_AT = 7;
  private static final int PROFILED_AT = 8;
  private static final int LINE_AT = 9;

  private static final long ABSENT = -1;
  private static final Pattern WORD_BREAK = Pattern.compile("[\\s\\u00a0-]+");

  private final FileContents contents;
  private final RowSorter rows;
  private boolean hasRanks;
  private boolean saysProfiled;

  StepRows(FileContents contents) {
    this.contents = contents;
    this.rows = new RowSorter(contents.spool(), LINE_AT + 1, 2);
  }

  /** A heading or key in the spelling of {@link #COLUMNS}. */
  static String columnName(String heading) {
    return WORD_BREAK
        .matcher(heading.replace('\u00a0', ' ').strip().toLowerCase(Locale.ROOT))
        .replaceAll("_");
  }

  /** Takes the cell of each of {@link #COLUMNS}, empty where there is none. */
  void add(String[] cells, long line) {
    long[] row = new long[LINE_AT + 1];
    for (int i = 0; i < PROFILED_AT; i++) {
      Long value = WholeNumbers.parse(COLUMNS.get(i), cells[i], i == WALL_AT || i == START_AT);
      if (value == null && (i == STEP_AT || i == WALL_AT)) {
        throw new BadInputException(COLUMNS.get(i) + " has no value");
      }
      row[i] = requireNonNullElse(value, ABSENT);
    }
    if (row[RANK_AT] > Integer.MAX_VALUE) {
      throw WholeNumbers.refusal("rank", cells[RANK_AT], "is out of range");
    }
    hasRanks |= row[RANK_AT] != ABSENT;
    saysProfiled |= !cells[PROFILED_AT].isEmpty();
    row[RANK_AT] = Math.max(0, row[RANK_AT]);
    row[PROFILED_AT] = isTrue(cells[PROFILED_AT]) ? 1 : 0;
    row[LINE_AT] = line;
    rows.add(row);
    if (rows.rows() > Limits.EVENTS) {
      throw Limits.exceeded("it has", Limits.EVENTS, "rows");
    }
  }

  private static boolean isTrue(String cell) {
    return switch (cell.toLowerCase(Locale.ROOT)) {
      case "1", "1.0", "1,0", "true", "yes", "y" -> true;
      case "0", "0.0", "0,0", "false", "no", "n", "" -> false;
      default -> throw WholeNumbers.refusal(PROFILED, cell, "is not 0 or 1");
    };
  }

  void finish() {
    if (rows.rows() == 0) {
      throw new BadInputException("the step table has no rows");
    }
    RowSorter.Cursor sorted = rows.sorted();
    long[] row = sorted.next();
    while (row != null) {
      if (contents.workers().size() == Batches.MOST_RANKS) {
        throw Limits.exceeded("it has", Batches.MOST_RANKS, "ranks");
      }
      Sequence<StepMark> steps = contents.spool().sequence(StepMark.class);
      long[] first = row;
      long[] last = row;
      for (; row != null && row[RANK_AT] == first[RANK_AT]; row = sorted.next()) {
        if (steps.size() > 0 && row[STEP_AT] == last[STEP_AT]) {
          throw new BadInputException(
              "line "
                  + row[LINE_AT]
                  + ": step "
                  + row[STEP_AT]
                  + " of rank "
                  + row[RANK_AT]
                  + " is on line "
                  + last[LINE_AT]
                  + " too");
        }
        steps.add(toMark(row));
        last = row;
      }
      Integer rank = hasRanks ? Integer.valueOf((int) first[RANK_AT]) : null;
      contents
          .workers()
          .add(new Worker(rank, 0, steps, null, List.of(), false, first[STEP_AT], last[STEP_AT]));
    }
  }

  private StepMark toMark(long[] row) {
    boolean profiled = saysProfiled ? row[PROFILED_AT] == 1 : contents.options().tablesProfiled();
    if (!profiled) {
      contents.noteUnprofiledStep();
    }
    Shape shape =
        new Shape(
            known(row[PREFILL_AT]),
            known(row[DECODE_AT]),
            known(row[REQUESTS_AT]),
            known(row[KV_AT]),
            null);
    return new StepMark(
        row[STEP_AT],
        null,
        shape,
        known(row[START_AT]),
        null,
        row[WALL_AT],
        profiled,
        false,
        false,
        null,
        null);
  }

  private static @Nullable Long known(long value) {
    return value == ABSENT ? null : value;
  }
}
