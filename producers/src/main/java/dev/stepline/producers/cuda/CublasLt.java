package dev.stepline.producers.cuda;

import com.sun.jna.Memory;
import com.sun.jna.NativeLibrary;
import com.sun.jna.Pointer;
import com.sun.jna.ptr.IntByReference;
import com.sun.jna.ptr.PointerByReference;
import dev.stepline.schemas.BadInputException;
import java.util.Arrays;
import java.util.List;
import java.util.stream.Stream;

/**
 * The matrix products of cuBLASLt. It is bound by name, since JCublas loads only CUDA 12's library
 * and has no FP8.
 */
final class CublasLt {
  static final long WORKSPACE_BYTES = 32 << 20;
  private static final List<String> NAMES = List.of("libcublasLt.so.13", "libcublasLt.so.12");

  // From cublasLt.h, cublas_api.h and library_types.h.
  static final int R_16F = 2;
  static final int R_16BF = 14;
  static final int R_8F_E4M3 = 28;
  private static final int R_32F = 0;
  private static final int COMPUTE_32F = 68;
  private static final int DESC_TRANSA = 3;
  private static final int DESC_FAST_ACCUM = 25;
  private static final int OP_T = 1;
  private static final int PREF_MAX_WORKSPACE_BYTES = 1;
  private static final int HEURISTIC_RESULT_BYTES = 96;

  private final NativeLibrary library;
  private final Pointer handle;

  /** With no file it takes the newest that the loader finds. */
  CublasLt(String file) {
    library = load(file);
    handle = create("cublasLtCreate");
  }

  private static NativeLibrary load(String file) {
    for (String name : file.isEmpty() ? NAMES : List.of(file)) {
      try {
        NativeLibrary library = NativeLibrary.getInstance(name);
        library.getFunction("cublasLtMatmul");
        return library;
      } catch (LinkageError e) {
        // The next name is tried.
      }
    }
    throw new BadInputException(
        file.isEmpty()
            ? "cuBLASLt was not found; give --cublas the libcublasLt.so.* that PyTorch installs"
            : file + " cannot be loaded as cuBLASLt");
  }

  String version() {
    long version = library.getFunction("cublasLtGetVersion").invokeLong(new Object[0]);
    return version / 10_000 + "." + version / 100 % 100 + "." + version % 100;
  }

  /** The addresses of a product's buffers on the GPU. */
  record Buffers(long weights, long input, long output, long workspace) {}

  /** A square product as a linear layer runs it: weights transposed, sums in FP32. */
  Runnable product(int inputType, int outputType, long size, Buffers at) {
    Pointer operation = create("cublasLtMatmulDescCreate", COMPUTE_32F, R_32F);
    call("cublasLtMatmulDescSetAttribute", operation, DESC_TRANSA, new int[] {OP_T}, 4L);
    if (inputType == R_8F_E4M3) {
      // vLLM's FP8 kernels sum in this faster way, and a roof must not lie below them.
      call("cublasLtMatmulDescSetAttribute", operation, DESC_FAST_ACCUM, new byte[] {1}, 1L);
    }
    Pointer in = create("cublasLtMatrixLayoutCreate", inputType, size, size, size);
    Pointer out = create("cublasLtMatrixLayoutCreate", outputType, size, size, size);
    Pointer preference = create("cublasLtMatmulPreferenceCreate");
    call(
        "cublasLtMatmulPreferenceSetAttribute",
        preference,
        PREF_MAX_WORKSPACE_BYTES,
        new long[] {WORKSPACE_BYTES},
        8L);
    // A result begins with its algorithm.
    Memory best = new Memory(HEURISTIC_RESULT_BYTES);
    IntByReference found = new IntByReference();
    call(
        "cublasLtMatmulAlgoGetHeuristic",
        handle,
        operation,
        in,
        in,
        out,
        out,
        preference,
        1,
        best,
        found);
    if (found.getValue() < 1) {
      throw new BadInputException("cuBLASLt has no kernel of this type for this GPU");
    }
    return () ->
        call(
            "cublasLtMatmul",
            handle,
            operation,
            new float[] {1},
            at.weights(),
            in,
            at.input(),
            in,
            new float[] {0},
            at.output(),
            out,
            at.output(),
            out,
            best,
            at.workspace(),
            WORKSPACE_BYTES,
            /* stream */ 0L);
  }

  /** For a function whose first parameter receives what it makes. */
  private Pointer create(String function, Object... arguments) {
    PointerByReference made = new PointerByReference();
    call(function, Stream.concat(Stream.of(made), Arrays.stream(arguments)).toArray());
    return made.getValue();
  }

  private void call(String function, Object... arguments) {
    int status = library.getFunction(function).invokeInt(arguments);
    if (status != 0) {
      throw new BadInputException(
          function
              + " failed with status "
              + status
              + "; is cuBLASLt "
              + version()
              + " made for this driver and GPU?");
    }
  }
}
