package dev.stepline.cli;

import dev.stepline.analysis.sweep.Dim;
import java.util.ArrayList;
import java.util.EnumMap;
import java.util.List;
import java.util.Map;
import picocli.CommandLine.Option;

/** The settings of the Triton MoE kernel. */
final class TuningFlags {
  @Option(
      names = {"--block-m", "--BLOCK_SIZE_M"},
      paramLabel = "N",
      split = ",",
      description = "A tile's rows in the Triton MoE kernel. Default: 64.")
  private List<Long> blockM = new ArrayList<>();

  @Option(
      names = {"--block-n", "--BLOCK_SIZE_N"},
      paramLabel = "N",
      split = ",",
      description = "A tile's columns. Default: 64.")
  private List<Long> blockN = new ArrayList<>();

  @Option(
      names = {"--block-k", "--BLOCK_SIZE_K"},
      paramLabel = "N",
      split = ",",
      description = "A tile's depth. Default: 64.")
  private List<Long> blockK = new ArrayList<>();

  @Option(
      names = {"--group-m", "--GROUP_SIZE_M"},
      paramLabel = "N",
      split = ",",
      description = "Rows of tiles that run together. Default: 8.")
  private List<Long> groupM = new ArrayList<>();

  @Option(
      names = {"--warps", "--num_warps"},
      paramLabel = "N",
      split = ",",
      description = "Its warps. Default: 4.")
  private List<Long> warps = new ArrayList<>();

  @Option(
      names = {"--stages", "--num_stages"},
      paramLabel = "N",
      split = ",",
      description = "Its pipeline stages. Default: 3.")
  private List<Long> stages = new ArrayList<>();

  /** Only those that were given. */
  Map<Dim, List<Long>> given() {
    Map<Dim, List<Long>> given = new EnumMap<>(Dim.class);
    given.put(Dim.BLOCK_M, blockM);
    given.put(Dim.BLOCK_N, blockN);
    given.put(Dim.BLOCK_K, blockK);
    given.put(Dim.GROUP_M, groupM);
    given.put(Dim.WARPS, warps);
    given.put(Dim.STAGES, stages);
    given.values().removeIf(List::isEmpty);
    return given;
  }
}
