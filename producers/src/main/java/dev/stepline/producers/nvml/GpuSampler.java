package dev.stepline.producers.nvml;

import dev.stepline.schemas.avro.GpuSample;
import java.util.List;
import java.util.Map;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/** The GPUs of one host, read by UUID. */
public interface GpuSampler extends AutoCloseable {
  /** The index is NVML's, which need not be CUDA's. */
  record Gpu(String uuid, long index, @Nullable String name) {}

  List<Gpu> gpus();

  /**
   * A reading stamped with this time, or null for an unknown UUID. Case and the {@code GPU-} prefix
   * do not matter. A MIG instance's UUID gives the whole GPU that holds it, under that GPU's UUID.
   */
  @Nullable GpuSample sample(String uuid, long timeNs);

  /** What does not change, under the names of {@link DeviceFacts}. It takes many calls. */
  default Map<String, Long> facts(String uuid) {
    return Map.of();
  }

  /** The processes that compute on it, by the host's ids; none where the driver does not say. */
  default Set<Long> processes(String uuid) {
    return Set.of();
  }

  @Override
  void close();
}
