package dev.stepline.analysis.passes;

import static java.util.Objects.requireNonNull;

import dev.stepline.analysis.layers.KernelCategories;
import dev.stepline.analysis.layers.KernelCategory;
import dev.stepline.analysis.layers.KernelGroup;
import dev.stepline.analysis.layers.KernelSequence;
import dev.stepline.analysis.layers.LayerFinder;
import dev.stepline.analysis.layers.Layout;
import dev.stepline.analysis.layers.ModelLayers;
import dev.stepline.schemas.GpuOp;
import dev.stepline.schemas.KernelTotal;
import dev.stepline.schemas.WorkColumnsCodec;
import dev.stepline.schemas.WorkRows;
import dev.stepline.schemas.avro.StepTimeline;
import dev.stepline.schemas.avro.TimelineEntry;
import dev.stepline.schemas.avro.TimelinePart;
import dev.stepline.schemas.avro.TimelineRecord;
import dev.stepline.schemas.avro.WorkChunk;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.SortedMap;
import java.util.TreeMap;
import java.util.function.Consumer;
import java.util.function.Predicate;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/**
 * Finds the passes in a timeline as it is read. It keeps a few figures of each, and the work of
 * only as many as fit in a fixed budget.
 */
public final class PassCollector implements Consumer<TimelineRecord> {
  private static final long MOST_KEPT_ROWS = 500_000;

  /** Work with no steps is searched in stretches of about this many rows. */
  private static final int STRETCH_ROWS = 400_000;

  private static final int MOST_UNCATEGORISED_NAMES = 10_000;

  private final KernelCategories categories;
  private final LayerFinder.Overrides overrides;
  private final LayerFinder finder;
  private final Predicate<ModelPass> mustKeep;
  private final SortedMap<Integer, RankPasses> ranks = new TreeMap<>();
  private final Map<Integer, List<WorkChunk>> stepless = new TreeMap<>();
  private final Map<Integer, Long> steplessRows = new HashMap<>();
  private final Map<Integer, Long> originsNs = new HashMap<>();
  private final TimeByCategory all = new TimeByCategory();
  private final Map<String, Long> uncategorisedNs = new HashMap<>();
  private @Nullable StepTimeline step;
  private List<WorkChunk> stepChunks = new ArrayList<>();
  private int segment;
  private long keptRows;

  /** What was found on one rank. */
  static final class RankPasses {
    final List<ModelPass> passes = new ArrayList<>();
    final Map<ModelPass, PassWork> kept = new HashMap<>();
    KernelSequence longest = new KernelSequence();
    long kernelNs;
  }

  /** The work of the passes that pass the test is kept whatever the budget. */
  public PassCollector(
      KernelCategories categories, LayerFinder.Overrides overrides, Predicate<ModelPass> mustKeep) {
    this.categories = categories;
    this.finder = new LayerFinder(categories, overrides);
    this.overrides = overrides;
    this.mustKeep = mustKeep;
  }

  @Override
  public void accept(TimelineRecord record) {
    segment = record.getSegment();
    if (!(record.getBody() instanceof TimelinePart part)) {
      endStep();
      stepless.keySet().forEach(rank -> searchStepless(rank, true));
      return;
    }
    for (TimelineEntry entry : part.getEntries()) {
      if (entry.getValue() instanceof StepTimeline next) {
        endStep();
        step = next;
        Long endNs = next.getEndNs();
        if (endNs != null) {
          originsNs.merge(segment, endNs - next.getWallNs(), Math::min);
        }
      } else if (entry.getValue() instanceof WorkChunk chunk) {
        add(chunk);
      }
    }
  }

  private void add(WorkChunk chunk) {
    WorkRows rows = new WorkRows(chunk.getWork());
    for (KernelTotal kernel : rows.kernelTotals()) {
      KernelCategory category = categories.of(kernel.name());
      all.add(category, kernel.count(), kernel.totalNs());
      rank(chunk.getRank()).kernelNs += kernel.totalNs();
      if (category.group() == KernelGroup.UNCATEGORISED
          && (uncategorisedNs.size() < MOST_UNCATEGORISED_NAMES
              || uncategorisedNs.containsKey(kernel.name()))) {
        uncategorisedNs.merge(kernel.name(), kernel.totalNs(), Long::sum);
      }
    }
    IntStream.range(0, rows.size())
        .filter(rows::timed)
        .mapToLong(rows::startNs)
        .min()
        .ifPresent(startNs -> originsNs.merge(segment, startNs, Math::min));
    if (chunk.getStep() != null) {
      stepChunks.add(chunk);
      return;
    }
    stepless.computeIfAbsent(chunk.getRank(), rank -> new ArrayList<>()).add(chunk);
    if (steplessRows.merge(chunk.getRank(), (long) rows.size(), Long::sum) >= STRETCH_ROWS) {
      searchStepless(chunk.getRank(), false);
    }
  }

