package dev.stepline.cli;

import dev.stepline.producers.input.ImportOptions;
import dev.stepline.producers.sweep.DimensionFile;
import dev.stepline.workflow.Inputs;
import dev.stepline.workflow.SweepSources;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.EnumMap;
import java.util.List;
import java.util.Map;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Option;

/** Where a sweep's sizes come from. */
final class SweepSourceFlags {
  @Option(
      names = {"--config", "--model-config"},
      paramLabel = "FILE",
      description = "A model's config.json, or its folder.")
  private @Nullable Path config;

  @Option(
      names = {"--tensor-parallel", "--tensor-parallel-size", "--tp"},
      paramLabel = "N",
      description = "The GPUs that the model is split over. Default: the run's ranks, or 1.")
  private @Nullable Integer tensorParallel;

  @Option(
      names = "--from-run",
      paramLabel = "RUN",
      description = "A run or trace: its steps' sizes, and the matrix products that it recorded.")
  private @Nullable String run;

  @Option(names = "--stage", paramLabel = "STAGE", description = "Which stage of a vLLM-Omni run.")
  private @Nullable String stage;

  @Option(
      names = "--tokens",
      paramLabel = "N",
      split = ",",
      description = "Default: 1,16,128,1024.")
  private List<Long> tokens = new ArrayList<>();

  @Option(
      names = "--batch",
      paramLabel = "N",
      split = ",",
      description =
          "Requests, for the LM head, sampling, attention and a whole model. Default: 1,16.")
  private List<Long> batches = new ArrayList<>();

  @Option(
      names = "--length",
      paramLabel = "N",
      split = ",",
      description = "A request's tokens. Default: the tokens given, or 512,2048.")
  private List<Long> lengths = new ArrayList<>();

  private final Map<DimensionFile, Path> files = new EnumMap<>(DimensionFile.class);

  @Option(
      names = {"--seq-file", "--seq_file"},
      paramLabel = "CSV",
      description = "For tokens: M.")
  void setSeqFile(Path file) {
    files.put(DimensionFile.SEQ, file);
  }

  @Option(
      names = {"--batch-file", "--batch_file"},
      paramLabel = "CSV",
      description = "For requests: batch_size.")
  void setBatchFile(Path file) {
    files.put(DimensionFile.BATCH, file);
  }

  @Option(
      names = {"--nk-file", "--nk_file"},
      paramLabel = "CSV",
      description = "For matrix products: N,K.")
  void setNkFile(Path file) {
    files.put(DimensionFile.NK, file);
  }

  @Option(
      names = {"--vocab-file", "--vocab_file"},
      paramLabel = "CSV",
      description = "For LM heads and sampling: vocab_size,hidden_size.")
  void setVocabFile(Path file) {
    files.put(DimensionFile.VOCAB, file);
  }

  @Option(
      names = {"--hidden-size-file", "--hidden_size_file"},
      paramLabel = "CSV",
      description = "For norms: hidden_size.")
  void setHiddenSizeFile(Path file) {
    files.put(DimensionFile.HIDDEN_SIZE, file);
  }

  @Option(
      names = {"--activation-file", "--activation_file"},
      paramLabel = "CSV",
      description = "For SiLU-and-mul: input_size, twice its output.")
  void setActivationFile(Path file) {
    files.put(DimensionFile.ACTIVATION, file);
  }

  @Option(
      names = {"--qkv-file", "--qkv_file"},
      paramLabel = "CSV",
      description = "For attention and RoPE: q,kv,head_dim.")
  void setQkvFile(Path file) {
    files.put(DimensionFile.QKV, file);
  }

  @Option(
      names = {"--moe-file", "--moe_file"},
      paramLabel = "CSV",
      description = "For experts: E,topk,H,N.")
  void setMoeFile(Path file) {
    files.put(DimensionFile.MOE, file);
  }

  SweepSources sources() {
    Inputs inputs =
        run == null
            ? null
            : new Inputs(
                List.of(run),
                List.of(),
                ImportOptions.defaults().withStage(stage),
                null,
                Inputs.ALL_SEGMENTS);
    return new SweepSources(files, config, tensorParallel, inputs, tokens, batches, lengths);
  }
}
