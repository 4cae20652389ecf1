package dev.stepline.producers.profile;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.stepline.schemas.Digests;
import dev.stepline.schemas.GpuOp;
import java.security.MessageDigest;
import java.util.HexFormat;
import java.util.List;

/**
 * The kernels of one step in launch order, reduced to what tells steps apart.
 *
 * @param names a digest of their names
 * @param sizes a digest of their names, grids and blocks
 * @param inGraphs how many were replayed from CUDA graphs, which the tracer does not see
 */
public record LaunchSequence(String names, String sizes, int kernels, int inGraphs) {
  /** The work is in launch order. */
  public static LaunchSequence of(List<GpuOp> work) {
    MessageDigest names = Digests.sha256();
    MessageDigest sizes = Digests.sha256();
    int kernels = 0;
    int inGraphs = 0;
    for (int i = 0; i < work.size(); i++) {
      GpuOp op = work.get(i);
      if (op.kind() == GpuOp.Kind.KERNEL) {
        kernels++;
        names.update((op.name() + "\n").getBytes(UTF_8));
        sizes.update((op.name() + "\n" + op.geometry() + "\n").getBytes(UTF_8));
        if (sharesLaunch(op) || (i + 1 < work.size() && sharesLaunch(work.get(i + 1)))) {
          inGraphs++;
        }
      }
    }
    HexFormat hex = HexFormat.of();
    return new LaunchSequence(
        hex.formatHex(names.digest()), hex.formatHex(sizes.digest()), kernels, inGraphs);
  }

  private static boolean sharesLaunch(GpuOp op) {
    return op.launched() && !op.firstOfLaunch();
  }
}
