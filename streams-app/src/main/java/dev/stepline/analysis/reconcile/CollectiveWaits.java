package dev.stepline.analysis.reconcile;

import static java.util.Objects.requireNonNullElse;

import dev.stepline.schemas.GpuOp;
import dev.stepline.schemas.WorkRows;
import java.util.ArrayList;
import java.util.Collections;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;

/**
 * Splits the collective kernels of one step into waiting and transfer. The rank that arrives last
 * waits for nobody, so the shortest of the ranks' copies of a collective is its transfer, and the
 * others spent their extra time waiting. Copies are matched by name and order, and only where every
 * rank has as many of that name.
 */
public final class CollectiveWaits {
  private static final List<String> NAME_PARTS =
      List.of("nccl", "rccl", "cross_device_reduce", "allreduce", "all_reduce", "AllReduce");

  private record Call(long row, long durationNs) {}

  private CollectiveWaits() {}

  public static boolean isCollective(String kernelName) {
    for (String part : NAME_PARTS) {
      if (kernelName.contains(part)) {
        return true;
      }
    }
    return false;
  }

  /** For each rank's chunks: the wait by row number, or null when no rank can be compared. */
  public static List<@Nullable Map<Long, Long>> of(List<List<OpenChunk>> chunksByRank) {
    List<@Nullable Map<Long, Long>> waits =
        new ArrayList<>(Collections.nCopies(chunksByRank.size(), null));
    if (chunksByRank.size() < 2 || chunksByRank.get(0).isEmpty()) {
      return waits;
    }
    List<Map<String, List<Call>>> calls =
        chunksByRank.stream().map(CollectiveWaits::calls).toList();
    for (var first : calls.get(0).entrySet()) {
      List<List<Call>> copies =
          calls.stream().map(byName -> byName.getOrDefault(first.getKey(), List.of())).toList();
      if (copies.stream().allMatch(ofRank -> ofRank.size() == first.getValue().size())) {
        addWaits(copies, waits);
      }
    }
    return waits;
  }

  private static void addWaits(List<List<Call>> copies, List<@Nullable Map<Long, Long>> waits) {
    for (int i = 0; i < copies.get(0).size(); i++) {
      long transferNs = Long.MAX_VALUE;
      for (List<Call> ofRank : copies) {
        transferNs = Math.min(transferNs, ofRank.get(i).durationNs());
      }
      for (int rank = 0; rank < copies.size(); rank++) {
        Map<Long, Long> byRow = requireNonNullElse(waits.get(rank), new HashMap<>());
        Call call = copies.get(rank).get(i);
        byRow.put(call.row(), call.durationNs() - transferNs);
        waits.set(rank, byRow);
      }
    }
  }

  private static Map<String, List<Call>> calls(List<OpenChunk> chunks) {
    Map<String, List<Call>> byName = new HashMap<>();
    long firstRow = 0;
    for (OpenChunk chunk : chunks) {
      Set<String> names =
          chunk.stored().getWork().getDictionary().stream()
              .filter(CollectiveWaits::isCollective)
              .collect(Collectors.toSet());
      WorkRows rows = chunk.rows();
      for (int row = 0; row < rows.size() && !names.isEmpty(); row++) {
        if (rows.kind(row) == GpuOp.Kind.KERNEL
            && rows.timed(row)
            && names.contains(rows.name(row))) {
          byName
              .computeIfAbsent(rows.name(row), name -> new ArrayList<>())
              .add(new Call(firstRow + row, rows.durationNs(row)));
        }
      }
      firstRow += chunk.stored().getWork().getRows();
    }
    return byName;
  }
}
