package dev.stepline.analysis.yardstick;

import dev.stepline.analysis.efficiency.Batch;
import dev.stepline.analysis.efficiency.LayerPlan;
import dev.stepline.analysis.efficiency.ModelShapes;
import dev.stepline.analysis.layers.KernelGroup;
import dev.stepline.analysis.sweep.Dim;
import dev.stepline.analysis.sweep.Operation;
import dev.stepline.analysis.sweep.Shape;
import dev.stepline.analysis.sweep.Template;
import dev.stepline.schemas.BadInputException;
import java.util.BitSet;
import java.util.Collections;
import java.util.Comparator;
import java.util.EnumMap;
import java.util.List;
import java.util.Map;
import java.util.function.Predicate;
import java.util.regex.Pattern;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * Gives calls their shapes by their place in a layer, since a CUDA graph's kernels have no
 * operator. A place counts only where the layer has exactly the products that the config gives it.
 */
final class PlacedShapes {
  private static final String UNEXPECTED =
      "its layer does not have the products that the config gives it";
  private static final Pattern GATED_SILU = Pattern.compile("(?i)silu|act_and_mul");

  private final ModelShapes model;
  private final List<String> attentionTypes;
  private final BitSet sparse;
  private final Batch batch;
  private final long paddedTokens;

  PlacedShapes(ModelShapes model, LayerPlan plan, Batch batch, long paddedTokens) {
    this.model = model;
    this.attentionTypes = plan.attentionTypes();
    this.sparse = plan.sparse();
    this.batch = batch;
    this.paddedTokens = paddedTokens;
  }

  /** It may join several of the calls into one. */
  void placeLayer(int layer, List<LiveCall> calls) {
    List<LiveCall> first = calls.stream().filter(call -> !call.secondHalf).toList();
    List<LiveCall> second = calls.stream().filter(call -> call.secondHalf).toList();
    norm(first, layer > 0);
    norm(second, true);
    attention(layer, first);
    if (sparse.get(layer)) {
      experts(second, calls);
    } else {
      mlp(second);
    }
  }

  void placeEnd(List<LiveCall> calls) {
    norm(calls, true);
    List<LiveCall> products = those(calls, LiveCall::isProduct);
    if (products.size() == 1) {
      LiveCall head = products.get(0);
      product(head, "lm_head", head.isInGraph() ? paddedTokens : Math.round(batch.sampledTokens()));
    } else {
      products.forEach(
          call ->
              call.whyNot = "several products follow the layers, so the LM head is not told apart");
    }
  }

  /** Only a half's first is over the hidden size. Later ones are over heads or latent vectors. */
  private void norm(List<LiveCall> half, boolean addsResidual) {
    half.stream()
        .takeWhile(call -> !call.isProduct())
        .filter(call -> call.is("rmsnorm"))
        .findFirst()
        .ifPresent(
            call ->
                byToken(
                    call,
                    "norm",
                    addsResidual ? Operation.FUSED_ADD_RMS_NORM : Operation.RMS_NORM));
  }

  private void attention(int layer, List<LiveCall> half) {
    List<LiveCall> cores = those(half, call -> call.is("attention") || call.is("mla"));
    List<LiveCall> products = those(half, LiveCall::isProduct);
    products.forEach(call -> call.whyNot = UNEXPECTED);
    if (cores.isEmpty() || products.isEmpty()) {
      return;
    }
    int before = those(half.subList(0, half.indexOf(cores.get(0))), LiveCall::isProduct).size();
    LiveCall last = products.get(products.size() - 1);
    if (gemm("qkv_proj") == null) {
      products.forEach(call -> call.whyNot = "latent attention's projections are not told apart");
      if (half.indexOf(last) > half.indexOf(cores.get(cores.size() - 1))) {
        product(last, "o_proj", paddedTokens);
      }
      return;
    } else if (products.size() == 2 && before == 1) {
      product(products.get(0), "qkv_proj", paddedTokens);
      product(last, "o_proj", paddedTokens);
    }
    List<LiveCall> rotations = those(half, call -> call.is("rope"));
    if (rotations.size() == 1
        && !rotations.get(0).main().op().name().matches("(?is).*(store|cache_|norm|quant).*")) {
      byToken(rotations.get(0), "rope", Operation.ROPE);
    }
    cores.forEach(call -> call.whyNot = "the step does not tell each request's context");
    if (cores.size() == 1) {
      core(cores.get(0), attentionTypes.get(layer).equals("sliding_attention"));
    }
  }

