package dev.stepline.producers.cuda;

import static dev.stepline.producers.cuda.CudaAnswers.require;
import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.Objects.requireNonNull;

import dev.stepline.schemas.BadInputException;
import dev.stepline.schemas.Calibration.Figure;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.ByteOrder;
import java.nio.LongBuffer;
import java.util.Arrays;
import java.util.Properties;
import java.util.SplittableRandom;
import java.util.stream.Collectors;
import java.util.stream.DoubleStream;
import jcuda.Pointer;
import jcuda.driver.CUfunction;
import jcuda.driver.JCudaDriver;
import org.apache.commons.io.IOUtils;

/**
 * The child process of {@link Calibrator}. It answers each figure with its samples, or with why.
 */
final class CalibrationRun {
  static final String GPU = "gpu";
  static final String CUDA = "cuda_driver";
  static final String CUBLAS = "cublaslt";
  static final String WHY = "why.";

  /** Eight times the largest L2 cache. */
  private static final long BUFFER_BYTES = 1L << 30;

  private static final int HOST_BYTES = 64 << 20;
  private static final long GEMM_SIZE = 8192;
  private static final int LAUNCHES = 1000;

  /** More than a context and a desktop take. */
  private static final long IDLE_BYTES = 2L << 30;

  // As calibration.ptx has them.
  private static final int BLOCK_THREADS = 256;
  private static final int THREAD_WORDS = 256;

  /** Random bits under a mask give values of size 0.5 to 2. Zeros would draw less power. */
  private enum Product {
    BF16(Figure.GEMM_BF16_FLOPS_PER_SECOND, CublasLt.R_16BF, 80, 0x80FF, 0x3F00),
    FP16(Figure.GEMM_FP16_FLOPS_PER_SECOND, CublasLt.R_16F, 70, 0x87FF, 0x3800),
    FP8(Figure.GEMM_FP8_FLOPS_PER_SECOND, CublasLt.R_8F_E4M3, 89, 0x8F8F, 0x3030);

    private static final long EVERY_16_BITS = 0x0001_0001_0001_0001L;

    private final Figure figure;
    private final int type;
    private final int leastCapability;
    private final long randomBits;
    private final long setBits;

    Product(Figure figure, int type, int leastCapability, int randomBits, int setBits) {
      this.figure = figure;
      this.type = type;
      this.leastCapability = leastCapability;
      this.randomBits = randomBits * EVERY_16_BITS;
      this.setBits = setBits * EVERY_16_BITS;
    }
  }

  private final OpenGpu gpu;
  private final Properties answers;
  private final OpenGpu.Buffer source;
  private final OpenGpu.Buffer target;
  private final Pointer host = new Pointer();

  private CalibrationRun(OpenGpu gpu, Properties answers) {
    this.gpu = gpu;
    this.answers = answers;
    source = gpu.allocate(BUFFER_BYTES);
    target = gpu.allocate(BUFFER_BYTES);
    require(JCudaDriver.cuMemAllocHost(host, HOST_BYTES));
  }

  /** The answers' file, the device, cuBLASLt's file, and whether the GPU may be in use. */
  public static void main(String[] arguments) throws IOException {
    CudaAnswers.write(
        arguments[0],
        answers -> {
          OpenGpu gpu = new OpenGpu(Integer.parseInt(arguments[1]));
          if (!Boolean.parseBoolean(arguments[3])) {
            requireIdle(gpu.room());
          }
          answers.setProperty(GPU, gpu.name());
          answers.setProperty(CUDA, gpu.driverVersion());
          CalibrationRun run = new CalibrationRun(gpu, answers);
          run.memory();
          run.launches();
          run.products(arguments[2]);
        });
  }

  private static void requireIdle(OpenGpu.Room room) {
    long usedBytes = room.totalBytes() - room.freeBytes();
    if (usedBytes > IDLE_BYTES) {
      throw new BadInputException(
          (usedBytes >> 20)
              + " MiB of the GPU's memory are in use, and another process would lower every figure; stop it, choose another --device, or add --even-if-in-use");
    }
  }

