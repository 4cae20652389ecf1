package dev.stepline.analysis.layers;

import static java.util.Map.entry;

import dev.stepline.schemas.GpuOp;
import dev.stepline.schemas.WorkColumnsCodec;
import dev.stepline.schemas.WorkRows;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.function.IntFunction;
import java.util.stream.Collectors;
import java.util.stream.IntStream;

/**
 * Made-up kernel sequences, written as words. No GPU ran them. A word is a kernel's name, or short
 * for a made-up one of the right category; a bar marks where a layer truly begins.
 */
final class MadeUp {
  static final String DENSE = "norm gemm rope attn gemm norm gemm silu gemm";
  static final String MOE = "norm gemm rope attn gemm norm gemm gate experts silu experts";
  static final String HEAD = "norm head_gemm argmax";

  private static final Map<String, String> NAMES =
      Map.ofEntries(
          entry("norm", "rmsnorm"),
          entry("rope", "rotary"),
          entry("attn", "fmha_a"),
          entry("attn2", "fmha_b"),
          entry("mla", "mla_decode"),
          entry("scan", "fused_recurrent_x"),
          entry("softmax", "softmax_warp_forward"),
          entry("gate", "moe_router"),
          entry("experts", "fused_moe"),
          entry("embed", "embedding"),
          entry("send", "ncclKernel_SendRecv"),
          entry("add", "elementwise_kernel_add"),
          entry("mul", "elementwise_kernel_mul"),
          entry("tanh", "elementwise_kernel_tanh_"),
          entry("copy", "copy_kernel"),
          entry("mean", "reduce_kernel_MeanOps"),
          entry("sum", "native_reduce_kernel_ReduceOp"),
          entry("red", "triton_red_fused_0"),
          entry("poi", "triton_poi_fused_1"));

  private MadeUp() {}

  static String layers(int count, IntFunction<String> layer) {
    return IntStream.range(0, count)
        .mapToObj(i -> "|" + layer.apply(i))
        .collect(Collectors.joining(" ", " ", " "));
  }

  static String layers(int count, String layer) {
    return layers(count, i -> layer);
  }

  static String pass(int count, IntFunction<String> layer) {
    return "embed" + layers(count, layer) + HEAD + " ";
  }

  static String pass(int count, String layer) {
    return pass(count, i -> layer);
  }

  static List<String> words(String text) {
    return Arrays.stream(text.split(" ", -1)).filter(word -> !word.isEmpty()).toList();
  }

  static List<Integer> starts(String text) {
    List<String> words = words(text);
    return IntStream.range(0, words.size())
        .filter(at -> words.get(at).startsWith("|"))
        .boxed()
        .toList();
  }

  static KernelSequence sequence(String text) {
    KernelSequence sequence = new KernelSequence();
    var chunker = new WorkColumnsCodec.Chunker(columns -> sequence.add(new WorkRows(columns)));
    for (String word : words(text.replace("|", ""))) {
      GpuOp.Kind kind = word.equals("memset") ? GpuOp.Kind.MEMSET : GpuOp.Kind.KERNEL;
      String name = NAMES.getOrDefault(word, word);
      chunker.accept(
          new GpuOp(kind, name, true, true, 0, 0, true, 0, 1, 0, 0, null, 0, null, null));
    }
    chunker.flush();
    return sequence;
  }

  static LayerFinder finder(LayerFinder.Overrides overrides) {
    return new LayerFinder(new KernelCategories(), overrides);
  }

  static List<Layout.Pass> find(String text, LayerFinder.Overrides overrides) {
    return finder(overrides).find(sequence(text)).passes();
  }

  static List<Layout.Pass> find(String text) {
    return find(text, LayerFinder.Overrides.NONE);
  }

  static List<Integer> counts(List<Layout.Pass> passes) {
    return passes.stream().map(pass -> pass.layers().size()).toList();
  }

  static List<Integer> starts(List<Layout.Pass> passes) {
    return passes.stream().flatMap(pass -> pass.layers().stream()).map(Layout.Layer::from).toList();
  }
}