  /** Padding adds no keys, so attention has the step's own requests. */
  private void core(LiveCall call, boolean slides) {
    Long kvTokens = batch.kvTokens();
    boolean decode = batch.prefillTokens() == 0 && batch.decodeTokens() == batch.requests();
    boolean wholePrompt =
        batch.requests() == 1 && kvTokens != null && kvTokens == Math.round(batch.prefillTokens());
    if (kvTokens == null || !(decode || wholePrompt)) {
      return;
    }
    Operation operation = decode ? Operation.DECODE_ATTENTION : Operation.PREFILL_ATTENTION;
    templates(operation)
        .filter(template -> (template.sizes().getOrDefault(Dim.WINDOW, 0L) > 0) == slides)
        .findFirst()
        .ifPresent(
            template ->
                give(
                    call,
                    "attention",
                    template,
                    Map.of(
                        Dim.BATCH,
                        Math.round(batch.requests()),
                        Dim.LENGTH,
                        Math.round(kvTokens / batch.requests()))));
  }

  private void mlp(List<LiveCall> half) {
    List<LiveCall> products = those(half, LiveCall::isProduct);
    if (products.size() != 2 || half.stream().anyMatch(call -> call.group() == KernelGroup.MOE)) {
      products.forEach(call -> call.whyNot = UNEXPECTED);
      return;
    }
    product(products.get(0), gemm("up_proj") != null ? "up_proj" : "gate_up_proj", paddedTokens);
    product(products.get(1), "down_proj", paddedTokens);
    List<LiveCall> activations = those(half, call -> call.group() == KernelGroup.ACTIVATION);
    if (activations.size() == 1
        && GATED_SILU.matcher(activations.get(0).main().op().name()).find()) {
      byToken(activations.get(0), "activation", Operation.SILU_AND_MUL);
    }
  }

  /** A sweep's MoE starts once the experts are chosen, and ends with their weighted sum. */
  private void experts(List<LiveCall> half, List<LiveCall> calls) {
    List<LiveCall> products = those(half, LiveCall::isProduct);
    List<LiveCall> routed = those(half, call -> call.is("moe"));
    int start = routed.isEmpty() ? -1 : half.indexOf(routed.get(0));
    if (products.size() != 1
        || half.indexOf(products.get(0)) > start
        || gemm("shared_experts.down_proj") != null) {
      Stream.concat(products.stream(), routed.stream())
          .forEach(
              call ->
                  call.whyNot = "the router and the shared and routed experts are not told apart");
      return;
    }
    product(products.get(0), "router", paddedTokens);
    while (!half.get(start - 1).isProduct() && !half.get(start - 1).is("moe_gate")) {
      start--;
    }
    List<LiveCall> block =
        half.stream()
            .skip(start)
            .takeWhile(call -> call.group() != KernelGroup.COMMUNICATION)
            .toList();
    if (!block.containsAll(routed)
        || half.stream()
            .anyMatch(
                call ->
                    call.group() == KernelGroup.COMMUNICATION
                        && !call.main().category().key().startsWith("allreduce"))) {
      routed.forEach(
          call -> call.whyNot = "tokens travel between GPUs, so this one's share is not known");
      return;
    }
    List<LiveCall> rest = block.subList(1, block.size());
    rest.forEach(block.get(0)::absorb);
    calls.removeAll(rest);
    byToken(block.get(0), "experts", Operation.MOE);
  }

  private void product(LiveCall call, String role, long tokens) {
    ModelShapes.Gemm gemm = gemm(role);
    if (gemm != null) {
      give(call, role, Template.of(Operation.GEMM, gemm.n(), gemm.k()), Map.of(Dim.M, tokens));
    }
  }

  /** Of several, the widest: that of the hidden size, or of the dense MLP. */
  private void byToken(LiveCall call, String role, Operation operation) {
    templates(operation)
        .max(Comparator.comparingLong(template -> Collections.max(template.sizes().values())))
        .ifPresent(template -> give(call, role, template, Map.of(Dim.M, paddedTokens)));
  }

  private void give(LiveCall call, String role, Template template, Map<Dim, Long> load) {
    Map<Dim, Long> sizes = new EnumMap<>(load);
    sizes.putAll(template.sizes());
    call.role = role;
    try {
      call.shape = new Shape(template.operation(), sizes, false, "");
    } catch (BadInputException e) {
      call.whyNot = "no sweep can have its size";
    }
    boolean padded = paddedTokens > batch.tokens() && load.getOrDefault(Dim.M, 0L) == paddedTokens;
    call.source = padded ? ShapeSource.CONFIG_PADDED : ShapeSource.CONFIG;
  }

  private ModelShapes.@Nullable Gemm gemm(String name) {
    return model.gemms().stream().filter(gemm -> gemm.name().equals(name)).findFirst().orElse(null);
  }

  private Stream<Template> templates(Operation operation) {
    return model.others().stream().filter(template -> template.operation() == operation);
  }

  private static List<LiveCall> those(List<LiveCall> calls, Predicate<LiveCall> test) {
    return calls.stream().filter(test).toList();
  }
}
