package dev.stepline.analysis.layers;

import static dev.stepline.analysis.layers.MadeUp.DENSE;
import static dev.stepline.analysis.layers.MadeUp.HEAD;
import static dev.stepline.analysis.layers.MadeUp.MOE;
import static dev.stepline.analysis.layers.MadeUp.counts;
import static dev.stepline.analysis.layers.MadeUp.find;
import static dev.stepline.analysis.layers.MadeUp.layers;
import static dev.stepline.analysis.layers.MadeUp.pass;
import static dev.stepline.analysis.layers.MadeUp.starts;
import static dev.stepline.analysis.layers.MadeUp.words;
import static org.assertj.core.api.Assertions.assertThat;

import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

/** What speaks against a count, on made-up sequences. */
class LayerDoubtsTest {
  private static Layout.Pass only(String text) {
    List<Layout.Pass> found = find(text);
    assertThat(found).hasSize(1);
    return found.get(0);
  }

  private static String withFifth(String layer) {
    return pass(12, i -> i == 4 ? layer : DENSE);
  }

  @ParameterizedTest
  @ValueSource(strings = {"novel", "conv_depthwise silu mul sum", ""})
  void layersOfUnknownAttentionAreCountedAndDoubtedAtBothEndsToo(String attention) {
    String text = pass(13, i -> i % 4 == 2 ? DENSE : DENSE.replace("rope attn", attention));
    List<Layout.Pass> found = find(text.repeat(2));

    assertThat(counts(found)).containsExactly(13, 13);
    assertThat(starts(found)).isEqualTo(starts(text.repeat(2)));
    assertThat(found.get(0).doubt()).startsWith("10 of its layers have no attention kernel");
  }

  @ParameterizedTest
  @ValueSource(
      strings = {
        "norm gemm novel gemm norm gemm silu gemm",
        "red gemm novel gemm red gemm poi gemm",
        "k1 k2 k3 k4 k5 k6 k7"
      })
  void withNoKnownAttentionTheCountRestsOnRepetition(String layer) {
    Layout.Pass pass = only(pass(12, layer));

    assertThat(pass.layers()).hasSize(12);
    assertThat(pass.doubt()).contains("repetition alone");
  }

  @Test
  void workThatBeginsAnywhereInALayerIsDoubted() {
    List<String> layer = words(DENSE);
    for (int cut = 0; cut < layer.size(); cut++) {
      String rest = String.join(" ", layer.subList(cut, layer.size()));

      assertThat(only(rest + layers(8, DENSE) + HEAD).doubt())
          .as(rest)
          .contains("begins in the middle");
    }
  }

  /** After the first kernel, a cut cannot be told from a model that ends with its final norm. */
  @Test
  void workThatEndsInALayerIsDoubted() {
    List<String> layer = words(DENSE);
    for (int cut = 2; cut <= layer.size(); cut++) {
      String part = String.join(" ", layer.subList(0, cut));

      assertThat(only("embed" + layers(8, DENSE) + part).doubt())
          .as(part)
          .contains("ends in the middle");
    }
  }

  @ParameterizedTest
  @CsvSource({"embed,norm", "copy,norm head_gemm", "send,send", "embed,norm sum"})
  void anyPrologueAndEpilogueShowAPassWhole(String before, String after) {
    assertThat(only(before + layers(8, DENSE) + after).doubt()).isNull();
  }

  @Test
  void cutPassesLeaveTheWholeOneBetweenThemUndoubted() {
    List<Layout.Pass> found =
        find(layers(3, DENSE) + HEAD + " " + pass(8, DENSE) + "embed" + layers(5, DENSE));

    assertThat(counts(found)).containsExactly(3, 8, 5);
    assertThat(found).extracting(pass -> pass.doubt() != null).containsExactly(true, false, true);
  }

  @ParameterizedTest
  @ValueSource(
      strings = {
        "norm gemm rope attn gemm norm gemm gemm rope attn gemm norm gemm silu gemm",
        "norm gemm rope attn gemm norm gemm silu gemm gemm gemm silu gemm"
      })
  void whatRemainsOfTwoLayersIsDoubted(String damaged) {
    assertThat(only(withFifth(damaged)).doubt()).startsWith("layer 4 has");
  }

  @Test
  void aLastLayerThatALostActivationHidesIsDoubted() {
    String text = pass(12, i -> i == 10 ? DENSE.replace("silu ", "") : DENSE);

    assertThat(only(text).doubt()).isEqualTo("attention runs after its last layer");
  }

  @Test
  void aLostSmallKernelOrALoneDenseLayerRaisesNoDoubt() {
    String shared = MOE + " gemm silu gemm";

    assertThat(only(withFifth(DENSE.replace("rope ", ""))).doubt()).isNull();
    assertThat(only(pass(12, i -> i == 0 ? DENSE : shared)).doubt()).isNull();
  }

  @Test
  void mambaLayersOfWhichOnlySomeHaveABlockAreDoubted() {
    String mamba = "norm gemm scan norm gemm";

    assertThat(only(pass(12, i -> i % 3 == 1 ? mamba : mamba + " norm gemm silu gemm")).doubt())
        .startsWith("layer 1 has 2 GEMMs");
  }

  @Test
  void layersUnlikeEachOtherAreDoubted() {
    String text = pass(8, i -> DENSE.replace("gemm", "gemm" + i));

    assertThat(only(text).doubt()).isEqualTo("only 0 of its 8 layers are like another");
  }
}
