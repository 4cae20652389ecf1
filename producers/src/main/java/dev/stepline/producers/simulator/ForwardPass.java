package dev.stepline.producers.simulator;

import dev.stepline.schemas.GpuOp;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.SplittableRandom;
import java.util.stream.IntStream;
import java.util.stream.Stream;

/**
 * One step's work on all ranks. Durations and gaps are drawn once, so the same pass can be laid out
 * with and without a profiler. Ranks meet at each all-reduce, where the early ones wait.
 */
final class ForwardPass {
  private record Kernel(String name, double fixedNs, double nsPerToken, double nsPerKvToken) {
    boolean isGemm() {
      return name.endsWith("_gemm");
    }
  }

  /**
   * What a step is asked to do.
   *
   * @param tokens padding included
   * @param graph all its kernels come from one launch
   * @param hostNs what the host takes on top, before the first launch
   * @param eagerNs what launching kernels one by one takes on top
   * @param scale noise that all its work shares
   */
  record Load(
      long tokens, long kvTokens, boolean graph, double hostNs, double eagerNs, double scale) {}

  private static final Kernel COPY = new Kernel("Memcpy HtoD (simulated)", 8_000, 2, 0);
  private static final Kernel NORM = new Kernel("simulated_rms_norm", 4_000, 10, 0);
  private static final Kernel ALL_REDUCE = new Kernel("simulated_nccl_all_reduce", 14_000, 60, 0);
  private static final Kernel ATTENTION = new Kernel("simulated_paged_attention", 18_000, 120, 4);
  private static final Kernel DOWN = new Kernel("simulated_down_gemm", 88_000, 330, 0);
  private static final String SWAPPED_DOWN = "simulated_down_gemm_fallback";
  private static final List<Kernel> LAYER =
      List.of(
          NORM,
          new Kernel("simulated_qkv_gemm", 45_000, 150, 0),
          ATTENTION,
          new Kernel("simulated_output_gemm", 32_000, 100, 0),
          ALL_REDUCE,
          NORM,
          new Kernel("simulated_gate_up_gemm", 170_000, 650, 0),
          new Kernel("simulated_silu_and_mul", 5_000, 25, 0),
          DOWN,
          ALL_REDUCE);
  private static final List<Kernel> FRONT =
      List.of(COPY, new Kernel("simulated_embedding", 6_000, 15, 0));
  private static final List<Kernel> HEAD =
      List.of(
          new Kernel("simulated_lm_head_gemm", 380_000, 20, 0),
          new Kernel("simulated_sampling", 60_000, 5, 0));
  private static final int SLOW_LAYER = 5;
  private static final long PREPARE_NS = 350_000;
  private static final long GAP_NS = 2_000;
  private static final long COPY_BYTES = 64 * 1024;

  private final List<Kernel> kernels = new ArrayList<>(FRONT);
  private final Load load;
  private final boolean swapped;
  private final long[][] durationsNs;
  private final long[][] gapsNs;
  private final double[][] overheadShares;

  ForwardPass(int ranks, int layers, Load load, Conditions conditions, SplittableRandom random) {
    IntStream.range(0, layers).forEach(layer -> kernels.addAll(LAYER));
    kernels.addAll(HEAD);
    this.load = load;
    this.swapped = conditions.has(Fault.Kind.SWAPPED_KERNEL);
    durationsNs = new long[ranks][kernels.size()];
    gapsNs = new long[ranks][kernels.size()];
    overheadShares = new double[ranks][kernels.size()];
    Map<String, Double> extraNs =
        Map.of(
            COPY.name(),
            conditions.extraNs(Fault.Kind.SLOW_COPIES),
            ATTENTION.name(),
            conditions.extraNs(Fault.Kind.SLOW_KERNEL) / layers,
            DOWN.name(),
            conditions.extraNs(Fault.Kind.SWAPPED_KERNEL) / layers);
    double[] inLayersNs = extraInLayersNs(layers, conditions);
    double gapNs = GAP_NS + load.eagerNs() / kernels.size();
    for (int rank = 0; rank < ranks; rank++) {
      double prepareNs =
          PREPARE_NS
              + load.hostNs()
              + conditions.extraNs(Fault.Kind.SLOW_HOST)
              + (rank == ranks - 1 ? conditions.extraNs(Fault.Kind.STRAGGLER) : 0);
      double scale = load.scale() * conditions.clockScale(rank, ranks);
      for (int i = 0; i < kernels.size(); i++) {
        Kernel kernel = kernels.get(i);
        double meanNs =
            kernel.fixedNs()
                + kernel.nsPerToken() * load.tokens()
                + kernel.nsPerKvToken() * load.kvTokens()
                + extraNs.getOrDefault(kernel.name(), 0.0)
                + inLayersNs[i];
        durationsNs[rank][i] = (long) (meanNs * scale * random.nextDouble(0.97, 1.03));
        gapsNs[rank][i] =
            (long)
                (i == 0
                    ? prepareNs * random.nextDouble(0.97, 1.03)
                    : gapNs * random.nextDouble(0.5, 1.5));
        overheadShares[rank][i] = random.nextDouble(0.5, 1.5);
      }
    }
  }

