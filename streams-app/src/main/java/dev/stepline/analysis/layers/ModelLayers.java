package dev.stepline.analysis.layers;

import com.fasterxml.jackson.databind.JsonNode;
import dev.stepline.analysis.efficiency.ConfigFields;
import dev.stepline.analysis.efficiency.LayerPlan;
import dev.stepline.schemas.BadInputException;
import dev.stepline.schemas.Text;
import java.util.ArrayList;
import java.util.BitSet;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.stream.IntStream;

/**
 * A model's layers as its {@code config.json} names them.
 *
 * @param kinds one for each layer
 * @param compressRatios DeepSeek-V4's, one for each layer; empty for other models
 * @param summary the sizes that describe the model, by their names in the config
 */
public record ModelLayers(
    List<String> kinds, List<Long> compressRatios, Map<String, Long> summary) {
  private static final List<String> SIZES =
      List.of(
          "hidden_size",
          "num_attention_heads",
          "num_key_value_heads",
          "head_dim",
          "intermediate_size",
          "sliding_window",
          "q_lora_rank",
          "kv_lora_rank",
          "o_lora_rank",
          "n_routed_experts",
          "num_local_experts",
          "num_experts",
          "num_experts_per_tok",
          "n_shared_experts",
          "moe_intermediate_size",
          "hc_mult",
          "index_n_heads",
          "index_head_dim",
          "index_topk");

  /** Throws {@link BadInputException} when the config contradicts itself or gives no layers. */
  public static ModelLayers of(JsonNode json) {
    ConfigFields config = new ConfigFields(json);
    LayerPlan plan = new LayerPlan(config);
    Map<String, Long> summary = new LinkedHashMap<>();
    SIZES.stream()
        .filter(name -> config.find(name).isIntegralNumber())
        .forEach(name -> summary.put(name, config.find(name).asLong()));
    List<Long> ratios = config.find("compress_ratios").valueStream().map(JsonNode::asLong).toList();
    if (ratios.isEmpty()) {
      return new ModelLayers(plainKinds(config, plan), ratios, summary);
    }
    List<Long> own = forEachLayer("compress_ratios", ratios, config, plan);
    long hashed = config.sizeOr(0, "num_hash_layers", "n_hash_layers");
    // The layers that route by token id are the model's first.
    return new ModelLayers(
        IntStream.range(0, own.size())
            .mapToObj(layer -> layer < hashed ? "HASH" : kindOfRatio(own.get(layer)))
            .toList(),
        own,
        summary);
  }

  public int count() {
    return kinds.size();
  }

  /** A list may go on through the layers that predict further tokens, which a pass does not run. */
  private static <T> List<T> forEachLayer(
      String name, List<T> listed, ConfigFields config, LayerPlan plan) {
    if (listed.size() != plan.layers()
        && listed.size() != plan.layers() + config.sizeOr(0, "num_nextn_predict_layers")) {
      throw new BadInputException(
          name + " has " + listed.size() + " entries for " + Text.count(plan.layers(), "layer"));
    }
    return listed.subList(0, plan.layers());
  }

  private static String kindOfRatio(long ratio) {
    if (ratio == 0) {
      return "FULL_ATTN";
    }
    return ratio == 4 ? LayerKinds.C4 : ratio == 128 ? LayerKinds.C128 : "CR" + ratio;
  }

  private static List<String> plainKinds(ConfigFields config, LayerPlan plan) {
    List<String> types = forEachLayer("layer_types", plan.attentionTypes(), config, plan);
    String full =
        config.sizeOr(0, "kv_lora_rank") > 0
            ? LayerKinds.MLA
            : types.stream().distinct().count() > 1 ? LayerKinds.FULL : "";
    BitSet sparse = plan.sparse();
    List<String> kinds = new ArrayList<>();
    for (String type : types) {
      String attention =
          switch (type) {
            case "full_attention", "attention" -> full;
            case "sliding_attention" -> LayerKinds.SLIDING;
            case "linear_attention", "mamba" -> LayerKinds.LINEAR;
            default -> Text.shorten(type, 30).replace('_', '-') + " ";
          };
      kinds.add(attention + (sparse.get(kinds.size()) ? LayerKinds.MOE : LayerKinds.DENSE));
    }
    return kinds;
  }
}
