package dev.stepline.analysis.places;

import static org.assertj.core.api.Assertions.assertThat;

import dev.stepline.analysis.layers.KernelGroup;
import dev.stepline.schemas.LongColumn;
import java.nio.ByteBuffer;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.function.IntPredicate;
import java.util.function.ToDoubleBiFunction;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;

class PlaceFinderTest {
  private static final int LAYERS = 12;
  private static final int BEFORE = LAYERS;
  private static final int AFTER = LAYERS + 1;

  /** The first two have no experts, and every other one slides. */
  private static final List<String> KINDS =
      IntStream.range(0, LAYERS)
          .mapToObj(
              layer ->
                  (layer % 2 == 0 ? "sliding-window " : "full-attention ")
                      + (layer < 2 ? "dense" : "MoE"))
          .toList();

  private static double usualUs(int row, KernelGroup group) {
    if (row >= LAYERS) {
      return group == (row == BEFORE ? KernelGroup.EMBEDDING : KernelGroup.GEMM) ? 200 : 0;
    }
    return switch (group) {
      case ATTENTION -> row % 2 == 0 ? 20 : 200;
      case GEMM -> 300;
      case MOE -> row < 2 ? 0 : 250;
      default -> 0;
    };
  }

  /** Each cell has 2% of noise. */
  private static LayerGrid grid(long seed, ToDoubleBiFunction<Integer, KernelGroup> factor) {
    Random random = new Random(seed);
    Map<String, ByteBuffer> columns = new HashMap<>();
    for (KernelGroup group : KernelGroup.values()) {
      LongColumn.Writer column = new LongColumn.Writer();
      for (int row = 0; row <= AFTER; row++) {
        double noise = 0.98 + 0.04 * random.nextDouble();
        column.add(
            Math.round(1000 * usualUs(row, group) * factor.applyAsDouble(row, group) * noise));
      }
      columns.put(group.key(), column.toBytes());
    }
    return LayerGrid.ofColumns(LAYERS, columns);
  }

  private static Place find(boolean partial, ToDoubleBiFunction<Integer, KernelGroup> factor) {
    return PlaceFinder.find(
        grid(1, (row, group) -> 1), grid(2, factor), new LayerNames(KINDS, partial));
  }

  private static Place slowed(KernelGroup only, IntPredicate rows, double by) {
    return find(false, (row, group) -> (only == null || group == only) && rows.test(row) ? by : 1);
  }

  @Test
  void aKindIsNamedByWhatItsLayersShare() {
    assertThat(slowed(KernelGroup.ATTENTION, row -> row % 2 == 0, 5).describe())
        .isEqualTo("attention in the sliding-window layers");
    assertThat(slowed(KernelGroup.GEMM, row -> row < 2, 2).describe())
        .isEqualTo("GEMM in the dense layers");
    assertThat(slowed(KernelGroup.MOE, row -> row % 2 == 1, 2).describe())
        .isEqualTo("MoE in the full-attention MoE layers");
  }

  @Test
  void oneLayerIsNamedWithOrWithoutAGroup() {
    assertThat(slowed(KernelGroup.MOE, row -> row == 7, 3))
        .extracting(Place::describe, Place::layer)
        .containsExactly("MoE in layer 7", 7);
    assertThat(slowed(null, row -> row == 7, 2).describe()).isEqualTo("the work in layer 7");
  }

  @Test
  void aRankWithPartOfTheModelGivesNoLayerNumberAsTheModels() {
    Place place = find(true, (row, group) -> row == 7 ? 2 : 1);
    assertThat(place.layer()).isNull();
    assertThat(place.where()).contains("its own 7");
  }

  @Test
  void layersOfNoOneKindAreListed() {
    assertThat(slowed(KernelGroup.GEMM, row -> row == 3 || row == 4, 2))
        .extracting(Place::describe, Place::layer)
        .containsExactly("GEMM in 2 of the 12 layers (3, 4)", null);
  }

  @Test
  void longLayersAreNotBlamedForASlowdownThatAllShare() {
    assertThat(slowed(KernelGroup.ATTENTION, row -> true, 2).describe())
        .isEqualTo("attention in all layers");
  }

  @Test
  void workOutsideTheLayersIsNamed() {
    assertThat(slowed(null, row -> row == BEFORE, 4).describe())
        .isEqualTo("embedding before the first layer");
    assertThat(slowed(null, row -> row == AFTER, 4).describe())
        .isEqualTo("GEMM after the last layer");
  }

  @Test
  void itStaysQuietWhenNothingStandsOut() {
    assertThat(slowed(null, row -> true, 1.3)).isNull();
    assertThat(slowed(null, row -> true, 0.8)).isNull();
    assertThat(slowed(KernelGroup.GEMM, row -> row == 3 || row == AFTER, 3)).isNull();
  }
}
