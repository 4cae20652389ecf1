package dev.stepline.analysis.causes;

import static java.util.Objects.requireNonNull;

import dev.stepline.analysis.avro.LayerProfile;
import dev.stepline.analysis.avro.Verdict;
import dev.stepline.analysis.avro.WorkProfile;
import dev.stepline.analysis.layers.KernelGroup;
import dev.stepline.analysis.places.LayerGrid;
import dev.stepline.analysis.places.LayerNames;
import dev.stepline.analysis.places.Place;
import dev.stepline.analysis.places.PlaceFinder;
import dev.stepline.schemas.WorkRows;
import dev.stepline.schemas.avro.Evidence;
import dev.stepline.schemas.avro.StepLayers;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/**
 * Says where in the model a regression's GPU work has grown. It stays silent unless the place holds
 * half of that growth, and uses only steps whose healthy twin has the same layers and nearly the
 * same shape: a longer context, say, slows full attention and leaves sliding windows alone.
 *
 * @param nowNs the place's kernel time in a typical slow step
 * @param isConfined it is some of the layers, and others that run such kernels are spared
 */
record LayerDiagnosis(Place place, double nowNs, double healthyNs, int layers, boolean isConfined) {
  /** What the shapes differ by may be this share of the growth. */
  private static final double MOST_SHAPE_SHARE = 0.5;

  static @Nullable LayerDiagnosis of(List<SlowStep> all, double growthNs) {
    List<SlowStep> usable =
        all.stream()
            .filter(LayerDiagnosis::hasLikeLayers)
            .filter(step -> Math.abs(step.shapeGrowthNs()) <= MOST_SHAPE_SHARE * growthNs)
            .toList();
    if (usable.isEmpty()) {
      return null;
    }
    WorkProfile latest = usable.get(usable.size() - 1).profile();
    LayerProfile model = requireNonNull(latest.getLayers());
    List<LayerGrid> healthy = new ArrayList<>();
    List<LayerGrid> growths = new ArrayList<>();
    for (SlowStep step : usable) {
      if (holdSameLayers(step.profile(), latest)) {
        LayerGrid twin = step.atThisShape(gridOf(step.like()));
        healthy.add(twin);
        growths.add(gridOf(step.profile()).plus(-1, twin));
      }
    }
    // Medians, so that one interrupted kernel does not put the blame on its layer.
    LayerGrid before = LayerGrid.median(healthy);
    LayerGrid after = before.plus(1, LayerGrid.median(growths));
    Place place =
        PlaceFinder.find(before, after, new LayerNames(kindsOf(model), model.getPartial()));
    return place == null
            || place.nsIn(after) - place.nsIn(before) < CaptureDiagnosis.BLAME_SHARE * growthNs
        ? null
        : new LayerDiagnosis(
            place,
            place.nsIn(after),
            place.nsIn(before),
            before.layers(),
            isConfined(place, before));
  }

  private static boolean isConfined(Place place, LayerGrid healthy) {
    return !place.layers().isEmpty()
        && IntStream.range(0, healthy.layers())
            .anyMatch(
                layer -> !place.layers().contains(layer) && healthy.ns(layer, place.group()) > 0);
  }

  /** Null where the step's layers are not known. The wait is taken off its communication. */
  static @Nullable LayerProfile profile(
      @Nullable StepLayers layers, List<WorkRows> chunks, long waitNs) {
    LayerGrid grid = layers == null ? null : LayerGrid.of(layers, chunks, Map.of());
    LayerNames names = layers == null ? null : LayerNames.of(layers);
    if (grid == null || names == null) {
      return null;
    }
    double transferShare =
        Math.max(0, 1 - (double) waitNs / Math.max(1, grid.totalNs(KernelGroup.COMMUNICATION)));
    List<String> kinds = names.kinds().stream().distinct().toList();
    return new LayerProfile(
        kinds,
        names.kinds().stream().map(kinds::indexOf).toList(),
        names.partial(),
        grid.scaled(group -> group == KernelGroup.COMMUNICATION ? transferShare : 1).toColumns());
  }

  private static boolean hasLikeLayers(SlowStep step) {
    return step.healthy() != null && holdSameLayers(step.profile(), step.like());
  }

  /** Ranks that hold part of a model may each hold another. */
  private static boolean holdSameLayers(WorkProfile one, WorkProfile other) {
    LayerProfile first = one.getLayers();
    LayerProfile second = other.getLayers();
    return first != null
        && second != null
        && first.getKindByLayer().size() == second.getKindByLayer().size()
        && (one.getRank() == other.getRank() || !(first.getPartial() || second.getPartial()));
  }

  private static LayerGrid gridOf(WorkProfile profile) {
    LayerProfile layers = requireNonNull(profile.getLayers());
    return LayerGrid.ofColumns(layers.getKindByLayer().size(), layers.getKernelNs());
  }

  private static List<String> kindsOf(LayerProfile layers) {
    return layers.getKindByLayer().stream().map(layers.getKinds()::get).toList();
  }

  /** Such as "attention in layer 5 takes 2.00 ms a step, where it took 1.00 ms". */
  String figures() {
    return place.describe()
        + " takes "
        + CaptureDiagnosis.duration(nowNs)
        + " a step, where it took "
        + CaptureDiagnosis.duration(healthyNs);
  }

  /** Adds the place to a verdict that does not speak of it yet. */
  Verdict extend(Verdict verdict) {
    verdict.setExplanation(verdict.getExplanation() + "; the growth is " + place.describe());
    return support(verdict);
  }

  /** Adds the layer and the evidence. */
  Verdict support(Verdict verdict) {
    List<Evidence> evidence = new ArrayList<>(verdict.getEvidence());
    evidence.add(Verdicts.whole("place_ns", nowNs));
    evidence.add(Verdicts.whole("healthy_place_ns", healthyNs));
    evidence.add(Verdicts.whole("place_layers", place.layers().size()));
    evidence.add(Verdicts.whole("layers", layers));
    verdict.setEvidence(evidence);
    verdict.setLayer(place.layer());
    return verdict;
  }
}
