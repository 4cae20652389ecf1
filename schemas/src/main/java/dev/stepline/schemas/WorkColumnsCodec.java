package dev.stepline.schemas;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.Objects.requireNonNull;

import dev.stepline.schemas.avro.WorkColumns;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.function.Consumer;
import org.apache.avro.Schema;
import org.jspecify.annotations.Nullable;

/**
 * The layout of {@link WorkColumns}. "Previous" is 0 for the first row.
 *
 * <pre>
 * flags         bits 0-3 the kind's code, 4 no launch record, 5 first of its launch, 6 untimed
 * launchNs      less the previous row's
 * startNs       less the previous row's end
 * name, geometry, operator, inputDims
 *               1 + the index in the dictionary; 0 for none
 * launchCostNs, durationNs, device, stream, sizeBytes
 *               the value
 * </pre>
 */
public final class WorkColumnsCodec {
  public static final int MOST_ROWS = 4096;

  /** At three bytes a character, a full dictionary and full columns stay under 512 KB. */
  private static final int DICTIONARY_CHARS = 64 * 1024;

  static final int KIND_BITS = 0xF;
  static final int NO_LAUNCH = 1 << 4;
  static final int FIRST_OF_LAUNCH = 1 << 5;
  static final int UNTIMED = 1 << 6;

  private WorkColumnsCodec() {}

  /** Builds one batch. */
  public static final class Encoder {
    private final List<String> dictionary = new ArrayList<>();

    /** Of the dictionary's first entries. It is filled in only when a text has to be looked up. */
    private final Map<String, Integer> references = new HashMap<>();

    private int indexedEntries;
    private boolean severalSources;
    private final LongColumn.Writer flags = new LongColumn.Writer();
    private final LongColumn.Writer name = new LongColumn.Writer();
    private final LongColumn.Writer launch = new LongColumn.Writer();
    private final LongColumn.Writer launchCost = new LongColumn.Writer();
    private final LongColumn.Writer start = new LongColumn.Writer();
    private final LongColumn.Writer duration = new LongColumn.Writer();
    private final LongColumn.Writer device = new LongColumn.Writer();
    private final LongColumn.Writer stream = new LongColumn.Writer();
    private final LongColumn.Writer geometry = new LongColumn.Writer();
    private final LongColumn.Writer size = new LongColumn.Writer();
    private final LongColumn.Writer operator = new LongColumn.Writer();
    private final LongColumn.Writer inputDims = new LongColumn.Writer();
    private int rows;
    private int dictionaryChars;
    private long previousLaunchNs;
    private long previousEndNs;
    private @Nullable WorkRows source;
    private int[] ownReferences = new int[0];

    public void add(GpuOp op) {
      severalSources = true;
      flags.add(
          op.kind().code()
              | (op.launched() ? 0 : NO_LAUNCH)
              | (op.firstOfLaunch() ? FIRST_OF_LAUNCH : 0)
              | (op.timed() ? 0 : UNTIMED));
      name.add(reference(op.name()));
      launch.add(op.launchNs() - previousLaunchNs);
      launchCost.add(op.launchCostNs());
      start.add(op.startNs() - previousEndNs);
      duration.add(op.durationNs());
      device.add(op.device());
      stream.add(op.stream());
      geometry.add(reference(op.geometry()));
      size.add(op.sizeBytes());
      operator.add(reference(op.operator()));
      inputDims.add(reference(op.inputDims()));
      previousLaunchNs = op.launchNs();
      previousEndNs = op.endNs();
      rows++;
    }

