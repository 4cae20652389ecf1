package dev.stepline.workflow;

import dev.stepline.connectors.result.Reading;
import dev.stepline.connectors.result.RunResult;
import dev.stepline.connectors.storage.S3Options;
import dev.stepline.schemas.BadInputException;
import dev.stepline.schemas.Progress;
import dev.stepline.schemas.Stages;
import dev.stepline.schemas.avro.OperatorEntry;
import dev.stepline.schemas.avro.OperatorGrouping;
import dev.stepline.schemas.avro.OperatorRow;
import dev.stepline.schemas.avro.RankStage;
import dev.stepline.schemas.avro.StreamKind;
import dev.stepline.schemas.avro.TimelineEntry;
import dev.stepline.schemas.avro.TimelinePart;
import dev.stepline.schemas.avro.TimelineRecord;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.SortedMap;
import java.util.TreeMap;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;

/** The Java API of {@code stepline steps --operators}. It needs no broker. */
public final class OperatorTables {
  private final InputLoader loader;

  /** One rank's rows, by self GPU time and then self CPU time. The place is null with no stages. */
  public record Table(int rank, @Nullable RankStage place, List<OperatorRow> rows) {
    /** Whether its last row stands for those that it had no room for. */
    public boolean isCut() {
      return rows.get(rows.size() - 1).getRest();
    }
  }

  /** The run's notices name the ranks that have no such table. */
  public record Result(RunResult run, OperatorGrouping grouping, List<Table> tables) {}

  public OperatorTables() {
    this(S3Options.DEFAULTS, Progress.NONE);
  }

  public OperatorTables(S3Options s3, Progress progress) {
    loader = new InputLoader(s3, progress);
  }

  /** Throws {@link BadInputException} when no rank has such a table. */
  public Result read(Inputs inputs, OperatorGrouping grouping) {
    SortedMap<Integer, List<OperatorRow>> rowsByRank = new TreeMap<>();
    RunResult run =
        loader.load(
            inputs.withOperatorTables(),
            Reading.observedBy(record -> gather(record, grouping, rowsByRank)));
    if (rowsByRank.isEmpty()) {
      throw new BadInputException(inputs.locations().get(0) + ": it has no " + lack(grouping));
    }
    String without =
        run.run().getStreams().stream()
            .filter(
                id -> id.getKind() == StreamKind.STEPS && !rowsByRank.containsKey(id.getIndex()))
            .map(id -> String.valueOf(id.getIndex()))
            .collect(Collectors.joining(", "));
    Map<Integer, RankStage> places = Stages.byRank(run.run());
    return new Result(
        without.isEmpty()
            ? run
            : run.withNotice("These ranks have no " + lack(grouping) + ": " + without + "."),
        grouping,
        rowsByRank.entrySet().stream()
            .map(rank -> new Table(rank.getKey(), places.get(rank.getKey()), rank.getValue()))
            .toList());
  }

  private static void gather(
      TimelineRecord record,
      OperatorGrouping grouping,
      Map<Integer, List<OperatorRow>> rowsByRank) {
    if (record.getBody() instanceof TimelinePart part) {
      for (TimelineEntry entry : part.getEntries()) {
        if (entry.getValue() instanceof OperatorEntry row && row.getGrouping() == grouping) {
          rowsByRank.computeIfAbsent(row.getRank(), rank -> new ArrayList<>()).add(row.getRow());
        }
      }
    }
  }

  private static String lack(OperatorGrouping grouping) {
    return switch (grouping) {
      case SUMMARY -> "operators, which come from torch.profiler traces";
      case SHAPE -> "input shapes, which torch.profiler records with record_shapes";
      case STACK -> "Python stacks, which torch.profiler records with with_stack";
    };
  }
}