  private void endStep() {
    if (!stepChunks.isEmpty()) {
      keep(search(stepChunks, step), stepChunks);
      stepChunks = new ArrayList<>();
    }
  }

  /** Unless the work has ended, its last pass may be cut, and waits for the rest. */
  private void searchStepless(int rank, boolean ended) {
    List<WorkChunk> waiting = requireNonNull(stepless.get(rank));
    // Launch order holds only among work that has a launch on record.
    List<GpuOp> ops = new ArrayList<>();
    waiting.forEach(chunk -> ops.addAll(WorkColumnsCodec.decode(chunk.getWork())));
    if (!ops.stream().allMatch(GpuOp::launched)) {
      ops.sort(Comparator.comparingLong(GpuOp::startNs));
    }
    List<WorkChunk> chunks = chunksOf(rank, ops);
    List<PassSplitter.Found> found = chunks.isEmpty() ? List.of() : search(chunks, null);
    waiting.clear();
    steplessRows.remove(rank);
    int lastRow = found.isEmpty() ? 0 : found.get(found.size() - 1).work().fromRow();
    if (!ended && lastRow > 0) {
      waiting.addAll(chunksOf(rank, ops.subList(lastRow, ops.size())));
      found = found.subList(0, found.size() - 1);
    }
    keep(found, chunks);
  }

  private static List<WorkChunk> chunksOf(int rank, List<GpuOp> ops) {
    List<WorkChunk> chunks = new ArrayList<>();
    ByteBuffer none = ByteBuffer.allocate(0);
    var chunker =
        new WorkColumnsCodec.Chunker(
            columns -> chunks.add(new WorkChunk(rank, null, columns, none, none)));
    ops.forEach(chunker);
    chunker.flush();
    return chunks;
  }

  private List<PassSplitter.Found> search(List<WorkChunk> chunks, @Nullable StepTimeline owner) {
    PassSplitter splitter = new PassSplitter(chunks, owner, segment);
    RankPasses rank = rank(chunks.get(0).getRank());
    if (splitter.sequence().size() > rank.longest.size()) {
      rank.longest = splitter.sequence();
    }
    return splitter.split(finder);
  }

  private void keep(List<PassSplitter.Found> found, List<WorkChunk> chunks) {
    boolean fits = keptRows < MOST_KEPT_ROWS;
    keptRows +=
        found.isEmpty() ? 0 : chunks.stream().mapToLong(chunk -> chunk.getWork().getRows()).sum();
    for (PassSplitter.Found each : found) {
      RankPasses rank = rank(each.pass().rank());
      rank.passes.add(each.pass());
      if (fits || mustKeep.test(each.pass())) {
        rank.kept.put(each.pass(), each.work());
      }
    }
  }

  private RankPasses rank(int rank) {
    return ranks.computeIfAbsent(rank, unused -> new RankPasses());
  }

  /** Each rank that has kernels, with what was found on it. Call once, at the timeline's end. */
  public List<RankLayers> ranks(@Nullable ModelLayers config) {
    return ranks.entrySet().stream()
        .map(rank -> new RankLayers(rank.getKey(), rank.getValue(), config, overrides))
        .toList();
  }

  /** Null when its work did not fit; then read again, and have it kept. */
  public @Nullable PassBreakdown breakdown(ModelPass pass, @Nullable ModelLayers config) {
    PassWork work = rank(pass.rank()).kept.get(pass);
    return work == null ? null : PassBreakdown.of(pass, work, categories, config);
  }

  public List<Layout.Anchor> anchors(int rank) {
    return finder.anchors(rank(rank).longest);
  }

  /** Of every kernel that was read. */
  public TimeByCategory byCategory() {
    return all;
  }

  /** Longest first. Their counts are not kept. */
  public List<Map.Entry<String, Long>> uncategorised(int most) {
    return uncategorisedNs.entrySet().stream()
        .sorted(
            Map.Entry.<String, Long>comparingByValue()
                .reversed()
                .thenComparing(Map.Entry.comparingByKey()))
        .limit(most)
        .toList();
  }

  /** Time zero in the Perfetto trace that a run stores for each segment. */
  public Map<Integer, Long> originsNs() {
    return originsNs;
  }
}