    /** As {@code add(from.op(row))}, but a text is looked up at most once for a source. */
    public void add(WorkRows from, int row) {
      if (from != source) {
        severalSources = rows > 0;
        source = from;
        ownReferences = new int[from.dictionarySize() + 1];
      }
      WorkRows.Rest rest = from.rest();
      flags.add(from.flags(row));
      name.add(ownReference(from, from.nameReference(row)));
      launch.add(rest.launchesNs()[row] - previousLaunchNs);
      launchCost.add(rest.launchCostsNs()[row]);
      start.add(from.startNs(row) - previousEndNs);
      duration.add(from.durationNs(row));
      device.add(rest.devices()[row]);
      stream.add(rest.streams()[row]);
      geometry.add(ownReference(from, rest.geometries()[row]));
      size.add(from.sizeBytes(row));
      operator.add(ownReference(from, rest.operators()[row]));
      inputDims.add(ownReference(from, rest.inputDims()[row]));
      previousLaunchNs = rest.launchesNs()[row];
      previousEndNs = from.endNs(row);
      rows++;
    }

    private int ownReference(WorkRows from, long reference) {
      if (reference != 0 && ownReferences[(int) reference] == 0) {
        String text = requireNonNull(from.text(reference));
        ownReferences[(int) reference] = severalSources ? reference(text) : append(text);
      }
      return ownReferences[(int) reference];
    }

    public int rows() {
      return rows;
    }

    public boolean isFull() {
      return rows >= MOST_ROWS || dictionaryChars >= DICTIONARY_CHARS;
    }

    public WorkColumns build() {
      return new WorkColumns(
          rows,
          new ArrayList<>(dictionary),
          flags.toBytes(),
          name.toBytes(),
          launch.toBytes(),
          launchCost.toBytes(),
          start.toBytes(),
          duration.toBytes(),
          device.toBytes(),
          stream.toBytes(),
          geometry.toBytes(),
          size.toBytes(),
          operator.toBytes(),
          inputDims.toBytes());
    }

    private int reference(@Nullable String text) {
      if (text == null) {
        return 0;
      }
      while (indexedEntries < dictionary.size()) {
        references.putIfAbsent(dictionary.get(indexedEntries), ++indexedEntries);
      }
      Integer known = references.get(text);
      return known != null ? known : append(text);
    }

    private int append(String text) {
      dictionaryChars += text.length();
      dictionary.add(text);
      return dictionary.size();
    }
  }

  /** Cuts rows into full batches as they come. */
  public static final class Chunker implements Consumer<GpuOp> {
    private final Consumer<WorkColumns> chunks;
    private Encoder encoder = new Encoder();

    public Chunker(Consumer<WorkColumns> chunks) {
      this.chunks = chunks;
    }

    @Override
    public void accept(GpuOp op) {
      encoder.add(op);
      if (encoder.isFull()) {
        flush();
      }
    }

    public void add(WorkRows from, int row) {
      encoder.add(from, row);
      if (encoder.isFull()) {
        flush();
      }
    }

    public void flush() {
      if (encoder.rows() > 0) {
        chunks.accept(encoder.build());
        encoder = new Encoder();
      }
    }
  }

  /** One batch of rows that are known to fit in one. */
  public static WorkColumns encode(List<GpuOp> ops) {
    Encoder encoder = new Encoder();
    ops.forEach(encoder::add);
    return encoder.build();
  }

  /** The rows, or a {@link BadInputException} when the columns do not make sense. */
  public static List<GpuOp> decode(WorkColumns columns) {
    WorkRows rows = new WorkRows(columns).check();
    List<GpuOp> ops = new ArrayList<>(rows.size());
    for (int row = 0; row < rows.size(); row++) {
      ops.add(rows.op(row));
    }
    return ops;
  }

  /** The last row's launch time, without decoding the rest. */
  public static long lastLaunchNs(WorkColumns columns) {
    var launch = new LongColumn.Reader(columns.getLaunchNs());
    long launchNs = 0;
    for (int row = 0; row < columns.getRows(); row++) {
      launchNs += launch.next();
    }
    return launchNs;
  }

  /** A close upper bound on the encoded size, short of encoding it. */
  public static int sizeBytes(WorkColumns columns) {
    int bytes = 64;
    for (String text : columns.getDictionary()) {
      bytes += text.getBytes(UTF_8).length + 3;
    }
    for (Schema.Field field : columns.getSchema().getFields()) {
      if (columns.get(field.pos()) instanceof ByteBuffer column) {
        bytes += column.remaining();
      }
    }
    return bytes;
  }
}
