package dev.stepline.producers.nvml;

import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import org.jspecify.annotations.Nullable;

/** The structs of {@code nvml.h} on 64-bit Linux, one class each. No offset appears elsewhere. */
final class Layouts {
  private Layouts() {}

  /** Room for one number of either width. */
  static ByteBuffer number() {
    return zeros(Long.BYTES);
  }

  static long unsignedInt(ByteBuffer struct, int offset) {
    return Integer.toUnsignedLong(struct.getInt(offset));
  }

  private static ByteBuffer zeros(int sizeBytes) {
    return ByteBuffer.allocate(sizeBytes).order(ByteOrder.nativeOrder());
  }

  /** A versioned struct opens with its size, and its version in the top byte. */
  private static ByteBuffer versioned(int sizeBytes, int version) {
    return zeros(sizeBytes).putInt(0, sizeBytes | (version << 24));
  }

  /** {@code nvmlUtilization_t}: {@code | 0 u32 gpu | 4 u32 memory |}. */
  static final class Utilization {
    private Utilization() {}

    static ByteBuffer request() {
      return zeros(8);
    }

    static long gpuPct(ByteBuffer struct) {
      return unsignedInt(struct, 0);
    }

    static long memoryPct(ByteBuffer struct) {
      return unsignedInt(struct, 4);
    }
  }

  /** {@code nvmlMemory_t}: {@code | 0 u64 total | 8 u64 free | 16 u64 used and reserved |}. */
  static final class MemoryV1 {
    private MemoryV1() {}

    static ByteBuffer request() {
      return zeros(24);
    }

    static long totalBytes(ByteBuffer struct) {
      return struct.getLong(0);
    }

    static long usedBytes(ByteBuffer struct) {
      return struct.getLong(16);
    }
  }

  /**
   * {@code nvmlMemory_v2_t}.
   *
   * <pre>| 0 u32 version | 8 u64 total | 16 u64 reserved | 24 u64 free | 32 u64 used |</pre>
   */
  static final class MemoryV2 {
    private MemoryV2() {}

    static ByteBuffer request() {
      return versioned(40, 2);
    }

    static long totalBytes(ByteBuffer struct) {
      return struct.getLong(8);
    }

    static long usedBytes(ByteBuffer struct) {
      return struct.getLong(32);
    }
  }

  /** {@code nvmlTemperature_t}: {@code | 0 u32 version | 4 sensor, 0 for the die | 8 i32 °C |}. */
  static final class Temperature {
    private Temperature() {}

    static ByteBuffer request() {
      return versioned(12, 1);
    }

    static long celsius(ByteBuffer struct) {
      return struct.getInt(8);
    }
  }

  /**
   * {@code nvmlPciInfo_t}: {@code | 0 text | 16 u32 domain | 20 u32 bus | 24 u32 device | ... 68}.
   */
  static final class PciInfo {
    private PciInfo() {}

    static ByteBuffer request() {
      return zeros(68);
    }

    static long address(ByteBuffer struct) {
      return (unsignedInt(struct, 16) << 16)
          | (unsignedInt(struct, 20) << 8)
          | unsignedInt(struct, 24);
    }
  }

  /**
   * An array of {@code nvmlProcessInfo_t}: {@code | 0 u32 pid | 8 u64 bytes | 16 two MIG ids |}.
   */
  static final class Processes {
    private static final int SIZE_BYTES = 24;

    private Processes() {}

    static ByteBuffer request(int count) {
      return zeros(count * SIZE_BYTES);
    }

    static long pid(ByteBuffer array, int index) {
      return unsignedInt(array, index * SIZE_BYTES);
    }
  }

  /**
   * An array of {@code nvmlFieldValue_t}.
   *
   * <pre>
   * | 0 u32 id | 4 u32 scope | 8 i64 epoch µs | 16 i64 latency | 24 type | 28 status | 32 value |
   * </pre>
   */
  static final class FieldValues {
    private static final int SIZE_BYTES = 40;

    private FieldValues() {}

    static ByteBuffer request(int scope, int... ids) {
      ByteBuffer array = zeros(ids.length * SIZE_BYTES);
      for (int i = 0; i < ids.length; i++) {
        array.putInt(i * SIZE_BYTES, ids[i]).putInt(i * SIZE_BYTES + 4, scope);
      }
      return array;
    }

    static long epochUs(ByteBuffer array, int index) {
      return array.getLong(index * SIZE_BYTES + 8);
    }

    static int status(ByteBuffer array, int index) {
      return array.getInt(index * SIZE_BYTES + 28);
    }

    /** Null when the field failed, or is of a type that no counter has. */
    static @Nullable Long count(ByteBuffer array, int index) {
      int value = index * SIZE_BYTES + 32;
      if (status(array, index) != Status.SUCCESS) {
        return null;
      }
      return switch (array.getInt(index * SIZE_BYTES + 24)) {
        case 1 -> unsignedInt(array, value);
        case 2, 3, 4 -> array.getLong(value);
        default -> null;
      };
    }
  }
}
