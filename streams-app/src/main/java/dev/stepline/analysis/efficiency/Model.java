package dev.stepline.analysis.efficiency;

import com.fasterxml.jackson.databind.JsonNode;
import dev.stepline.schemas.BadInputException;
import dev.stepline.schemas.Text;
import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/**
 * The sizes of a decoder, from its Hugging Face {@code config.json}. Norms and biases are left out.
 */
public final class Model {
  /** Other types may name their sizes alike and mean something else, so they are not guessed at. */
  private static final Set<String> TYPES =
      Set.of(
          "llama",
          "mistral",
          "mixtral",
          "qwen2",
          "qwen2_moe",
          "qwen2_vl",
          "qwen2_vl_text",
          "qwen2_5_vl",
          "qwen2_5_vl_text",
          "qwen3",
          "qwen3_moe",
          "qwen3_vl_text",
          "qwen3_vl_moe_text",
          "gemma",
          "gemma2",
          "gemma3_text",
          "phi3",
          "granite",
          "olmo2",
          "glm4",
          "glm4_moe",
          "gpt_oss",
          "deepseek_v2",
          "deepseek_v3",
          "deepseek_v32",
          "deepseek_v4",
          "kimi_k2",
          "opt");

  final long layers;
  final Attention attention;

  /** Over all layers: the dense MLPs and the shared experts. */
  final double mlpWeights;

  final double routerWeights;

  /** Over all layers: one routed expert of each. */
  final double expertWeights;

  final long experts;
  final long expertsPerToken;
  final double outputWeights;

  private final String type;
  private final boolean tied;
  private final boolean nested;
  private final Precision precision;

  /**
   * @param weightBits in place of what the config says, as for quantising at load time
   * @throws BadInputException for a size that is missing or no size
   * @throws NotUnderstoodException for a kind of model that is not known
   */
  public Model(JsonNode json, @Nullable Double weightBits) {
    ConfigFields config = new ConfigFields(json);
    type = typeOf(config, Set.of());
    nested = config.isNested();
    LayerPlan plan = new LayerPlan(config);
    layers = plan.layers();
    attention = Attention.of(config, type, plan);
    double hidden = config.size("hidden_size");
    double perWidth = (type.equals("opt") ? 2 : 3) * hidden;
    experts = plan.experts();
    expertsPerToken = experts == 0 ? 0 : config.size("num_experts_per_tok", "experts_per_token");
    if (expertsPerToken > experts) {
      throw new BadInputException("num_experts_per_tok is more than the experts there are");
    }
    long sparseLayers = plan.sparse().cardinality();
    long expertWidth = experts == 0 ? 0 : config.size("moe_intermediate_size", "intermediate_size");
    long denseWidth = sparseLayers == layers ? 0 : config.size("intermediate_size", "ffn_dim");
    long sharedWidth =
        config.sizeOr(
            config.sizeOr(0, "n_shared_experts") * expertWidth, "shared_expert_intermediate_size");
    mlpWeights =
        perWidth
            * ((double) (layers - sparseLayers) * denseWidth + (double) sparseLayers * sharedWidth);
    routerWeights = hidden * experts * sparseLayers;
    expertWeights = perWidth * expertWidth * sparseLayers;
    outputWeights = hidden * config.size("vocab_size");
    tied =
        config
            .find("tie_word_embeddings")
            .asBoolean(type.startsWith("gemma") || type.equals("opt"));
    precision = weightBits == null ? Precision.of(config) : Precision.uniform(weightBits);
  }

  /** A known type, or one of these others. */
  static String typeOf(ConfigFields config, Set<String> others) {
    String type = config.find("model_type").asText().strip().toLowerCase(Locale.ROOT);
    if (type.isEmpty()) {
      throw new BadInputException("it gives no model_type, so it is not a model's config.json");
    } else if (!TYPES.contains(type) && !others.contains(type)) {
      throw new NotUnderstoodException(
          "the architecture '" + Text.shorten(type, 40) + "' is not known");
    }
    return type;
  }

  public String type() {
    return type;
  }

  public Precision precision() {
    return precision;
  }

  public long parameters() {
    return Math.round(withExperts(experts) + (tied ? 0 : outputWeights));
  }

  /** Those that a token is multiplied by, so not the input embedding. */
  public long activeParameters() {
    return Math.round(withExperts(expertsPerToken));
  }

  private double withExperts(long count) {
    return layers * attention.weights()
        + mlpWeights
        + routerWeights
        + count * expertWeights
        + outputWeights;
  }

  /** What the counts assume or leave out. */
  List<String> caveats() {
    List<String> caveats = new ArrayList<>();
    if (experts > 0) {
      caveats.add(
          "Tokens are taken to spread evenly over the experts. Uneven routing reads fewer of them, and so fewer bytes.");
    }
    if (attention.cacheValues() == 0) {
      caveats.add(
          "The sparse attention of " + type + " and its KV cache are left out of FLOPs and bytes.");
    }
    if (nested) {
      caveats.add("Only the text model is counted, not its image or audio encoders.");
    }
    return caveats;
  }
}
