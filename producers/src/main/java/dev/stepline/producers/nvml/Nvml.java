package dev.stepline.producers.nvml;

import dev.stepline.producers.nvml.GpuSampler.Gpu;
import dev.stepline.schemas.BadInputException;
import dev.stepline.schemas.avro.GpuSample;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/** Samples the host's GPUs through the driver's management library. Safe for several threads. */
public final class Nvml implements GpuSampler {
  public static final String LIBRARY = "libnvidia-ml.so.1";

  private static final int MOST_LOOKUPS = 1024;

  private record Lookup(@Nullable Device device, long timeNs) {}

  private final NvmlLibrary library;
  private final Map<String, Device> devicesByBareUuid;
  private final @Nullable String driverVersion;

  /** By the caller's own spelling, so that a sample costs one map look-up. */
  private final Map<String, Lookup> lookups = new HashMap<>();

  private boolean closed;

  private Nvml(NvmlLibrary library, Map<String, Device> devicesByBareUuid) {
    this.library = library;
    this.devicesByBareUuid = devicesByBareUuid;
    driverVersion = library.text("nvmlSystemGetDriverVersion");
  }

  /**
   * Opens {@link #LIBRARY}, or a library at a path.
   *
   * @throws BadInputException saying what is missing and how to fix it
   */
  public static Nvml open(String library) {
    NvmlLibrary loaded = new NvmlLibrary(library);
    int status = loaded.call("nvmlInit_v2");
    if (status != Status.SUCCESS) {
      throw failure(library, status);
    }
    Map<String, Device> devices = new LinkedHashMap<>();
    status = findDevices(loaded, devices);
    if (devices.isEmpty()) {
      loaded.call("nvmlShutdown");
      throw failure(library, status == Status.SUCCESS ? Status.GPU_NOT_FOUND : status);
    }
    return new Nvml(loaded, devices);
  }

  private static BadInputException failure(String library, int status) {
    return new BadInputException(library + ": " + Status.advice(status));
  }

  /** Returns the last failure. NVML also counts GPUs that this process may not open. */
  private static int findDevices(NvmlLibrary library, Map<String, Device> devices) {
    int[] count = new int[1];
    int lastFailure = library.call("nvmlDeviceGetCount_v2", (Object) count);
    for (int index = 0; index < count[0]; index++) {
      long[] handle = new long[1];
      int status = library.call("nvmlDeviceGetHandleByIndex_v2", index, handle);
      if (status != Status.SUCCESS) {
        lastFailure = status;
        continue;
      }
      String uuid = library.text("nvmlDeviceGetUUID", handle[0]);
      if (uuid != null) {
        Gpu gpu = new Gpu(uuid, index, library.text("nvmlDeviceGetName", handle[0]));
        devices.put(bare(uuid), new Device(library, handle[0], gpu));
      }
    }
    return lastFailure;
  }

  /** An older MIG name, {@code MIG-GPU-uuid/1/0}, comes out as the UUID of its GPU. */
  private static String bare(String uuid) {
    return uuid.strip().toLowerCase(Locale.ROOT).replaceAll("^(mig-)?(gpu-)?|/.*", "");
  }

  public @Nullable String driverVersion() {
    return driverVersion;
  }

  @Override
  public List<Gpu> gpus() {
    return devicesByBareUuid.values().stream().map(Device::gpu).toList();
  }

  @Override
  public synchronized @Nullable GpuSample sample(String uuid, long timeNs) {
    Device device = closed ? null : find(uuid, timeNs);
    return device == null ? null : device.sample(timeNs);
  }

  @Override
  public synchronized Map<String, Long> facts(String uuid) {
    Device device = closed ? null : devicesByBareUuid.get(bare(uuid));
    return device == null
        ? Map.of()
        : new Surroundings(library, device).facts(devicesByBareUuid.values());
  }

  @Override
  public synchronized Set<Long> processes(String uuid) {
    Device device = closed ? null : devicesByBareUuid.get(bare(uuid));
    return device == null ? Set.of() : new Surroundings(library, device).processes();
  }

  /** A miss is tried again now and then, because MIG instances are made while the agent runs. */
  private @Nullable Device find(String uuid, long timeNs) {
    Lookup lookup = lookups.get(uuid);
    if (lookup == null
        || (lookup.device() == null && Math.abs(timeNs - lookup.timeNs()) >= Query.RETRY_NS)) {
      if (lookups.size() >= MOST_LOOKUPS) {
        lookups.clear();
      }
      Device device = devicesByBareUuid.get(bare(uuid));
      lookup = new Lookup(device != null ? device : holderOfMig("MIG-" + bare(uuid)), timeNs);
      lookups.put(uuid, lookup);
    }
    return lookup.device();
  }

  private @Nullable Device holderOfMig(String uuid) {
    long[] instance = new long[1];
    long[] holder = new long[1];
    if (library.call("nvmlDeviceGetHandleByUUID", uuid, instance) != Status.SUCCESS
        || library.call("nvmlDeviceGetDeviceHandleFromMigDeviceHandle", instance[0], holder)
            != Status.SUCCESS) {
      return null;
    }
    String holderUuid = library.text("nvmlDeviceGetUUID", holder[0]);
    return holderUuid == null ? null : devicesByBareUuid.get(bare(holderUuid));
  }

  @Override
  public synchronized void close() {
    if (!closed) {
      closed = true;
      library.call("nvmlShutdown");
    }
  }
}
