package dev.stepline.connectors.report;

import static org.assertj.core.api.Assertions.assertThat;

import java.nio.ByteBuffer;
import java.util.Collections;
import org.junit.jupiter.api.Test;

class LayerRowsTest {
  /** Every third step, on two ranks, with ten layers. */
  private static LayerRows filled(long mostLayers, int steps) {
    LayerRows rows = new LayerRows(mostLayers);
    ByteBuffer zeros = ByteBuffer.allocate(0);
    for (int row = 0; row < 2 * steps; row++) {
      rows.add(
          new LayerRow(
              row / 2 * 3L, row % 2, 0, null, 1, Collections.nCopies(10, "MoE"), zeros, zeros));
    }
    return rows;
  }

  @Test
  void pastItsLimitItKeepsEvenlySpreadStepsWithAllTheirRanks() {
    assertThat(filled(100, 5).isWhole()).isTrue();
    LayerRows thin = filled(100, 100);
    assertThat(thin.isWhole()).isFalse();
    assertThat(thin.rows())
        .extracting(LayerRow::step)
        .containsExactly(0L, 0L, 96L, 96L, 192L, 192L, 288L, 288L);
  }

  @Test
  void itKeepsOneStepHoweverLarge() {
    assertThat(filled(5, 100).rows()).extracting(LayerRow::step).containsExactly(0L, 0L);
  }
}
