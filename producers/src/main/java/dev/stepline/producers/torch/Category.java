package dev.stepline.producers.torch;

import java.util.Locale;

/** What a trace event is, under the old and the new category names. ROCm uses the new ones. */
enum Category {
  KERNEL,
  COPY,
  MEMSET,
  CALL,
  OPERATOR,
  ANNOTATION,
  PYTHON,
  /** Flows, GPU-side twins of annotations, synchronisation, overhead: none of it is GPU work. */
  OTHER;

  static Category of(String name) {
    return switch (name) {
      case "kernel" -> KERNEL;
      case "gpu_memcpy", "memcpy" -> COPY;
      case "gpu_memset", "memset" -> MEMSET;
      case "cuda_runtime", "cuda_driver", "runtime" -> CALL;
      case "cpu_op", "operator" -> OPERATOR;
      case "user_annotation" -> ANNOTATION;
      case "python_function" -> PYTHON;
      case "ac2g", "fwdbwd" -> OTHER;
      default -> {
        String lower = name.toLowerCase(Locale.ROOT);
        yield lower.equals(name) ? OTHER : of(lower);
      }
    };
  }

  boolean isGpuWork() {
    return this == KERNEL || this == COPY || this == MEMSET;
  }
}
