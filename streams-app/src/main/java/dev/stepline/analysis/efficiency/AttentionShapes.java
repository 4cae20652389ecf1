package dev.stepline.analysis.efficiency;

import com.fasterxml.jackson.databind.JsonNode;
import dev.stepline.analysis.sweep.Operation;
import java.util.Arrays;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.TreeSet;
import java.util.stream.LongStream;

/** The attention block's part of {@link ModelShapes}. */
final class AttentionShapes {
  /** What transformers takes where a config of this type gives no head_dim. */
  private static final Map<String, Long> HEAD_SIZES =
      Map.of("gemma", 256L, "gemma2", 256L, "gemma3_text", 256L, "qwen3", 128L, "gpt_oss", 64L);

  /** The layers that compress by this ratio have an index, and windows that overlap. */
  private static final long INDEXED_RATIO = 4;

  private final ModelShapes shapes;
  private final ConfigFields config;
  private final long hidden;
  private final long layers;
  private final long allHeads;
  private final long heads;

  private AttentionShapes(ModelShapes shapes) {
    this.shapes = shapes;
    config = shapes.config;
    hidden = shapes.hidden;
    layers = shapes.plan.layers();
    allHeads = shapes.size("num_attention_heads");
    heads = shapes.split(allHeads, "the attention heads");
  }

  static void addTo(ModelShapes shapes) {
    AttentionShapes block = new AttentionShapes(shapes);
    if (shapes.type.equals("deepseek_v4")) {
      block.compressed();
    } else if (shapes.config.sizeOr(0, "kv_lora_rank") > 0) {
      block.latent();
    } else {
      block.grouped();
    }
  }

  private void grouped() {
    long size = config.sizeOr(HEAD_SIZES.getOrDefault(shapes.type, hidden / allHeads), "head_dim");
    long allKv =
        shapes.type.equals("gemma3_text")
            ? shapes.size("num_key_value_heads")
            : Math.max(1, config.sizeOr(allHeads, "num_key_value_heads"));
    // With more GPUs than KV heads, each head is copied to as many GPUs as the next.
    long kv = shapes.tensorParallel() % allKv == 0 ? 1 : shapes.split(allKv, "the KV heads");
    shapes.linear("qkv_proj", (heads + 2 * kv) * size, hidden, layers);
    shapes.linear("o_proj", hidden, heads * size, layers);
    if (!shapes.type.equals("opt")) {
      shapes.add(Operation.ROPE, heads, kv, rotated(size));
    }
    for (String kind : new TreeSet<>(shapes.plan.attentionTypes())) {
      long window = kind.equals("sliding_attention") ? config.sizeOr(0, "sliding_window") : 0;
      shapes.add(Operation.PREFILL_ATTENTION, heads, kv, size, size, window);
      shapes.add(Operation.DECODE_ATTENTION, heads, kv, size, size, window);
    }
  }

  private long rotated(long headSize) {
    double share =
        config
            .find("rope_parameters")
            .path("partial_rotary_factor")
            .asDouble(config.find("partial_rotary_factor", "rotary_pct").asDouble(1));
    return config.sizeOr((long) (headSize * share), "rotary_dim");
  }

