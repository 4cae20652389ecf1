package dev.stepline.analysis.efficiency;

import dev.stepline.schemas.Text;
import java.util.Set;
import java.util.regex.Pattern;
import org.jspecify.annotations.Nullable;

/** Tells whether a config of no known type can be read by its keys alone. */
final class LlamaLike {
  static final String TYPE = "llama-like";
  static final String NOTICE =
      "The config's model_type is not known, so its layers are taken to be built like Llama's: RMSNorm, RoPE and gated SiLU. Check that against the model's code.";

  /** Those that the shapes are made from. */
  private static final Pattern READ =
      Pattern.compile(
          "(hidden|intermediate|vocab|moe_intermediate|shared_expert_intermediate)_size|head_dim|hidden_act"
              + "|num_(hidden_layers|attention_heads|key_value_heads|experts|local_experts|experts_per_tok)"
              + "|n_(routed|shared)_experts|first_k_dense_replace|moe_layer_freq|decoder_sparse_step|mlp_only_layers"
              + "|(q|kv)_lora_rank|(qk_rope|qk_nope|v)_head_dim|partial_rotary_factor|layer_types|(use_)?sliding_window");

  /** Those that change no operator's size. */
  private static final Pattern HARMLESS =
      Pattern.compile(
          "_.*|.*_(token_id|dropout|pdrop|bias|version|multiplier|loss_coef)|(torch_)?dtype|rope_.*|model_type|architectures"
              + "|auto_map|use_cache|initializer_range|rms_norm_eps|tie_word_embeddings|pretraining_tp|quantization_config"
              + "|(original_)?max_position_embeddings|max_window_layers|use_qk_norm|output_router_logits|router_jitter_noise"
              + "|norm_topk_prob|n_group|topk_(group|method)|scoring_func|routed_scaling_factor|aux_loss_alpha|seq_aux"
              + "|ep_size|num_nextn_predict_layers");

  private static final Set<String> ACTIVATIONS = Set.of("silu", "swish");
  private static final Set<String> ATTENTIONS = Set.of("full_attention", "sliding_attention");

  private LlamaLike() {}

  /** Why it may be built otherwise; null when nothing in it says so. */
  static @Nullable String doubt(ConfigFields config) {
    String strange =
        config
            .names()
            .filter(name -> !READ.matcher(name).matches() && !HARMLESS.matcher(name).matches())
            .findFirst()
            .orElse(null);
    if (strange != null) {
      return "its key '" + Text.shorten(strange, 40) + "' may change its layers";
    } else if (!ACTIVATIONS.contains(config.find("hidden_act").asText("silu"))) {
      return "its hidden_act is not SiLU";
    }
    boolean listed = !config.find("layer_types").isEmpty();
    for (String kind : new LayerPlan(config).attentionTypes()) {
      if (!ATTENTIONS.contains(kind)) {
        return "it has layers of the type '" + Text.shorten(kind, 40) + "'";
      } else if (!listed && kind.equals("sliding_attention")) {
        return "it does not say which layers have its sliding_window";
      }
    }
    return null;
  }
}
