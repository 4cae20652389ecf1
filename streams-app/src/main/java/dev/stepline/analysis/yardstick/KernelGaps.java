package dev.stepline.analysis.yardstick;

import static java.util.Objects.requireNonNull;
import static java.util.Objects.requireNonNullElse;

import dev.stepline.analysis.passes.ModelPass;
import dev.stepline.analysis.passes.PassBreakdown;
import dev.stepline.analysis.sweep.DataType;
import dev.stepline.analysis.sweep.Dim;
import dev.stepline.analysis.sweep.Shape;
import dev.stepline.schemas.JsonOut;
import dev.stepline.schemas.Spread;
import dev.stepline.schemas.Text;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/**
 * One pass held against a yardstick. Every kernel of the pass is in one of the two lists.
 *
 * @param pass null, with no kernels, where nothing could be compared at all
 * @param compared the most time to win first
 * @param notCompared the most time first
 */
public record KernelGaps(
    @Nullable String gpu,
    @Nullable ModelPass pass,
    List<KernelGap> compared,
    List<KernelGap> notCompared,
    List<String> notices) {
  private record Key(
      String role,
      @Nullable String kernel,
      @Nullable Shape shape,
      @Nullable DataType type,
      @Nullable ShapeSource source,
      @Nullable String whyNot) {}

  public static KernelGaps none(@Nullable String gpu, String why) {
    return new KernelGaps(
        gpu, null, List.of(), List.of(), List.of("Nothing is compared: " + why + "."));
  }

  /** The index must be that of the pass's own GPU model. */
  public static KernelGaps of(PassBreakdown pass, ServedPass served, SoloIndex index) {
    PassCalls calls = new PassCalls(pass, served);
    Map<Key, List<LiveCall>> groups = new LinkedHashMap<>();
    calls
        .calls()
        .forEach(
            call -> groups.computeIfAbsent(keyOf(call, calls), key -> new ArrayList<>()).add(call));
    List<KernelGap> all =
        groups.entrySet().stream()
            .map(group -> gap(group.getKey(), group.getValue(), index))
            .toList();
    return new KernelGaps(
        served.gpu(),
        pass.pass(),
        all.stream()
            .filter(gap -> gap.alone() != null)
            .sorted(
                Comparator.<KernelGap>comparingLong(gap -> -requireNonNull(gap.winNs()))
                    .thenComparingLong(gap -> -gap.totalNs()))
            .toList(),
        all.stream()
            .filter(gap -> gap.alone() == null)
            .sorted(Comparator.comparingLong(gap -> -gap.totalNs()))
            .toList(),
        calls.notices());
  }

  private static Key keyOf(LiveCall call, PassCalls calls) {
    Shape shape = call.shape;
    if (shape == null) {
      return new Key(call.group().key(), null, null, null, null, calls.whyUnknown(call));
    }
    return new Key(
        requireNonNullElse(call.role, shape.operation().key()),
        call.main().op().name(),
        shape,
        calls.typeOf(call),
        call.source,
        calls.whyUnknown(call));
  }

  private static KernelGap gap(Key key, List<LiveCall> calls, SoloIndex index) {
    Shape shape = key.shape();
    SoloIndex.Match match =
        key.whyNot() != null
            ? SoloIndex.Match.none(key.whyNot())
            : index.match(requireNonNull(shape), requireNonNull(key.type()));
    boolean averaged =
        shape != null
            && (shape.operation().isRouted() || shape.sizes().getOrDefault(Dim.BATCH, 1L) > 1);
    return new KernelGap(
        key.role(),
        key.kernel(),
        shape,
        key.type(),
        key.source(),
        calls.size(),
        calls.stream().mapToLong(call -> call.timeNs).sum(),
        Spread.of(calls.stream().mapToDouble(call -> (double) call.timeNs).toArray()).median(),
        match.result(),
        match.result() == null ? null : match.timeNs(),
        match.exact() && !averaged,
        match.whyNot());
  }

  public long comparedNs() {
    return compared.stream().mapToLong(KernelGap::totalNs).sum();
  }

  public long kernelNs() {
    return comparedNs() + notCompared.stream().mapToLong(KernelGap::totalNs).sum();
  }

  public long winNs() {
    return compared.stream().mapToLong(gap -> requireNonNull(gap.winNs())).sum();
  }

  /** What to read first: how much was compared, and the largest gap. */
  public List<String> summary() {
    if (pass == null) {
      return List.of();
    }
    String share =
        Text.percent((double) comparedNs() / Math.max(1, kernelNs()))
            + " of the pass's kernel time is compared";
    if (winNs() == 0) {
      return List.of(share + (compared.isEmpty() ? "." : ", and none of it is slower than alone."));
    }
    return List.of(
        share
            + ", and up to "
            + Text.duration(winNs())
            + " of its "
            + Text.duration(kernelNs())
            + " could be won.",
        compared.get(0).sentence());
  }

  public void writeFields(JsonOut json) {
    json.field("gpu", gpu)
        .field("rank", pass == null ? null : pass.rank())
        .field("step", pass == null ? null : pass.step())
        .field("kernel_ns", pass == null ? null : kernelNs())
        .field("compared_ns", pass == null ? null : comparedNs())
        .field("win_ns", compared.isEmpty() ? null : winNs())
        .field("summary", summary());
    json.name("compared").objects(compared, gap -> gap.fields().forEach(json::field));
    json.name("not_compared").objects(notCompared, gap -> gap.fields().forEach(json::field));
    json.field("notices", notices);
  }
}
