package dev.stepline.producers.nvbit;

import dev.stepline.schemas.BadInputException;
import dev.stepline.schemas.InstructionColumnsCodec;
import dev.stepline.schemas.Text;
import dev.stepline.schemas.WarpInstruction;
import java.util.List;
import java.util.regex.Pattern;

/**
 * Parses Accel-Sim's instruction lines: {@code [x y z warp] [sm slot] [line] PC mask count
 * registers opcode count registers width [mode addresses] [immediate]}. The header does not say
 * which columns come first, and its own description can be wrong, so a file's first line decides.
 */
final class InstructionLine {
  private static final int WARP_COLUMNS = 4;
  private static final int MOST_LEADING_COLUMNS = 7;
  private static final int MOST_REGISTERS = 32;
  private static final Pattern REGISTER = Pattern.compile("U?[RP](\\d+|Z|T)");
  private static final Pattern OPCODE = Pattern.compile("[A-Z][\\w.]*");

  private final Fields fields = new Fields();
  private int leadingColumns = -1;

  /** Forgets the layout of the file before. */
  void beginFile() {
    leadingColumns = -1;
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
    int accessBytes = fields.count("a width", InstructionColumnsCodec.MOST_ACCESS_BYTES);
    if (mask >>> InstructionColumnsCodec.LANES != 0) {
      throw new BadInputException("its mask has over 32 lanes");
    }
    into.set(opcode, counter, (int) mask, accessBytes);
    // With no lane active, what follows is a placeholder.
    if (into.hasAddresses()) {
      readAddresses(into.addresses(), into.lanes());
    }
    if (mask != 0 && fields.hasMore()) {
      fields.skip(1, "the immediate");
      if (fields.hasMore()) {
        throw new BadInputException("it has more fields than its mask and width allow");
      }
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
