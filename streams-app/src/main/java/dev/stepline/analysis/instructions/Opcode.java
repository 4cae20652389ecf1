package dev.stepline.analysis.instructions;

import dev.stepline.schemas.InstructionColumnsCodec;
import java.util.List;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/**
 * What a SASS opcode does with memory.
 *
 * @param laneBytes what each lane moves; 0 when the opcode does not say
 * @param addressedLanes how many lanes, from the first, give an address
 */
record Opcode(
    String mnemonic,
    Space space,
    boolean reads,
    boolean writes,
    int laneBytes,
    int addressedLanes) {
  private static final int MATRIX_ROWS = 8;
  private static final int MATRIX_ROW_BYTES = 16;
  private static final Pattern WIDTH = Pattern.compile("[USF]?(8|16|32|64|128|256)");

  private static final Pattern TEXTURE = Pattern.compile("TEX.?|TLD.*|SU(LD|ST|ATOM|RED)");

  /** The letters after a plain copy are its destination and its source. */
  private static final Pattern BULK_READ = Pattern.compile("UTMALDG|UBLKCP\\.S\\.G");

  private static final Pattern BULK_WRITE = Pattern.compile("UTMA(STG|REDG)|UBLK(CP|RED)\\.G\\.S");

  enum Space {
    NONE,
    GLOBAL,
    SHARED,
    LOCAL,
    /** Any of the three, by its address. */
    GENERIC,
    /** Read from global memory, and written to shared memory at an address that is not kept. */
    GLOBAL_TO_SHARED,
    /** A whole tile, copied between global and shared memory with no part for the lanes. */
    BULK,
    /** A texture or a surface, at addresses that no tracer gives. */
    UNSIZED
  }

  static Opcode of(String text) {
    List<String> parts = List.of(text.split("\\.", -1));
    String mnemonic = parts.get(0);
    if (BULK_READ.matcher(text).lookingAt() || BULK_WRITE.matcher(text).lookingAt()) {
      boolean reads = BULK_READ.matcher(text).lookingAt();
      return new Opcode(mnemonic, Space.BULK, reads, !reads, 0, 1);
    }
    boolean atomic = mnemonic.startsWith("ATOM");
    boolean matrix = mnemonic.equals("LDSM") || mnemonic.equals("STSM");
    return new Opcode(
        mnemonic,
        spaceOf(mnemonic),
        atomic || mnemonic.startsWith("LD"),
        !mnemonic.startsWith("LD"),
        matrix ? MATRIX_ROW_BYTES : widthOf(parts),
        matrix ? MATRIX_ROWS * matricesOf(parts) : InstructionColumnsCodec.LANES);
  }

  private static Space spaceOf(String mnemonic) {
    return switch (mnemonic) {
      case "LDG", "STG", "ATOMG", "RED", "REDG" -> Space.GLOBAL;
      case "LDS", "STS", "ATOMS", "LDSM", "STSM" -> Space.SHARED;
      case "LDL", "STL" -> Space.LOCAL;
      case "LD", "ST", "ATOM" -> Space.GENERIC;
      case "LDGSTS" -> Space.GLOBAL_TO_SHARED;
      default -> TEXTURE.matcher(mnemonic).matches() ? Space.UNSIZED : Space.NONE;
    };
  }

  /** Accel-Sim's own width misses the signed and floating types, and gives those 4 bytes. */
  private static int widthOf(List<String> parts) {
    for (String part : parts) {
      Matcher width = WIDTH.matcher(part);
      if (width.matches()) {
        return Integer.parseInt(width.group(1)) / Byte.SIZE;
      }
    }
    return 0;
  }

  /** As in {@code LDSM.16.M88.4}. */
  private static int matricesOf(List<String> parts) {
    return parts.contains("4") ? 4 : parts.contains("2") ? 2 : 1;
  }
}
