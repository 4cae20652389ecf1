package dev.stepline.producers.nvbit;

import dev.stepline.schemas.BadInputException;
import dev.stepline.schemas.InstructionColumnsCodec;
import dev.stepline.schemas.Text;
import dev.stepline.schemas.WarpInstruction;
import java.util.Arrays;
import java.util.List;
import java.util.regex.Pattern;

/**
 * Parses Accel-Sim's instruction lines: {@code [x y z warp] [cluster] [sm slot] [line] PC mask
 * count registers opcode count registers width [mode addresses] [immediates] [values]}. The header
 * does not say which columns come first, and its own description can be wrong, so a file's first
 * line decides.
 */
final class InstructionLine {
  private static final int WARP_COLUMNS = 4;
  private static final int MOST_LEADING_COLUMNS = 14;
  private static final int MOST_REGISTERS = 32;
  private static final int MOST_LANE_BYTES = 1024;
  private static final int TWO_IMMEDIATES_VERSION = 5;
  private static final int VALUES_VERSION = 6;
  private static final Pattern REGISTER = Pattern.compile("U?[RP](\\d+|Z|T)");
  private static final Pattern OPCODE = Pattern.compile("[A-Z][\\w.]*");

  private final Fields fields = new Fields();
  private int leadingColumns = -1;
  private int version;

  /** Forgets the layout of the file before. */
  void beginFile(int tracerVersion) {
    leadingColumns = -1;
    version = tracerVersion;
  }

  void parse(Lines line, WarpInstruction into) {
    if (leadingColumns < 0) {
      leadingColumns = leadingColumnsOf(line.line());
    }
    fields.open(line, line.start());
    fields.skip(leadingColumns, "the program counter");
    long counter = fields.hex("a program counter");
    long mask = fields.hex("a lane mask");
    fields.skip(fields.count("a count of registers", MOST_REGISTERS), "a register");
    String opcode = fields.word("an opcode", InstructionColumnsCodec.MOST_OPCODE_CHARS);
    fields.skip(fields.count("a count of registers", MOST_REGISTERS), "a register");
    if (mask >>> InstructionColumnsCodec.LANES != 0) {
      throw new BadInputException("its mask has over 32 lanes");
    } else if (BulkCopies.isOne(opcode)) {
      into.set(opcode, counter, (int) mask, BulkCopies.readBytes(fields));
      Arrays.fill(into.addresses(), 0);
      return;
    } else if (opcode.startsWith("GMMA", 1)) {
      // It has no addresses, and some tracers put a flag where the width would be.
      into.set(opcode, counter, (int) mask, 0);
      return;
    }
    into.set(opcode, counter, (int) mask, fields.count("a width", MOST_LANE_BYTES));
    if (into.hasAddresses()) {
      readAddresses(into.addresses(), into.lanes());
    }
    // With no lane active, what follows is a placeholder.
    if (mask != 0) {
      passEnd();
    }
  }

  private void passEnd() {
    for (int left = version < TWO_IMMEDIATES_VERSION ? 1 : 2;
        left > 0 && fields.hasMore() && fields.peek() <= '9';
        left--) {
      fields.skip(1, "an immediate");
    }
    if (version == VALUES_VERSION) {
      if (!fields.hasMore() || (fields.peek() != 'V' && fields.peek() != 'N')) {
        throw new BadInputException(
            "it lacks the Val or NoVal that follows the immediates in tracer version 6");
      }
    } else if (fields.hasMore()) {
      throw new BadInputException("it has more fields than its mask and width allow");
    }
  }

  private void readAddresses(long[] addresses, int lanes) {
    int mode = fields.count("an address mode of 0, 1 or 2", 2);
    addresses[0] = fields.hex("an address");
    long stride = mode == 1 ? fields.decimal("a stride") : 0;
    for (int lane = 1; lane < lanes; lane++) {
      if (mode == 0) {
        addresses[lane] = fields.hex("an address");
      } else {
        addresses[lane] =
            addresses[lane - 1] + (mode == 1 ? stride : fields.decimal("a step between lanes"));
      }
    }
  }

  /** Whether each line names its block and warp, as the tracer itself writes them. */
  boolean namesWarps() {
    return leadingColumns >= WARP_COLUMNS;
  }

  /** The block and warp of a line that names them. */
  List<Long> warpOf(Lines line) {
    fields.open(line, line.start());
    return List.of(
        fields.decimal("a block"),
        fields.decimal("a block"),
        fields.decimal("a block"),
        fields.decimal("a warp"));
  }

  /** The opcode is the first word that comes after a count and that many registers. */
  private static int leadingColumnsOf(String line) {
    List<String> words = List.of(line.split("\\s+", -1));
    int registers = 0;
    for (int i = 0; i < words.size(); i++) {
      boolean isRegister = REGISTER.matcher(words.get(i)).matches();
      int leading = i - registers - 3;
      if (!isRegister
          && leading >= 0
          && leading <= MOST_LEADING_COLUMNS
          && OPCODE.matcher(words.get(i)).matches()
          && words.get(i - registers - 1).equals(String.valueOf(registers))
          && words.get(i - registers - 2).length() > 1) {
        return leading;
      }
      registers = isRegister ? registers + 1 : 0;
    }
    throw new BadInputException("it is not an instruction: '" + Text.shorten(line, 60) + "'");
  }
}
