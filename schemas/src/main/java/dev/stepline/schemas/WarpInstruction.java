package dev.stepline.schemas;

/**
 * One instruction of one warp. A trace has billions, so one object is filled in again and again.
 */
public final class WarpInstruction {
  private final long[] addresses = new long[InstructionColumnsCodec.LANES];
  private String opcode = "";
  private long programCounter;
  private int mask;
  private int accessBytes;

  /** The caller then fills in the addresses, if it has any. */
  public void set(String newOpcode, long newCounter, int newMask, int newAccessBytes) {
    opcode = newOpcode;
    programCounter = newCounter;
    mask = newMask;
    accessBytes = newAccessBytes;
  }

  /** With its modifiers, such as {@code LDG.E.64}. */
  public String opcode() {
    return opcode;
  }

  public long programCounter() {
    return programCounter;
  }

  /** A bit for each lane that is active and not predicated off. */
  public int mask() {
    return mask;
  }

  public int lanes() {
    return Integer.bitCount(mask);
  }

  /** For each lane, as the tracer gave it. */
  public int accessBytes() {
    return accessBytes;
  }

  public boolean hasAddresses() {
    return accessBytes > 0 && mask != 0;
  }

  /** Those of the active lanes come first, in lane order. */
  public long[] addresses() {
    return addresses;
  }
}
