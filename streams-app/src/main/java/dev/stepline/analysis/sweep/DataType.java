package dev.stepline.analysis.sweep;

import java.util.Locale;

/** The type of a case's inputs and weights. */
public enum DataType {
  BF16(2),
  FP16(2),
  /** E4M3, with one scale a tensor. The output is in BF16. */
  FP8(1),
  /** The same with an output in FP16. */
  FP8_FP16(1),
  FP32(4);

  private final int bytes;

  DataType(int bytes) {
    this.bytes = bytes;
  }

  public int bytes() {
    return bytes;
  }

  public boolean isFp8() {
    return bytes == 1;
  }

  public int outputBytes() {
    return Math.max(2, bytes);
  }

  public String key() {
    return name().toLowerCase(Locale.ROOT);
  }
}
