package dev.stepline.connectors.web;

import dev.stepline.connectors.report.LayerRow;
import dev.stepline.connectors.report.Piece;
import dev.stepline.connectors.report.Rows;
import dev.stepline.connectors.report.SampleColumns;
import dev.stepline.connectors.report.Span;
import dev.stepline.connectors.report.StepColumns;
import dev.stepline.connectors.report.TimelineIndex;
import dev.stepline.schemas.BadInputException;
import dev.stepline.schemas.JsonOut;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Deque;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * The rows that a request asks for. A range too long to hold in memory is answered from outlines,
 * and one too long to read at once from its newest segments; both say so.
 */
final class Selection {
  static final List<String> PARAMETERS =
      List.of("from_ns", "to_ns", "first_step", "last_step", "rank", "kind");

  interface RowTaker {
    void take(StepColumns rows, int row);
  }

  private record Located(Segment segment, Piece piece) {}

  private final boolean timed;
  private final Span range;
  private final Span steps;
  private final @Nullable Long rank;
  private final int kind;
  private final List<Rows> rows = new ArrayList<>();
  private final List<String> unreadable = new ArrayList<>();
  private boolean exact = true;
  private int pending;
  private int leftOut;

  Selection(RunView run, Query query, Patience patience) {
    timed = run.isTimed();
    steps = query.span("first_step", "last_step");
    rank = query.number("rank");
    kind = query.choice("kind", StepColumns.KINDS);
    range = run.range(query.span("from_ns", "to_ns"), steps);
    List<Located> pieces = locate(run, patience);
    SegmentCache cache = run.cache();
    boolean fits =
        pending == 0
            && pieces.stream().mapToLong(each -> each.piece().rowBytes()).sum()
                <= cache.roomForRowsBytes();
    for (Located each : pieces) {
      boolean whole =
          fits && (cache.hasRows(each.segment(), each.piece()) || patience.allowsRead());
      rows.add(whole ? cache.rows(each.segment(), each.piece()) : each.piece().outline());
      exact &= whole;
      pending += fits && !whole ? 1 : 0;
    }
  }

  /** Reads the newest segments first, and gives the pieces oldest first. */
  private List<Located> locate(RunView run, Patience patience) {
    List<Segment> segments = run.around(range);
    Deque<List<Located>> found = new ArrayDeque<>();
    long heldBytes = 0;
    for (int i = segments.size() - 1; i >= 0; i--) {
      Segment segment = segments.get(i);
      if (heldBytes > run.cache().roomForIndexesBytes()) {
        leftOut++;
      } else if (run.cache().hasIndex(segment) || patience.allowsRead()) {
        try {
          TimelineIndex index = run.cache().index(segment);
          heldBytes += index.sizeBytes();
          found.addFirst(
              index.pieces().stream()
                  .filter(piece -> piece.overlaps(range, timed))
                  .map(piece -> new Located(segment, piece))
                  .toList());
        } catch (BadInputException e) {
          unreadable.add(e.getMessage());
        }
      } else {
        pending++;
      }
    }
    return found.stream().flatMap(List::stream).toList();
  }

  boolean isTimed() {
    return timed;
  }

  boolean isExact() {
    return exact;
  }

  Span range() {
    return range;
  }

  /** In (step, rank) order. */
  void forEachStep(RowTaker taker) {
    for (Rows each : rows) {
      StepColumns all = each.steps();
      for (int row = 0; row < all.size(); row++) {
        if (has(all.position(row, timed), all.step(row), all.rank(row), all.kind(row))) {
          taker.take(all, row);
        }
      }
    }
  }

  /** In (step, rank) order. */
  List<LayerRow> layers() {
    return rows.stream()
        .flatMap(each -> each.layers().rows().stream())
        .filter(row -> has(row.position(timed), row.step(), row.rank(), row.kind()))
        .toList();
  }

  private boolean has(long position, long step, int ofRank, int ofKind) {
    return range.has(position)
        && steps.has(step)
        && (rank == null || rank == ofRank)
        && (kind < 0 || kind == ofKind);
  }

  /** None when the run has no clock to place them by. */
  List<SampleColumns> samples() {
    return timed ? rows.stream().map(Rows::samples).toList() : List.of();
  }

  void writeFields(JsonOut json) {
    json.field("axis", timed ? "time" : "step")
        .field("from", range.isEmpty() ? null : range.first())
        .field("to", range.isEmpty() ? null : range.last())
        .field("exact", exact)
        .field("pending", pending)
        .field("left_out_segments", leftOut)
        .field("unreadable_segments", unreadable.size())
        .field("unreadable_reason", unreadable.isEmpty() ? null : unreadable.get(0));
  }
}
