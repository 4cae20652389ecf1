package dev.stepline.analysis.efficiency;

import com.fasterxml.jackson.databind.JsonNode;
import dev.stepline.analysis.sweep.Operation;
import dev.stepline.analysis.sweep.Template;
import dev.stepline.schemas.BadInputException;
import dev.stepline.schemas.Text;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** The operators that one GPU runs for a model, split and fused as vLLM does it. */
public final class ModelShapes {
  /** Those whose projections are known, beside the types whose whole work is. */
  private static final Set<String> MORE_TYPES =
      Set.of(
          "cohere",
          "cohere2",
          "ernie4_5",
          "exaone4",
          "glm4_moe_lite",
          "glm_moe_dsa",
          "gpt_neox",
          "granitemoe",
          "llama4_text",
          "minimax_m2",
          "ministral",
          "ministral3",
          "olmo3",
          "olmoe",
          "phi",
          "phimoe",
          "seed_oss",
          "smollm3",
          "stablelm",
          "starcoder2");

  private static final Set<String> UNGATED = Set.of("opt", "gpt_neox", "phi", "starcoder2");
  private static final Set<String> LAYER_NORM =
      Set.of("opt", "gpt_neox", "phi", "phimoe", "starcoder2", "stablelm", "cohere", "cohere2");
  private static final Map<String, Long> GEMMA3_SIZES =
      Map.of("vocab_size", 262_208L, "num_attention_heads", 8L, "num_key_value_heads", 4L);
  private static final int VOCAB_MULTIPLE = 64;
  private static final int MOST_TENSOR_PARALLEL = 1024;

  /** What a product's rows are, and so how it is timed. */
  public enum Kind {
    LINEAR,
    /** One product for each routed expert, over its own tokens. */
    EXPERTS,
    /** It has a row for each request, not for each token. */
    LM_HEAD
  }

  /**
   * A product of [tokens, k] and the transpose of [n, k].
   *
   * @param name vLLM's for the layer
   * @param layers how many of the model's have it
   * @param matrices of this size in one layer: the experts, or the groups of a batched product
   */
  public record Gemm(String name, Kind kind, long n, long k, long layers, long matrices) {}

  final ConfigFields config;
  final LayerPlan plan;
  final String type;
  final long hidden;
  private final int tensorParallel;
  private final List<Gemm> gemms = new ArrayList<>();
  private final Set<Template> others = new LinkedHashSet<>();
  private final List<String> notices = new ArrayList<>();

  /** Throws BadInputException for a model that is not known, or that vLLM cannot split so. */
  public ModelShapes(JsonNode json, int tensorParallel) {
    if (tensorParallel < 1 || tensorParallel > MOST_TENSOR_PARALLEL) {
      throw new BadInputException(
          "the tensor-parallel size is "
              + tensorParallel
              + ", not from 1 to "
              + Text.number(MOST_TENSOR_PARALLEL));
    }
    this.tensorParallel = tensorParallel;
    config = new ConfigFields(json);
    type = typeOf(config);
    plan = new LayerPlan(config);
    hidden = config.size("hidden_size");
    AttentionShapes.addTo(this);
    addFeedForward();
    addEnds();
    if (config.isNested()) {
      notices.add("Only the text model is listed, not its image or audio encoders.");
    }
    JsonNode method = config.find("quantization_config").path("quant_method");
    if (method.isTextual()) {
      notices.add(
          "The model is quantised ("
              + Text.shorten(method.asText(), 40)
              + "). A sweep uses --dtype, and its FP8 has one scale a tensor.");
    }
  }

  private String typeOf(ConfigFields config) {
    String unknown = "it gives no model_type";
    if (!config.find("model_type").asText().isBlank()
        || config.find("hidden_size").isMissingNode()) {
      try {
        return Model.typeOf(config, MORE_TYPES);
      } catch (NotUnderstoodException e) {
        unknown = e.getMessage();
      }
    }
    String doubt = LlamaLike.doubt(config);
    if (doubt != null) {
      throw new BadInputException(
          unknown + ", and " + doubt + "; give its sizes in dimension files");
    }
    notices.add(LlamaLike.NOTICE);
    return LlamaLike.TYPE;
  }

