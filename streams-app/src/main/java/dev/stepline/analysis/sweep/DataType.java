package dev.stepline.analysis.sweep;

import java.util.Locale;

/** The type of a case's inputs and weights. */
public enum DataType {
  BF16(2),
  FP16(2),
  /** E4M3, with one scale a tensor. The output has 16 bits. */
  FP8(1),
  FP32(4);

  private final int bytes;

  DataType(int bytes) {
    this.bytes = bytes;
  }

  public int bytes() {
    return bytes;
  }

  public int outputBytes() {
    return Math.max(2, bytes);
  }

  public String key() {
    return name().toLowerCase(Locale.ROOT);
  }
}