  static boolean slides(int layer) {
    return layer % 2 == 0;
  }

  /** By kernel: what the faults add that strike only some layers. */
  private double[] extraInLayersNs(int layers, Conditions conditions) {
    double[] extraNs = new double[kernels.size()];
    if (!conditions.has(Fault.Kind.SLOW_WINDOW) && !conditions.has(Fault.Kind.SLOW_LAYER)) {
      return extraNs;
    }
    long sliding = IntStream.range(0, layers).filter(ForwardPass::slides).count();
    long gemms = LAYER.stream().filter(Kernel::isGemm).count();
    for (int i = 0; i < layers * LAYER.size(); i++) {
      int layer = i / LAYER.size();
      Kernel kernel = LAYER.get(i % LAYER.size());
      if (kernel.equals(ATTENTION) && slides(layer)) {
        extraNs[FRONT.size() + i] = conditions.extraNs(Fault.Kind.SLOW_WINDOW) / (double) sliding;
      } else if (kernel.isGemm() && layer == Math.min(SLOW_LAYER, layers - 1)) {
        extraNs[FRONT.size() + i] = conditions.extraNs(Fault.Kind.SLOW_LAYER) / (double) gemms;
      }
    }
    return extraNs;
  }

  /** What one more token adds to a step. */
  static double nsPerToken(int layers) {
    return layers * LAYER.stream().mapToDouble(Kernel::nsPerToken).sum();
  }

  /** The GPU time of the first rank. */
  long workNs() {
    return Arrays.stream(durationsNs[0]).sum();
  }

  /** When each rank ends, with this much added to each gap on average. */
  long[] endsNs(long beginNs, long launchOverheadNs) {
    return place(beginNs, launchOverheadNs, (rank, i, startNs, endNs) -> {});
  }

  /** Each rank's work, laid out in the same way. */
  List<List<GpuOp>> layOut(long beginNs, long launchOverheadNs) {
    List<List<GpuOp>> ops =
        Stream.<List<GpuOp>>generate(ArrayList::new).limit(durationsNs.length).toList();
    place(
        beginNs,
        launchOverheadNs,
        (rank, i, startNs, endNs) -> {
          Kernel kernel = kernels.get(i);
          boolean ownLaunch = !load.graph() || i < FRONT.size();
          long launchNs = ownLaunch ? startNs - GAP_NS / 4 : ops.get(rank).get(i - 1).launchNs();
          ops.get(rank)
              .add(
                  new GpuOp(
                      i == 0 ? GpuOp.Kind.COPY : GpuOp.Kind.KERNEL,
                      swapped && kernel.equals(DOWN) ? SWAPPED_DOWN : kernel.name(),
                      true,
                      ownLaunch,
                      launchNs,
                      ownLaunch ? GAP_NS / 4 : 0,
                      true,
                      startNs,
                      endNs - startNs,
                      rank,
                      7,
                      null,
                      i == 0 ? COPY_BYTES : 0,
                      null,
                      null));
        });
    return ops;
  }

  private interface Placed {
    void accept(int rank, int kernel, long startNs, long endNs);
  }

  private long[] place(long beginNs, long launchOverheadNs, Placed taker) {
    int ranks = durationsNs.length;
    long[] nowNs = new long[ranks];
    Arrays.fill(nowNs, beginNs);
    for (int i = 0; i < kernels.size(); i++) {
      long lastArrivalNs = beginNs;
      for (int rank = 0; rank < ranks; rank++) {
        nowNs[rank] += gapsNs[rank][i] + (long) (launchOverheadNs * overheadShares[rank][i]);
        lastArrivalNs = Math.max(lastArrivalNs, nowNs[rank]);
      }
      boolean meets = kernels.get(i).name().equals(ALL_REDUCE.name());
      for (int rank = 0; rank < ranks; rank++) {
        long startNs = nowNs[rank];
        nowNs[rank] = meets ? lastArrivalNs + durationsNs[0][i] : startNs + durationsNs[rank][i];
        taker.accept(rank, i, startNs, nowNs[rank]);
      }
    }
    return nowNs;
  }
}