  private void addFeedForward() {
    boolean llama4 = type.equals("llama4_text");
    long sparse = sparseLayers();
    if (sparse < plan.layers()) {
      long width =
          llama4
              ? config.size("intermediate_size_mlp")
              : config.size("intermediate_size", "ffn_dim");
      addMlp("", split(width, "the intermediate size"), plan.layers() - sparse);
    }
    if (sparse == 0) {
      return;
    }
    long experts = plan.experts();
    long whole = config.size("moe_intermediate_size", "intermediate_size");
    long width = split(whole, "the experts' intermediate size");
    linear("router", experts, hidden, sparse);
    gemms.add(new Gemm("experts.w13", Kind.EXPERTS, 2 * width, hidden, sparse, experts));
    gemms.add(new Gemm("experts.w2", Kind.EXPERTS, hidden, width, sparse, experts));
    add(
        Operation.MOE,
        hidden,
        width,
        experts,
        config.size("num_experts_per_tok", "experts_per_token"));
    long shared =
        config.sizeOr(
            config.sizeOr(llama4 ? 1 : 0, "n_shared_experts") * whole,
            "shared_expert_intermediate_size");
    if (shared > 0) {
      addMlp("shared_experts.", split(shared, "the shared experts' intermediate size"), sparse);
    }
    if (config.sizeOr(0, "shared_expert_intermediate_size") > 0) {
      linear("shared_expert_gate", 1, hidden, sparse);
    }
    if (tensorParallel > 1) {
      notices.add("Each GPU has a slice of every expert, as without --enable-expert-parallel.");
    }
  }

  private long sparseLayers() {
    JsonNode kinds = config.find("mlp_layer_types");
    return kinds.isArray() && plan.experts() > 0
        ? kinds
            .valueStream()
            .limit(plan.layers())
            .filter(kind -> !kind.asText().equals("dense"))
            .count()
        : plan.sparse().cardinality();
  }

  private void addMlp(String prefix, long width, long layers) {
    boolean gated = !UNGATED.contains(type);
    linear(
        prefix + (gated ? "gate_up_proj" : "up_proj"), gated ? 2 * width : width, hidden, layers);
    linear(prefix + "down_proj", hidden, width, layers);
    if (gated && !type.startsWith("gemma")) {
      add(Operation.SILU_AND_MUL, width);
    }
  }

  private void addEnds() {
    long vocab = size("vocab_size");
    long padded = (vocab + VOCAB_MULTIPLE - 1) / VOCAB_MULTIPLE * VOCAB_MULTIPLE;
    long embedding = config.sizeOr(hidden, "word_embed_proj_dim");
    if (embedding != hidden) {
      linear("project_in", hidden, embedding, 1);
      linear("project_out", embedding, hidden, 1);
    }
    gemms.add(
        new Gemm("lm_head", Kind.LM_HEAD, split(padded, "the padded vocabulary"), embedding, 1, 1));
    if (!LAYER_NORM.contains(type)) {
      add(Operation.RMS_NORM, hidden);
      add(Operation.FUSED_ADD_RMS_NORM, hidden);
    }
    add(Operation.SAMPLING, vocab);
  }

  /** Multimodal Gemma 3 configs leave out the sizes that equal the defaults. */
  long size(String name) {
    Long usual = type.equals("gemma3_text") ? GEMMA3_SIZES.get(name) : null;
    return usual != null && config.find(name).isMissingNode() ? usual : config.size(name);
  }

  long split(long size, String what) {
    if (size % tensorParallel != 0) {
      throw new BadInputException(
          what + " (" + size + ") cannot be split over " + tensorParallel + " GPUs");
    }
    return size / tensorParallel;
  }

  void linear(String name, long n, long k, long layers) {
    batched(name, n, k, layers, 1);
  }

  void batched(String name, long n, long k, long layers, long matrices) {
    if (layers > 0) {
      gemms.add(new Gemm(name, Kind.LINEAR, n, k, layers, matrices));
    }
  }

  void add(Operation operation, long... sizes) {
    others.add(Template.of(operation, sizes));
  }

  void note(String notice) {
    notices.add(notice);
  }

  public String type() {
    return type;
  }

  /** Null for a known type; else what was assumed of it. */
  public @Nullable String assumption() {
    return type.equals(LlamaLike.TYPE) ? LlamaLike.NOTICE : null;
  }

  public int tensorParallel() {
    return tensorParallel;
  }

  /** In the order of a pass. */
  public List<Gemm> gemms() {
    return List.copyOf(gemms);
  }

  /** The operators that are not one product. */
  public List<Template> others() {
    return others.stream().sorted(Comparator.comparing(Template::operation)).toList();
  }

  /** All that a sweep times. The experts' products are part of the MoE operator. */
  public List<Template> templates() {
    Stream<Template> products =
        gemms.stream()
            .filter(gemm -> gemm.kind() != Kind.EXPERTS)
            .map(
                gemm ->
                    Template.of(
                        gemm.kind() == Kind.LM_HEAD ? Operation.LM_HEAD : Operation.GEMM,
                        gemm.n(),
                        gemm.k()));
    return Stream.concat(products, others().stream()).distinct().toList();
  }

  public List<String> notices() {
    return List.copyOf(notices);
  }
}
