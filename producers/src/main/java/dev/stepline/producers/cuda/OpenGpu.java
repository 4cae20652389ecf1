package dev.stepline.producers.cuda;

import static dev.stepline.producers.cuda.CudaAnswers.require;
import static java.nio.charset.StandardCharsets.UTF_8;

import dev.stepline.schemas.BadInputException;
import dev.stepline.schemas.Text;
import java.util.Arrays;
import java.util.stream.DoubleStream;
import jcuda.Pointer;
import jcuda.driver.CUcontext;
import jcuda.driver.CUdevice;
import jcuda.driver.CUdevice_attribute;
import jcuda.driver.CUdeviceptr;
import jcuda.driver.CUevent;
import jcuda.driver.CUfunction;
import jcuda.driver.CUmodule;
import jcuda.driver.CUresult;
import jcuda.driver.JCudaDriver;
import org.jspecify.annotations.Nullable;

/** One GPU's context, for a process that frees everything by ending. */
final class OpenGpu {
  private static final int NAME_BYTES = 256;
  private static final int SAMPLES = 15;
  private static final int WARM_UP_SAMPLES = 10;

  /** Events resolve half a microsecond, and the first launch of a sample finds the GPU idle. */
  private static final double SAMPLE_NS = 10e6;

  private static final int MOST_REPEATS = 5000;

  private final CUdevice device = new CUdevice();
  private final CUevent begin = new CUevent();
  private final CUevent end = new CUevent();

  /** JCuda keeps an address to itself, and cuBLASLt needs it. */
  static final class Buffer extends CUdeviceptr {
    long address() {
      return getNativePointer();
    }
  }

  OpenGpu(int ordinal) {
    int[] count = new int[1];
    require(JCudaDriver.cuInit(0));
    require(JCudaDriver.cuDeviceGetCount(count));
    if (count[0] == 0) {
      require(CUresult.CUDA_ERROR_NO_DEVICE);
    } else if (ordinal < 0 || ordinal >= count[0]) {
      throw new BadInputException(
          "there is no device "
              + ordinal
              + "; CUDA sees "
              + Text.count(count[0], "GPU")
              + ", from 0");
    }
    CUcontext context = new CUcontext();
    require(JCudaDriver.cuDeviceGet(device, ordinal));
    require(JCudaDriver.cuDevicePrimaryCtxRetain(context, device));
    require(JCudaDriver.cuCtxSetCurrent(context));
    require(JCudaDriver.cuEventCreate(begin, 0));
    require(JCudaDriver.cuEventCreate(end, 0));
  }

  String name() {
    byte[] name = new byte[NAME_BYTES];
    require(JCudaDriver.cuDeviceGetName(name, NAME_BYTES, device));
    return new String(name, UTF_8).split("\0", -1)[0];
  }

  String driverVersion() {
    int[] version = new int[1];
    require(JCudaDriver.cuDriverGetVersion(version));
    return version[0] / 1000 + "." + version[0] % 1000 / 10;
  }

  /** Such as 89 for 8.9. */
  int computeCapability() {
    return 10 * attribute(CUdevice_attribute.CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR)
        + attribute(CUdevice_attribute.CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR);
  }

  private int attribute(int attribute) {
    int[] value = new int[1];
    require(JCudaDriver.cuDeviceGetAttribute(value, attribute, device));
    return value[0];
  }

  record Room(long freeBytes, long totalBytes) {}

  Room room() {
    long[] free = new long[1];
    long[] total = new long[1];
    require(JCudaDriver.cuMemGetInfo(free, total));
    return new Room(free[0], total[0]);
  }

  Buffer allocate(long bytes) {
    Buffer buffer = new Buffer();
    require(JCudaDriver.cuMemAlloc(buffer, bytes));
    return buffer;
  }

  /** The driver compiles the PTX for whatever GPU this is. */
  CUfunction kernel(String ptx, String name) {
    CUmodule module = new CUmodule();
    CUfunction function = new CUfunction();
    require(JCudaDriver.cuModuleLoadData(module, ptx));
    require(JCudaDriver.cuModuleGetFunction(function, module, name));
    return function;
  }

  void launch(CUfunction kernel, int blocks, int threads, @Nullable Pointer arguments) {
    require(
        JCudaDriver.cuLaunchKernel(kernel, blocks, 1, 1, threads, 1, 1, 0, null, arguments, null));
  }

  /** Samples of the time that one run of the work takes, on the GPU's clock, once it is warm. */
  DoubleStream timesNs(Runnable work) {
    work.run();
    int repeats = (int) Math.min(MOST_REPEATS, Math.ceil(SAMPLE_NS / meanNs(work, 1)));
    double[] timesNs = new double[WARM_UP_SAMPLES + SAMPLES];
    Arrays.setAll(timesNs, sample -> meanNs(work, repeats));
    return Arrays.stream(timesNs).skip(WARM_UP_SAMPLES);
  }

  private double meanNs(Runnable work, int repeats) {
    require(JCudaDriver.cuEventRecord(begin, null));
    for (int i = 0; i < repeats; i++) {
      work.run();
    }
    float[] elapsedMs = new float[1];
    require(JCudaDriver.cuEventRecord(end, null));
    require(JCudaDriver.cuEventSynchronize(end));
    require(JCudaDriver.cuEventElapsedTime(elapsedMs, begin, end));
    return 1e6 * elapsedMs[0] / repeats;
  }
}
