package dev.stepline.producers.cuda;

import static dev.stepline.producers.cuda.CudaAnswers.require;

import java.io.IOException;
import java.nio.ByteBuffer;
import java.util.Map;
import java.util.Properties;
import java.util.UUID;
import jcuda.driver.CUdevice;
import jcuda.driver.CUdevice_attribute;
import jcuda.driver.CUresult;
import jcuda.driver.CUuuid;
import jcuda.driver.JCudaDriver;

/**
 * The child process of {@link DeviceProperties}. It asks the CUDA driver, creating no context, and
 * writes a properties file: {@code UUID.name=value} for each answer, or {@code problem=why}.
 */
final class DeviceQuery {

  private static final Map<String, Integer> ATTRIBUTES =
      Map.ofEntries(
          Map.entry("sm_count", CUdevice_attribute.CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT),
          Map.entry(
              "compute_capability_major",
              CUdevice_attribute.CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR),
          Map.entry(
              "compute_capability_minor",
              CUdevice_attribute.CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR),
          Map.entry(
              "memory_bus_bits", CUdevice_attribute.CU_DEVICE_ATTRIBUTE_GLOBAL_MEMORY_BUS_WIDTH),
          Map.entry("memory_clock_khz", CUdevice_attribute.CU_DEVICE_ATTRIBUTE_MEMORY_CLOCK_RATE),
          Map.entry("sm_clock_khz", CUdevice_attribute.CU_DEVICE_ATTRIBUTE_CLOCK_RATE),
          Map.entry("l2_cache_bytes", CUdevice_attribute.CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE),
          Map.entry(
              "sm_shared_memory_bytes",
              CUdevice_attribute.CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_MULTIPROCESSOR),
          Map.entry(
              "sm_registers",
              CUdevice_attribute.CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_MULTIPROCESSOR),
          Map.entry(
              "sm_threads", CUdevice_attribute.CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR),
          Map.entry("warp_threads", CUdevice_attribute.CU_DEVICE_ATTRIBUTE_WARP_SIZE));

  private DeviceQuery() {}

  public static void main(String[] arguments) throws IOException {
    CudaAnswers.write(arguments[0], DeviceQuery::readDevices);
  }

  private static void readDevices(Properties answers) {
    int[] count = new int[1];
    require(JCudaDriver.cuInit(0));
    require(JCudaDriver.cuDeviceGetCount(count));
    int lastFailure = CUresult.CUDA_ERROR_NO_DEVICE;
    for (int ordinal = 0; ordinal < count[0]; ordinal++) {
      CUdevice device = new CUdevice();
      CUuuid uuid = new CUuuid();
      int status = JCudaDriver.cuDeviceGet(device, ordinal);
      if (status == CUresult.CUDA_SUCCESS) {
        status = JCudaDriver.cuDeviceGetUuid(uuid, device);
      }
      if (status == CUresult.CUDA_SUCCESS) {
        ByteBuffer bytes = ByteBuffer.wrap(uuid.bytes);
        readDevice(device, "GPU-" + new UUID(bytes.getLong(), bytes.getLong()) + ".", answers);
      } else {
        lastFailure = status;
      }
    }
    if (answers.isEmpty()) {
      require(lastFailure);
    }
  }

  /** What the driver does not answer is left out. */
  private static void readDevice(CUdevice device, String prefix, Properties answers) {
    long[] memoryBytes = new long[1];
    if (JCudaDriver.cuDeviceTotalMem(memoryBytes, device) == CUresult.CUDA_SUCCESS) {
      answers.setProperty(prefix + "memory_bytes", Long.toString(memoryBytes[0]));
    }
    ATTRIBUTES.forEach(
        (name, attribute) -> {
          int[] value = new int[1];
          if (JCudaDriver.cuDeviceGetAttribute(value, attribute, device) == CUresult.CUDA_SUCCESS) {
            answers.setProperty(prefix + name, Integer.toString(value[0]));
          }
        });
  }
}
