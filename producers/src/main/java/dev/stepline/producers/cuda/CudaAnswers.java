package dev.stepline.producers.cuda;

import dev.stepline.schemas.BadInputException;
import java.io.IOException;
import java.io.Writer;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Properties;
import java.util.function.Consumer;
import jcuda.driver.CUresult;

/** The child's side of a {@link CudaProcess}: a properties file of answers, or of one problem. */
final class CudaAnswers {
  static final String PROBLEM = "problem";

  private CudaAnswers() {}

  static void write(String file, Consumer<Properties> ask) throws IOException {
    Properties answers = new Properties();
    try {
      ask.accept(answers);
    } catch (BadInputException e) {
      answers.setProperty(PROBLEM, BadInputException.describe(e));
    } catch (UnsatisfiedLinkError e) {
      answers.setProperty(PROBLEM, advice(e));
    }
    try (Writer out = Files.newBufferedWriter(Path.of(file))) {
      answers.store(out, null);
    }
  }

  static void require(int status) {
    if (status != CUresult.CUDA_SUCCESS) {
      throw new BadInputException(advice(status));
    }
  }

  private static String advice(int status) {
    return switch (status) {
      case CUresult.CUDA_ERROR_NO_DEVICE ->
          "CUDA sees no device; check nvidia-smi -L, and start a container with --gpus all";
      case CUresult.CUDA_ERROR_STUB_LIBRARY ->
          "libcuda.so.1 is the toolkit's stub; take its folder off LD_LIBRARY_PATH";
      case CUresult.CUDA_ERROR_SYSTEM_DRIVER_MISMATCH ->
          "libcuda.so.1 and the loaded NVIDIA driver are of different versions; reboot or reload the driver";
      case CUresult.CUDA_ERROR_SYSTEM_NOT_READY ->
          "CUDA is not ready; on a host with NVSwitch, start nvidia-fabricmanager";
      case CUresult.CUDA_ERROR_OUT_OF_MEMORY -> "the GPU or the host has too little free memory";
      default ->
          "CUDA failed with error "
              + status
              + " ("
              + CUresult.stringFor(status)
              + "); check that nvidia-smi works here";
    };
  }

  /** JCuda's message holds the whole stack trace of each attempt to load. */
  private static String advice(UnsatisfiedLinkError failure) {
    return String.valueOf(failure.getMessage()).contains("libcuda.so.1")
        ? "libcuda.so.1 is missing or cannot be loaded; install the NVIDIA driver, or start the container with --gpus all and the driver capability 'compute'"
        : "JCuda's native library cannot be loaded; it needs glibc, libstdc++ and a temporary folder that is not mounted noexec";
  }
}
