package dev.stepline.producers.nvbit;

import dev.stepline.schemas.InstructionColumnsCodec;

/** The instructions of the tensor memory accelerator, which copy a whole tile each. */
final class BulkCopies {
  private static final int MOST_ELEMENT_BYTES = 1024;

  private BulkCopies() {}

  static boolean isOne(String opcode) {
    return opcode.startsWith("UTMA") || opcode.startsWith("UBLK");
  }

  /**
   * The bytes of a copy, or 0 from a tracer that does not tell. Accel-Sim 2 writes {@code width
   * barrier multicast [blocks] bytes outside mode [base] elements addresses}; the elements are
   * those inside the tensor.
   */
  static int readBytes(Fields fields) {
    long elementBytes = fields.count("a width", MOST_ELEMENT_BYTES);
    if (!fields.isPrefixedHexNext()) {
      return 0;
    }
    fields.skip(1, "a barrier");
    fields.skip(2 + fields.count("a multicast flag", 1), "a count of bytes");
    fields.skip(fields.count("an address mode of 3 or 4", 4) == 4 ? 1 : 0, "an address");
    return (int) elementBytes
        * fields.count(
            "a count of elements",
            (int) (InstructionColumnsCodec.MOST_ACCESS_BYTES / Math.max(1, elementBytes)));
  }
}
