package dev.stepline.analysis.layers;

import static dev.stepline.analysis.layers.MadeUp.DENSE;
import static dev.stepline.analysis.layers.MadeUp.HEAD;
import static dev.stepline.analysis.layers.MadeUp.MOE;
import static dev.stepline.analysis.layers.MadeUp.counts;
import static dev.stepline.analysis.layers.MadeUp.find;
import static dev.stepline.analysis.layers.MadeUp.finder;
import static dev.stepline.analysis.layers.MadeUp.pass;
import static dev.stepline.analysis.layers.MadeUp.sequence;
import static dev.stepline.analysis.layers.MadeUp.starts;
import static dev.stepline.analysis.layers.MadeUp.words;
import static org.assertj.core.api.Assertions.assertThat;

import dev.stepline.analysis.layers.LayerFinder.Overrides;
import java.util.ArrayList;
import java.util.List;
import net.jqwik.api.Arbitraries;
import net.jqwik.api.Arbitrary;
import net.jqwik.api.ForAll;
import net.jqwik.api.Property;
import net.jqwik.api.Provide;
import net.jqwik.api.constraints.IntRange;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** Overrides, memory and robustness, on made-up sequences. */
class LayerFinderTest {
  @ParameterizedTest
  @ValueSource(strings = {"ROTARY", "novel", "silu", "rmsnorm"})
  void anAnchorAnywhereInALayerGivesTheSameCuts(String anchor) {
    String text = pass(12, DENSE.replace("attn", "novel"));
    List<Layout.Pass> found = find(text, new Overrides(anchor, null));

    assertThat(starts(found)).isEqualTo(starts(text));
    assertThat(found.get(0).doubt()).isNull();
  }

  @Test
  void anActivationInTheHeadAddsNoLayerToAnAnchorsCount() {
    String text = pass(12, DENSE).replace("head_gemm", "gemm silu head_gemm").repeat(2);

    assertThat(counts(find(text, new Overrides("rmsnorm", null)))).containsExactly(12, 12);
  }

  @Test
  void anAnchorThatDisagreesWithTheAttentionKernelsIsDoubted() {
    String text = pass(12, i -> i < 3 ? DENSE : MOE);

    assertThat(find(text, new Overrides("moe_router", null)).get(0).doubt())
        .isEqualTo("the anchor gives 9 layers in all, and the attention kernels 12");
    assertThat(find(text, new Overrides("absent", null))).isEmpty();
  }

  @Test
  void anOfferedAnchorSettlesACountThatRestedOnRepetition() {
    String text = pass(12, DENSE.replace("attn", "novel"));
    List<Layout.Anchor> offers = finder(Overrides.NONE).anchors(sequence(text));
    List<Layout.Pass> found = find(text, new Overrides("novel", null));

    assertThat(offers).contains(new Layout.Anchor("novel", 12));
    assertThat(counts(found)).containsExactly(12);
    assertThat(found.get(0).doubt()).isNull();
  }

  @Test
  void aGivenCountPartsOnlyThePassesThatItDivides() {
    String text = pass(12, DENSE);

    assertThat(counts(find(text, new Overrides(null, 4)))).containsExactly(4, 4, 4);
    assertThat(counts(find(text, new Overrides(null, 5)))).containsExactly(12);
  }

  @Test
  void aUsersRuleMakesAnUnknownAttentionKnown() {
    var categories =
        new KernelCategories(List.of(new CategoryRule("attention", "attention", "novel")));
    Layout layout =
        new LayerFinder(categories, Overrides.NONE)
            .find(sequence(pass(12, DENSE.replace("attn", "novel"))));

    assertThat(counts(layout.passes())).containsExactly(12);
    assertThat(layout.passes().get(0).doubt()).isNull();
  }

  @Test
  void aSequenceAlreadySeenIsNotSearchedAgainWhateverItsMemsets() {
    LayerFinder finder = finder(Overrides.NONE);
    Layout first = finder.find(sequence(pass(4, DENSE)));

    assertThat(finder.find(sequence("memset " + pass(4, DENSE)))).isSameAs(first);
    assertThat(finder.find(sequence(pass(4, DENSE.replace("attn", "attn2"))))).isNotSameAs(first);
  }

  @Test
  void sequencesNotSeenForLongAreForgotten() {
    LayerFinder finder = finder(Overrides.NONE);
    Layout first = finder.find(sequence(pass(4, DENSE)));
    for (int other = 0; other < 200; other++) {
      finder.find(sequence("kernel" + other));
    }

    assertThat(finder.find(sequence(pass(4, DENSE)))).isEqualTo(first).isNotSameAs(first);
  }

  /** Long runs of one kernel, which a search from each of them would take minutes over. */
  @Test
  void longDegenerateSequencesTakeNoQuadraticTime() {
    int run = 100_000;
    String farHead =
        "add ".repeat(run)
            + "gemm ".repeat(run)
            + "attn gemm silu gemm norm "
            + "gemm ".repeat(run)
            + "attn";
    String manyAnchors = "gemm ".repeat(run) + "rope add ".repeat(run);

    assertThat(counts(find(farHead))).containsExactly(2);
    assertThat(counts(find(manyAnchors, new Overrides("rotary", null)))).containsExactly(run);
  }

  @Provide
  Arbitrary<String> anySequence() {
    Arbitrary<String> word =
        Arbitraries.of(
            words(
                DENSE
                    + " attn2 scan softmax tanh gate experts topk argmax embed send red mean sum add mhc_pre conv2d flash_bwd novel"));
    Arbitrary<String> stretch =
        Arbitraries.oneOf(
            Arbitraries.of(DENSE, MOE, HEAD),
            word.list().ofMaxSize(12).map(list -> String.join(" ", list)));
    return stretch
        .flatMap(text -> Arbitraries.integers().between(1, 8).map((text + " ")::repeat))
        .list()
        .ofMaxSize(6)
        .map(list -> String.join("", list));
  }

  @Property(tries = 200, seed = "1")
  void anySequenceGivesOrderedLayersThatDoNotOverlap(
      @ForAll("anySequence") String text, @ForAll @IntRange(max = 4) int count) {
    KernelSequence sequence = sequence(text);
    for (Overrides overrides :
        List.of(
            Overrides.NONE,
            new Overrides(null, count),
            new Overrides("gemm", null),
            new Overrides("norm", count))) {
      List<Integer> bounds = new ArrayList<>(List.of(0));
      for (Layout.Pass pass : finder(overrides).find(sequence).passes()) {
        assertThat(pass.layers())
            .hasSizeGreaterThan(1)
            .allMatch(layer -> layer.from() < layer.to());
        assertThat(pass.ownUntil()).isBetween(pass.to(), sequence.size());
        pass.layers()
            .forEach(
                layer -> bounds.addAll(List.of(layer.from(), layer.feedForward(), layer.to())));
      }
      bounds.add(sequence.size());
      assertThat(bounds).isSorted();
    }
    assertThat(finder(Overrides.NONE).anchors(sequence)).allMatch(anchor -> anchor.count() > 2);
  }
}