  private void memory() {
    int threads = (int) (BUFFER_BYTES / Integer.BYTES / THREAD_WORDS);
    CUfunction sum = gpu.kernel(ptx(), "sum_words");
    Pointer arguments = Pointer.to(Pointer.to(source), Pointer.to(target));
    require(JCudaDriver.cuMemsetD32(source, 1, BUFFER_BYTES / Integer.BYTES));
    rate(
        Figure.MEMORY_READ_BYTES_PER_SECOND,
        BUFFER_BYTES + (long) threads * Integer.BYTES,
        () -> gpu.launch(sum, threads / BLOCK_THREADS, BLOCK_THREADS, arguments));
    int[] sums = new int[threads];
    require(JCudaDriver.cuMemcpyDtoH(Pointer.to(sums), target, (long) threads * Integer.BYTES));
    if (Arrays.stream(sums).anyMatch(words -> words != THREAD_WORDS)) {
      throw new BadInputException(
          "the kernel that reads memory gave wrong sums, so its time means nothing");
    }
    rate(
        Figure.MEMORY_COPY_BYTES_PER_SECOND,
        2 * BUFFER_BYTES,
        () -> require(JCudaDriver.cuMemcpyDtoDAsync(target, source, BUFFER_BYTES, null)));
    rate(
        Figure.HOST_TO_GPU_BYTES_PER_SECOND,
        HOST_BYTES,
        () -> require(JCudaDriver.cuMemcpyHtoDAsync(target, host, HOST_BYTES, null)));
    rate(
        Figure.GPU_TO_HOST_BYTES_PER_SECOND,
        HOST_BYTES,
        () -> require(JCudaDriver.cuMemcpyDtoHAsync(host, source, HOST_BYTES, null)));
  }

  private void launches() {
    CUfunction nothing = gpu.kernel(ptx(), "nothing");
    answer(Figure.LAUNCH_IN_A_ROW_NS, gpu.timesNs(() -> gpu.launch(nothing, 1, 1, null)));
    double[] timesNs = new double[LAUNCHES];
    for (int i = 0; i < LAUNCHES; i++) {
      long beginNs = System.nanoTime();
      gpu.launch(nothing, 1, 1, null);
      require(JCudaDriver.cuCtxSynchronize());
      timesNs[i] = (double) (System.nanoTime() - beginNs);
    }
    answer(Figure.LAUNCH_AND_WAIT_NS, Arrays.stream(timesNs));
  }

  /** What cuBLASLt cannot do costs only its own figure. */
  private void products(String libraryFile) {
    try {
      CublasLt library = new CublasLt(libraryFile);
      answers.setProperty(CUBLAS, library.version());
      for (Product product : Product.values()) {
        try {
          product(library, product);
        } catch (BadInputException e) {
          whyNot(product.figure, BadInputException.describe(e));
        }
      }
    } catch (BadInputException e) {
      Arrays.stream(Product.values())
          .forEach(each -> whyNot(each.figure, BadInputException.describe(e)));
    }
  }

  private void product(CublasLt library, Product product) {
    if (gpu.computeCapability() < product.leastCapability) {
      throw new BadInputException("this GPU has no " + product + " tensor cores");
    }
    LongBuffer values =
        host.getByteBuffer(0, HOST_BYTES).order(ByteOrder.nativeOrder()).asLongBuffer();
    SplittableRandom random = new SplittableRandom(1);
    while (values.hasRemaining()) {
      values.put((random.nextLong() & product.randomBits) | product.setBits);
    }
    long matrixBytes = 2 * GEMM_SIZE * GEMM_SIZE;
    for (long offset = 0; offset < 2 * matrixBytes; offset += HOST_BYTES) {
      require(JCudaDriver.cuMemcpyHtoD(source.withByteOffset(offset), host, HOST_BYTES));
    }
    rate(
        product.figure,
        2 * GEMM_SIZE * GEMM_SIZE * GEMM_SIZE,
        library.product(
            product.type,
            product == Product.FP16 ? CublasLt.R_16F : CublasLt.R_16BF,
            GEMM_SIZE,
            new CublasLt.Buffers(
                source.address(),
                source.address() + matrixBytes,
                target.address(),
                target.address() + matrixBytes)));
  }

  private void rate(Figure figure, long amount, Runnable work) {
    answer(figure, gpu.timesNs(work).map(timeNs -> 1e9 * amount / timeNs));
  }

  private void answer(Figure figure, DoubleStream values) {
    double[] samples = values.toArray();
    if (Arrays.stream(samples).allMatch(sample -> sample > 0 && Double.isFinite(sample))) {
      answers.setProperty(
          figure.key(),
          Arrays.stream(samples).mapToObj(Double::toString).collect(Collectors.joining(",")));
    } else {
      whyNot(figure, "the GPU's clock did not move");
    }
  }

  private void whyNot(Figure figure, String why) {
    answers.setProperty(WHY + figure.key(), why);
  }

  private static String ptx() {
    try {
      return IOUtils.toString(
          requireNonNull(CalibrationRun.class.getResource("calibration.ptx")), UTF_8);
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }
}
