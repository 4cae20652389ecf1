package dev.stepline.analysis.layers;

import static dev.stepline.analysis.layers.MadeUp.DENSE;
import static dev.stepline.analysis.layers.MadeUp.HEAD;
import static dev.stepline.analysis.layers.MadeUp.MOE;
import static dev.stepline.analysis.layers.MadeUp.counts;
import static dev.stepline.analysis.layers.MadeUp.find;
import static dev.stepline.analysis.layers.MadeUp.layers;
import static dev.stepline.analysis.layers.MadeUp.pass;
import static dev.stepline.analysis.layers.MadeUp.starts;
import static org.assertj.core.api.Assertions.assertThat;
import static org.junit.jupiter.params.provider.Arguments.arguments;

import java.util.List;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.Arguments;
import org.junit.jupiter.params.provider.MethodSource;

/** Counts, cuts and kinds on made-up sequences in the shapes of known model families. */
class ModelShapesTest {
  private static final String RMS = "copy mul mean add mul";
  private static final String MLP = "gemm silu gemm";
  private static final String ROUTED = "gemm gate experts silu experts";
  private static final String EAGER = RMS + " gemm gemm gemm mul ";
  private static final String EAGER_MLP = " gemm add " + RMS + " gemm silu gemm mul gemm add";

  private static String deepSeek(String attention, String block) {
    return pass(
        12,
        i ->
            "norm gemm norm norm gemm rope "
                + attention
                + " gemm allreduce norm "
                + (i < 3 ? MLP : block)
                + " allreduce");
  }

  private static String hyperConnected(int layer) {
    String compressor =
        layer < 2 ? "" : layer % 2 == 0 ? "gemm c4_decode gemm indexer" : "gemm c128_decode";
    return "mhc_project mhc_pre norm gemm norm gemm "
        + compressor
        + " mla gemm gemm mhc_post mhc_project mhc_pre norm "
        + ROUTED
        + " mhc_post";
  }

  private static String eager(String layer) {
    return "embed" + layers(12, layer) + RMS + " head_gemm argmax ";
  }

  static Stream<Arguments> engines() {
    String linear = "norm gemm gemm causal_conv1d scan norm gemm norm " + ROUTED;
    return Stream.of(
        arguments("dense", pass(12, DENSE)),
        arguments("MoE", pass(12, MOE)),
        arguments("dense and MoE in turn", pass(12, i -> i % 2 == 0 ? DENSE : MOE)),
        arguments(
            "prefill beside decode", pass(12, DENSE.replace("attn", "attn merge_state attn2"))),
        arguments("MLA decode", deepSeek("gemm mla mla_combine gemm", MLP + " " + ROUTED)),
        arguments(
            "MLA mixed, with context", deepSeek("gemm attn gemm attn2 gemm mla gemm", ROUTED)),
        arguments("MLA with an indexer", deepSeek("gemm norm gemm indexer gemm mla gemm", ROUTED)),
        arguments(
            "shared experts round a router's softmax",
            deepSeek("mla gemm", "gemm gemm softmax gemm topk silu experts experts")),
        arguments("hyper-connections", pass(12, ModelShapesTest::hyperConnected)),
        arguments("linear attention in three of four", pass(12, i -> i % 4 == 3 ? MOE : linear)),
        arguments("Mamba alone", pass(12, "norm gemm causal_conv1d scan norm gemm")),
        arguments(
            "Mamba beside attention",
            pass(12, "norm gemm attn gemm gemm scan norm gemm norm " + MLP)),
        arguments("sandwich norms", pass(12, "norm gemm attn gemm norm norm " + MLP + " norm")),
        arguments("parallel blocks", pass(12, "norm gemm attn gemm gemm gelu gemm add")),
        arguments(
            "all-reduce fused with norm", pass(12, DENSE.replace("norm", "allreduce_fusion"))),
        arguments("LoRA", pass(12, DENSE.replace("gemm", "marlin lora_shrink lora_expand"))),
        arguments("experts of unknown name", pass(12, "norm gemm attn gemm norm gemm novel")),
        arguments("unnamed Inductor kernels", pass(12, "red gemm poi attn gemm red gemm poi gemm")),
        arguments(
            "the same with MoE", pass(12, "red gemm attn gemm red " + ROUTED + " sum allreduce")));
  }

