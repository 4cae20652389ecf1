package dev.stepline.schemas;

import dev.stepline.schemas.avro.InstructionColumns;
import java.util.Arrays;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;

/**
 * The layout of {@link InstructionColumns}. "Previous" is 0 for the first row.
 *
 * <pre>
 * opcode          the index in opcodes
 * programCounter  less the previous row's
 * idleLanes       a bit for each lane that is not active
 * accessBytes     what each lane reads or writes, or a whole bulk copy; 0 with no addresses
 * addresses       for each row with accessBytes and an active lane: the first lane's address less
 *                 the previous such row's. With more lanes, then 1 and the one step between them
 *                 all, or 0 and each lane's address less that of the lane before
 * </pre>
 */
public final class InstructionColumnsCodec {
  public static final int LANES = 32;
  public static final int MOST_ROWS = 16_384;
  public static final int MOST_OPCODE_CHARS = 100;
  public static final int MOST_ACCESS_BYTES = 1 << 20;

  private static final int MOST_OPCODES = 512;
  private static final int FULL_BYTES = 128 * 1024;

  private InstructionColumnsCodec() {}

  /** About what they take when encoded. */
  public static int sizeBytes(InstructionColumns columns) {
    return columns.getOpcodes().stream().mapToInt(opcode -> 1 + opcode.length()).sum()
        + columns.getOpcode().remaining()
        + columns.getProgramCounter().remaining()
        + columns.getIdleLanes().remaining()
        + columns.getAccessBytes().remaining()
        + columns.getAddresses().remaining();
  }

  /** Builds the columns of one part. */
  public static final class Encoder {
    private final Map<String, Integer> opcodes = new LinkedHashMap<>();
    private final LongColumn.Writer opcode = new LongColumn.Writer();
    private final LongColumn.Writer counter = new LongColumn.Writer();
    private final LongColumn.Writer idle = new LongColumn.Writer();
    private final LongColumn.Writer access = new LongColumn.Writer();
    private final LongColumn.Writer addresses = new LongColumn.Writer();
    private int rows;
    private long previousCounter;
    private long previousAddress;

    public void add(WarpInstruction row) {
      Integer known = opcodes.get(row.opcode());
      if (known == null) {
        known = opcodes.size();
        opcodes.put(row.opcode(), known);
      }
      opcode.add(known);
      counter.add(row.programCounter() - previousCounter);
      previousCounter = row.programCounter();
      idle.add(~row.mask());
      access.add(row.accessBytes());
      if (row.hasAddresses()) {
        addAddresses(row.addresses(), row.lanes());
      }
      rows++;
    }

    private void addAddresses(long[] each, int lanes) {
      addresses.add(each[0] - previousAddress);
      previousAddress = each[0];
      if (lanes == 1) {
        return;
      }
      long stride = each[1] - each[0];
      boolean even = true;
      for (int lane = 2; even && lane < lanes; lane++) {
        even = each[lane] - each[lane - 1] == stride;
      }
      addresses.add(even ? 1 : 0);
      for (int lane = 1; lane < (even ? 2 : lanes); lane++) {
        addresses.add(each[lane] - each[lane - 1]);
      }
    }

    public int rows() {
      return rows;
    }

    public boolean isFull() {
      return rows == MOST_ROWS
          || opcodes.size() == MOST_OPCODES
          || addresses.sizeBytes() + idle.sizeBytes() + counter.sizeBytes() >= FULL_BYTES;
    }

    public InstructionColumns build() {
      return new InstructionColumns(
          rows,
          List.copyOf(opcodes.keySet()),
          opcode.toBytes(),
          counter.toBytes(),
          idle.toBytes(),
          access.toBytes(),
          addresses.toBytes());
    }
  }

  /** Reads rows in order. Columns that make no sense give a {@link BadInputException}. */
  public static final class Decoder {
    private final String[] opcodes;
    private final LongColumn.Reader opcode;
    private final LongColumn.Reader counter;
    private final LongColumn.Reader idle;
    private final LongColumn.Reader access;
    private final LongColumn.Reader addresses;
    private long previousCounter;
    private long previousAddress;

    public Decoder(InstructionColumns columns) {
      opcodes = columns.getOpcodes().toArray(String[]::new);
      if (columns.getRows() < 0 || columns.getRows() > MOST_ROWS) {
        throw new BadInputException("a part holds 0 to " + MOST_ROWS + " instructions");
      } else if (opcodes.length > MOST_OPCODES
          || Arrays.stream(opcodes).anyMatch(each -> each.length() > MOST_OPCODE_CHARS)) {
        throw new BadInputException("a part's opcodes are too many, or too long");
      }
      opcode = new LongColumn.Reader(columns.getOpcode());
      counter = new LongColumn.Reader(columns.getProgramCounter());
      idle = new LongColumn.Reader(columns.getIdleLanes());
      access = new LongColumn.Reader(columns.getAccessBytes());
      addresses = new LongColumn.Reader(columns.getAddresses());
    }

    /** Fills in the next row, and gives the index of its opcode. */
    public int next(WarpInstruction row) {
      long index = opcode.next();
      long accessBytes = access.next();
      if (index < 0 || index >= opcodes.length) {
        throw new BadInputException("a row names an opcode that the part lacks");
      } else if (accessBytes < 0 || accessBytes > MOST_ACCESS_BYTES) {
        throw new BadInputException("a lane accesses up to " + MOST_ACCESS_BYTES + " bytes");
      }
      previousCounter += counter.next();
      row.set(opcodes[(int) index], previousCounter, ~(int) idle.next(), (int) accessBytes);
      if (row.hasAddresses()) {
        readAddresses(row.addresses(), row.lanes());
      }
      return (int) index;
    }

    private void readAddresses(long[] each, int lanes) {
      previousAddress += addresses.next();
      each[0] = previousAddress;
      boolean even = lanes > 1 && addresses.next() == 1;
      long stride = even ? addresses.next() : 0;
      for (int lane = 1; lane < lanes; lane++) {
        each[lane] = each[lane - 1] + (even ? stride : addresses.next());
      }
    }
  }
}
