package dev.stepline.analysis.efficiency;

import com.fasterxml.jackson.databind.JsonNode;
import dev.stepline.schemas.BadInputException;
import dev.stepline.schemas.Text;
import java.util.BitSet;
import java.util.List;
import java.util.Locale;
import java.util.function.IntPredicate;
import java.util.stream.IntStream;

/** What a model's config says of each of its layers. */
public final class LayerPlan {
  private static final long MOST_LAYERS = 10_000;
  private static final int GEMMA3_PATTERN = 6;
  private static final int COHERE2_PATTERN = 4;

  private final ConfigFields config;
  private final int layers;

  public LayerPlan(ConfigFields config) {
    long count = config.size("num_hidden_layers", "num_layers", "n_layer", "n_layers");
    if (count > MOST_LAYERS) {
      throw new BadInputException("num_hidden_layers is over " + Text.number(MOST_LAYERS));
    }
    this.config = config;
    this.layers = (int) count;
  }

  public int layers() {
    return layers;
  }

  public long experts() {
    return config.sizeOr(0, "n_routed_experts", "num_local_experts", "num_experts");
  }

  /** The layers that have experts. */
  public BitSet sparse() {
    BitSet sparse = new BitSet();
    if (experts() == 0) {
      return sparse;
    }
    JsonNode listed = config.find("moe_layer_freq");
    long frequency = listed.isArray() ? 1 : Math.max(1, config.sizeOr(1, "moe_layer_freq"));
    long stride = Math.max(1, config.sizeOr(1, "decoder_sparse_step", "interleave_moe_layer_step"));
    for (int layer = (int) config.sizeOr(0, "first_k_dense_replace"); layer < layers; layer++) {
      sparse.set(
          layer,
          layer % frequency == 0 && (layer + 1) % stride == 0 && listed.path(layer).asInt(1) != 0);
    }
    config
        .find("mlp_only_layers")
        .valueStream()
        .map(JsonNode::asInt)
        .filter(layer -> layer >= 0)
        .forEach(sparse::clear);
    return sparse;
  }

  /**
   * Each layer's attention, as {@code layer_types} spells it, such as {@code sliding_attention}.
   */
  public List<String> attentionTypes() {
    List<String> listed = config.find("layer_types").valueStream().map(JsonNode::asText).toList();
    if (!listed.isEmpty()) {
      return listed;
    }
    long fullEvery = config.sizeOr(0, "full_attention_interval");
    IntPredicate slides = slides();
    return IntStream.range(0, layers)
        .mapToObj(
            layer ->
                fullEvery > 0 && (layer + 1) % fullEvery != 0
                    ? "linear_attention"
                    : slides.test(layer) ? "sliding_attention" : "full_attention")
        .toList();
  }

  private IntPredicate slides() {
    String type = config.find("model_type").asText().strip().toLowerCase(Locale.ROOT);
    if (config.sizeOr(0, "sliding_window") == 0
        || !config.find("use_sliding_window").asBoolean(true)) {
      return layer -> false;
    } else if (type.startsWith("qwen")) {
      long from =
          config.find("use_sliding_window").asBoolean()
              ? config.sizeOr(layers, "max_window_layers")
              : layers;
      return layer -> layer >= from;
    }
    long fullEvery =
        switch (type) {
          case "gemma2", "gpt_oss" -> 2;
          case "gemma3_text" -> config.sizeOr(GEMMA3_PATTERN, "sliding_window_pattern");
          case "cohere2" -> config.sizeOr(COHERE2_PATTERN, "sliding_window_pattern");
          default -> 0;
        };
    return layer -> fullEvery == 0 || (layer + 1) % fullEvery != 0;
  }
}
