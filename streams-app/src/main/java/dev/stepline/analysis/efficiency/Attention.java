package dev.stepline.analysis.efficiency;

import java.util.Collections;
import java.util.List;
import java.util.Set;

/**
 * The attention of one layer.
 *
 * @param weights of its projections
 * @param cacheValues what one token adds to the KV cache; 0 where that is not understood
 * @param cacheHeads how many ways tensor parallelism can split the cache before it must copy it
 * @param prefillPairFlops for one query token against one key token
 * @param window how far back a sliding layer looks
 * @param slidingShare of the model's layers
 */
record Attention(
    double weights,
    double cacheValues,
    long cacheHeads,
    double prefillPairFlops,
    double decodePairFlops,
    double window,
    double slidingShare) {
  private static final Set<String> PLAIN_LAYERS = Set.of("full_attention", "sliding_attention");
  private static final int GEMMA_HEAD_SIZE = 256;

  static Attention of(ConfigFields config, String type, LayerPlan plan) {
    double hidden = config.size("hidden_size");
    long heads = config.size("num_attention_heads");
    if (type.equals("deepseek_v4")) {
      return compressed(config, hidden, heads);
    } else if (config.sizeOr(0, "kv_lora_rank") > 0) {
      return latent(config, hidden, heads);
    }
    double headSize =
        config.sizeOr(
            type.startsWith("gemma") ? GEMMA_HEAD_SIZE : (long) hidden / heads, "head_dim");
    long kvHeads = Math.max(1, config.sizeOr(heads, "num_key_value_heads"));
    double pairFlops = 4 * heads * headSize;
    long window = config.sizeOr(0, "sliding_window");
    double slidingShare = slidingShare(plan.attentionTypes());
    return new Attention(
        2 * hidden * headSize * (heads + kvHeads),
        2 * kvHeads * headSize,
        kvHeads,
        pairFlops,
        pairFlops,
        window,
        window == 0 ? 0 : slidingShare);
  }

  /** Decoding works on the latent vectors themselves, which costs more for each pair. */
  private static Attention latent(ConfigFields config, double hidden, long heads) {
    double latent = config.size("kv_lora_rank");
    double rope = config.size("qk_rope_head_dim");
    double key = config.size("qk_nope_head_dim");
    double value = config.size("v_head_dim");
    double queryRank = config.sizeOr(0, "q_lora_rank");
    double queries = heads * (key + rope);
    double weights =
        (queryRank > 0 ? queryRank * (hidden + queries) : hidden * queries)
            + hidden * (latent + rope)
            + latent * heads * (key + value)
            + heads * value * hidden;
    // A sparse index reads only part of the cache.
    return config.sizeOr(0, "index_topk") > 0
        ? new Attention(weights, 0, 1, 0, 0, 0, 0)
        : new Attention(
            weights,
            latent + rope,
            1,
            2 * heads * (key + rope + value),
            2 * heads * (2 * latent + rope),
            0,
            0);
  }

  /** The projections alone: the compressors, the index and their cache are left out. */
  private static Attention compressed(ConfigFields config, double hidden, long heads) {
    double headSize = config.size("head_dim");
    double outputRank = config.size("o_lora_rank");
    double weights =
        config.size("q_lora_rank") * (hidden + heads * headSize)
            + hidden * headSize
            + outputRank * (heads * headSize + config.size("o_groups") * hidden);
    return new Attention(weights, 0, 1, 0, 0, 0, 0);
  }

  private static double slidingShare(List<String> types) {
    if (!PLAIN_LAYERS.containsAll(types)) {
      throw new NotUnderstoodException("it has layers that are neither full nor sliding attention");
    }
    return (double) Collections.frequency(types, "sliding_attention") / types.size();
  }
}