  /** The products that make the latent vectors are whole on every GPU. */
  private void latent() {
    long latent = config.size("kv_lora_rank");
    long rope = config.size("qk_rope_head_dim");
    long key = config.size("qk_nope_head_dim");
    long value = config.size("v_head_dim");
    long queryRank = config.sizeOr(0, "q_lora_rank");
    if (queryRank > 0) {
      shapes.linear("fused_qkv_a_proj", queryRank + latent + rope, hidden, layers);
      shapes.linear("q_b_proj", heads * (key + rope), queryRank, layers);
    } else {
      shapes.linear("q_proj", heads * (key + rope), hidden, layers);
      shapes.linear("kv_a_proj_with_mqa", latent + rope, hidden, layers);
    }
    shapes.linear("kv_b_proj", heads * (key + value), latent, layers);
    shapes.linear("o_proj", hidden, heads * value, layers);
    shapes.add(Operation.ROPE, heads, 1, rope);
    addLatentNorms(queryRank, latent);
    if (config.sizeOr(0, "index_topk") > 0) {
      long indexHeads = config.size("index_n_heads");
      long indexSize = config.size("index_head_dim");
      long indexed = layersWithOwnIndex();
      shapes.linear("indexer.wq_b", indexHeads * indexSize, queryRank, indexed);
      shapes.linear("indexer.wk_weights_proj", indexSize + indexHeads, hidden, indexed);
      noteSparse();
    } else {
      shapes.add(Operation.PREFILL_ATTENTION, heads, heads, key + rope, value, 0);
      shapes.add(Operation.MLA_DECODE, heads, latent, rope);
      shapes.note(
          "kv_b_proj runs in prefill. Decoding folds it into two products batched by head.");
    }
  }

  /** The other layers reuse the choice of the last that has one. */
  private long layersWithOwnIndex() {
    JsonNode pattern = config.find("index_topk_pattern");
    if (pattern.isTextual()) {
      return layers - pattern.asText().chars().limit(layers).filter(each -> each == 'S').count();
    }
    long every = Math.max(1, config.sizeOr(1, "index_topk_freq"));
    long first = config.sizeOr(2, "index_skip_topk_offset") - 1;
    return LongStream.range(0, layers)
        .filter(layer -> layer < first || (layer - first) % every == 0)
        .count();
  }

  private void compressed() {
    long size = config.size("head_dim");
    long queryRank = config.size("q_lora_rank");
    long outputRank = config.size("o_lora_rank");
    long groups = shapes.split(config.size("o_groups"), "the output groups");
    shapes.linear("fused_wqa_wkv", queryRank + size, hidden, layers);
    shapes.linear("wq_b", heads * size, queryRank, layers);
    List<Long> ratios = compressRatios();
    long indexed = Collections.frequency(ratios, INDEXED_RATIO);
    long plain = ratios.stream().filter(ratio -> ratio > 1).count() - indexed;
    shapes.linear("compressor.fused_wkv_wgate", 4 * size, hidden, indexed);
    shapes.linear("compressor.fused_wkv_wgate", 2 * size, hidden, plain);
    if (indexed > 0) {
      long indexHeads = config.size("index_n_heads");
      long indexSize = config.size("index_head_dim");
      shapes.linear("indexer.wq_b", indexHeads * indexSize, queryRank, indexed);
      shapes.linear("indexer.weights_proj", indexHeads, hidden, indexed);
      shapes.linear("indexer.compressor.fused_wkv_wgate", 4 * indexSize, hidden, indexed);
    }
    shapes.batched("wo_a", outputRank, heads * size / groups, layers, groups);
    shapes.linear("wo_b", hidden, groups * outputRank, layers);
    addLatentNorms(queryRank, size);
    noteSparse();
    shapes.note(
        "The mixing of the residual streams is not listed. A sweep times one group of wo_a.");
  }

  /** Newer configs name each layer's type, and give the ratio of each type. */
  private List<Long> compressRatios() {
    JsonNode listed = config.find("compress_ratios");
    JsonNode rates = config.find("compress_rates");
    return listed.isArray()
        ? listed.valueStream().limit(layers).map(JsonNode::asLong).toList()
        : shapes.plan.attentionTypes().stream().map(kind -> rates.path(kind).asLong()).toList();
  }

  private void addLatentNorms(long... widths) {
    Arrays.stream(widths)
        .filter(width -> width > 0)
        .forEach(width -> shapes.add(Operation.RMS_NORM, width));
  }

  private void noteSparse() {
    shapes.note("No operator of a sweep is the sparse attention of " + shapes.type + ".");
  }
}
