package dev.stepline.producers.nvml;

/** NVML's return codes, and what they mean to an operator. */
final class Status {
  static final int SUCCESS = 0;
  static final int NOT_SUPPORTED = 3;
  static final int FUNCTION_NOT_FOUND = 13;
  static final int GPU_NOT_FOUND = 28;
  private static final int INVALID_ARGUMENT = 2;

  private static final int NO_PERMISSION = 4;
  private static final int DRIVER_NOT_LOADED = 9;
  private static final int LIBRARY_NOT_FOUND = 12;
  private static final int GPU_IS_LOST = 15;
  private static final int OPERATING_SYSTEM = 17;
  private static final int DRIVER_MISMATCH = 18;
  private static final int ARGUMENT_VERSION_MISMATCH = 25;
  private static final int DEPRECATED = 26;

  private Status() {}

  /** Whether the same question would get the same answer, unlike after a timeout. */
  static boolean isRefusal(int status) {
    return switch (status) {
      case INVALID_ARGUMENT,
          NOT_SUPPORTED,
          NO_PERMISSION,
          FUNCTION_NOT_FOUND,
          ARGUMENT_VERSION_MISMATCH,
          DEPRECATED ->
          true;
      default -> false;
    };
  }

  /** Why NVML cannot start, and how to fix that. */
  static String advice(int status) {
    return switch (status) {
      case DRIVER_NOT_LOADED ->
          "the NVIDIA driver is not loaded; load it (modprobe nvidia), or start the container with --gpus all";
      case DRIVER_MISMATCH ->
          "the library and the loaded NVIDIA driver are of different versions; reboot or reload the driver, as after an upgrade";
      case NO_PERMISSION, OPERATING_SYSTEM ->
          "no permission to use the GPUs; give this user or container access to /dev/nvidia*";
      case GPU_NOT_FOUND ->
          "no GPU is visible; check nvidia-smi -L, and start a container with --gpus all";
      case GPU_IS_LOST -> "a GPU has fallen off the bus; look for an Xid in dmesg, and reboot";
      case FUNCTION_NOT_FOUND, LIBRARY_NOT_FOUND ->
          "this is not the NVML of a supported driver; use the library that the NVIDIA driver installs";
      default -> "NVML failed with error " + status + "; check that nvidia-smi works here";
    };
  }
}
