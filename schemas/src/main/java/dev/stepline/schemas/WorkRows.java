package dev.stepline.schemas;

import static java.util.Objects.requireNonNullElse;

import dev.stepline.schemas.avro.WorkColumns;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * The rows of {@link WorkColumns}, with no object for each. What most readers need is decoded at
 * once, and any other column when it is first asked for. A column that makes no sense gives a
 * {@link BadInputException} then, so {@link #check} what comes from outside.
 */
public final class WorkRows {
  private final WorkColumns columns;
  private final int size;
  private final String[] dictionary;
  private final long[] flags;
  private final long[] names;
  private final long[] startsNs;
  private final long[] durationsNs;
  private long @Nullable [] sizesBytes;
  private @Nullable Rest rest;

  /** The columns that only say where a row came from. */
  @SuppressWarnings("ArrayRecordComponent") // It is never compared or printed.
  record Rest(
      long[] launchesNs,
      long[] launchCostsNs,
      long[] devices,
      long[] streams,
      long[] geometries,
      long[] operators,
      long[] inputDims) {}

  public WorkRows(WorkColumns columns) {
    this.columns = columns;
    size = columns.getRows();
    if (size < 0 || size > WorkColumnsCodec.MOST_ROWS) {
      throw new BadInputException(
          "a batch holds 0 to " + WorkColumnsCodec.MOST_ROWS + " rows, not " + size);
    }
    dictionary = columns.getDictionary().toArray(String[]::new);
    flags = LongColumn.read(columns.getFlags(), size);
    names = references(columns.getName());
    durationsNs = LongColumn.read(columns.getDurationNs(), size);
    startsNs = LongColumn.read(columns.getStartNs(), size);
    for (int row = 1; row < size; row++) {
      startsNs[row] += endNs(row - 1);
    }
  }

  /** Decodes all that is left, so that nothing fails later. */
  public WorkRows check() {
    rest();
    sizesBytes();
    for (int row = 0; row < size; row++) {
      kind(row);
    }
    return this;
  }

  public WorkColumns columns() {
    return columns;
  }

  public int size() {
    return size;
  }

  public GpuOp.Kind kind(int row) {
    return GpuOp.Kind.ofCode(flags(row) & WorkColumnsCodec.KIND_BITS);
  }

  public boolean launched(int row) {
    return (flags(row) & WorkColumnsCodec.NO_LAUNCH) == 0;
  }

  public boolean firstOfLaunch(int row) {
    return (flags(row) & WorkColumnsCodec.FIRST_OF_LAUNCH) != 0;
  }

  public boolean timed(int row) {
    return (flags(row) & WorkColumnsCodec.UNTIMED) == 0;
  }

  public @Nullable Counter fault(int row) {
    return GpuOp.faultOf(kind(row), timed(row), launched(row));
  }

  public long startNs(int row) {
    return startsNs[row];
  }

  public long durationNs(int row) {
    return durationsNs[row];
  }

  public long endNs(int row) {
    return startsNs[row] + durationsNs[row];
  }

  public long launchNs(int row) {
    return rest().launchesNs()[row];
  }

  public long launchCostNs(int row) {
    return rest().launchCostsNs()[row];
  }

  public long sizeBytes(int row) {
    return sizesBytes()[row];
  }

  public String name(int row) {
    return requireNonNullElse(text(names[row]), "");
  }

  /** The count and time of the kernels by name, in the order of each name's first row. */
  public List<KernelTotal> kernelTotals() {
    int[] counts = new int[dictionary.length + 1];
    long[] totalsNs = new long[counts.length];
    List<Integer> firstRows = new ArrayList<>();
    for (int row = 0; row < size; row++) {
      if (kind(row) == GpuOp.Kind.KERNEL) {
        if (counts[(int) names[row]]++ == 0) {
          firstRows.add(row);
        }
        totalsNs[(int) names[row]] += durationsNs[row];
      }
    }
    List<KernelTotal> totals = new ArrayList<>(firstRows.size());
    for (int row : firstRows) {
      totals.add(new KernelTotal(name(row), counts[(int) names[row]], totalsNs[(int) names[row]]));
    }
    return totals;
  }

  public GpuOp op(int row) {
    Rest other = rest();
    return new GpuOp(
        kind(row),
        name(row),
        launched(row),
        firstOfLaunch(row),
        other.launchesNs()[row],
        other.launchCostsNs()[row],
        timed(row),
        startsNs[row],
        durationsNs[row],
        (int) other.devices()[row],
        other.streams()[row],
        text(other.geometries()[row]),
        sizeBytes(row),
        text(other.operators()[row]),
        text(other.inputDims()[row]));
  }

  int flags(int row) {
    return (int) flags[row];
  }

  /** Equal names in one batch mostly share it. It is at most the dictionary's size. */
  public long nameReference(int row) {
    return names[row];
  }

  public int dictionarySize() {
    return dictionary.length;
  }

  @Nullable String text(long reference) {
    return reference == 0 ? null : dictionary[(int) reference - 1];
  }

  Rest rest() {
    if (rest == null) {
      rest = decodeRest();
    }
    return rest;
  }

  private Rest decodeRest() {
    long[] launchesNs = LongColumn.read(columns.getLaunchNs(), size);
    for (int row = 1; row < size; row++) {
      launchesNs[row] += launchesNs[row - 1];
    }
    return new Rest(
        launchesNs,
        LongColumn.read(columns.getLaunchCostNs(), size),
        LongColumn.read(columns.getDevice(), size),
        LongColumn.read(columns.getStream(), size),
        references(columns.getGeometry()),
        references(columns.getOperator()),
        references(columns.getInputDims()));
  }

  private long[] sizesBytes() {
    if (sizesBytes == null) {
      sizesBytes = LongColumn.read(columns.getSizeBytes(), size);
    }
    return sizesBytes;
  }

  private long[] references(ByteBuffer column) {
    long[] references = LongColumn.read(column, size);
    for (long reference : references) {
      if (reference < 0 || reference > dictionary.length) {
        throw new BadInputException("a row names an entry that the dictionary lacks");
      }
    }
    return references;
  }
}