  static Stream<Arguments> transformers() {
    String expert = " sum gemm silu gemm mul gemm add";
    return Stream.of(
        arguments("fused attention", eager(EAGER + "attn" + EAGER_MLP)),
        arguments("unfused attention", eager(EAGER + "gemm mul softmax copy gemm" + EAGER_MLP)),
        arguments("capped scores", eager(EAGER + "gemm tanh mul softmax gemm" + EAGER_MLP)),
        arguments("gated output", eager(EAGER + "gemm softmax gemm silu mul" + EAGER_MLP)),
        arguments("a batch of one", eager(EAGER + "attn" + EAGER_MLP).replace("gemm", "gemv")),
        arguments(
            "sandwich norms",
            eager(EAGER + "attn gemm " + RMS + " add " + RMS + " " + MLP + " " + RMS + " add")),
        arguments(
            "an unnamed activation",
            pass(12, "norm gemm gemm softmax gemm gemm add norm gemm mul gemm add")),
        arguments(
            "cross-attention", pass(12, "norm gemm attn gemm norm gemm attn gemm norm " + MLP)),
        arguments(
            "a loop over experts",
            pass(
                12,
                i ->
                    EAGER
                        + "attn gemm add "
                        + RMS
                        + " gemm softmax topk"
                        + expert.repeat(i == 5 ? 8 : 7))));
  }

  @ParameterizedTest(name = "{0}")
  @MethodSource({"engines", "transformers"})
  void countsWithNoDoubtAndCutsAtTrueStarts(String shape, String pass) {
    for (int repeats : new int[] {1, 3}) {
      String text = pass.repeat(repeats);
      List<Layout.Pass> found = find(text);

      assertThat(counts(found)).as(shape).hasSize(repeats).containsOnly(12);
      assertThat(starts(found)).isEqualTo(starts(text));
      assertThat(found).extracting(Layout.Pass::doubt).containsOnlyNulls();
    }
  }

  static Stream<Arguments> passes() {
    String stack = layers(8, DENSE);
    String tower = layers(6, "layernorm big_gemm attn2 big_gemm layernorm big_gemm gelu big_gemm");
    return Stream.of(
        arguments("sampling alone", (stack + HEAD).repeat(3), List.of(8, 8, 8)),
        arguments("embeddings alone", (" embed" + stack + "norm").repeat(2), List.of(8, 8)),
        arguments("an LM head alone", (stack + "norm head_gemm").repeat(3), List.of(8, 8, 8)),
        arguments("a pipeline's middle", ("send" + stack + "send ").repeat(3), List.of(8, 8, 8)),
        arguments("the first kernel's return", ("copy" + stack).repeat(3), List.of(8, 8, 8)),
        arguments("two layers", pass(2, DENSE).repeat(4), List.of(2, 2, 2, 2)),
        arguments(
            "one-layer drafts",
            (pass(12, DENSE) + pass(1, DENSE).repeat(3)).repeat(2),
            List.of(12, 12)),
        arguments("a draft model", pass(12, DENSE) + pass(4, DENSE).repeat(2), List.of(12, 4, 4)),
        arguments("a vision tower", "conv2d" + tower + pass(8, DENSE), List.of(6, 8)),
        arguments(
            "a tower after the embedding",
            "embed conv2d" + tower + "layernorm gemm gelu gemm" + stack + HEAD,
            List.of(6, 8)),
        arguments(
            "routers that take an argmax",
            pass(8, i -> i % 2 == 0 ? DENSE : MOE.replace("gate", "argmax")),
            List.of(8)),
        arguments("a head like a block", "embed" + stack + "norm gemm silu norm gemm", List.of(8)),
        arguments(
            "convolutions",
            "conv2d batchnorm silu add conv2d batchnorm silu ".repeat(16),
            List.of()),
        arguments("a perceptron", "gemm add silu mul copy add ".repeat(16), List.of()),
        arguments("nothing", "", List.of()));
  }

  @ParameterizedTest(name = "{0}")
  @MethodSource("passes")
  void partsPassesWithNoAnnotations(String shape, String text, List<Integer> expected) {
    assertThat(counts(find(text))).as(shape).isEqualTo(expected);
  }

  @Test
  void aLayersSecondHalfBeginsAtItsNormAndTheLastEndsBeforeTheFinalNorm() {
    Layout.Pass pass = find(pass(2, DENSE)).get(0);

    assertThat(pass.layers())
        .containsExactly(
            new Layout.Layer(1, 6, 10, "dense"), new Layout.Layer(10, 15, 19, "dense"));
    assertThat(pass.ownUntil()).isEqualTo(22);
  }

  @Test
  void namesKindsByTheirKernels() {
    assertThat(kinds(deepSeek("mla", ROUTED)))
        .startsWith("MLA dense", "MLA dense", "MLA dense", "MLA MoE");
    assertThat(kinds(pass(4, ModelShapesTest::hyperConnected))).endsWith("C4_LIGHT", "C128_HEAVY");
    assertThat(kinds(inTurn("fmha_sliding")))
        .startsWith("full-attention dense", "sliding-window dense");
    assertThat(kinds(inTurn("scan"))).startsWith("full-attention dense", "linear-attention dense");
    assertThat(kinds(inTurn("attn2"))).startsWith("dense (attention A)", "dense (attention B)");
  }

  private static String inTurn(String attention) {
    return pass(4, i -> i % 2 == 0 ? DENSE : DENSE.replace("attn", attention));
  }

  private static List<String> kinds(String text) {
    return find(text).get(0).layers().stream().map(Layout.Layer::kind).toList();
  }
}
