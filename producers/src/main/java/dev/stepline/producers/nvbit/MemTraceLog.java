package dev.stepline.producers.nvbit;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.stepline.producers.input.Limits;
import dev.stepline.schemas.BadInputException;
import dev.stepline.schemas.Batches;
import dev.stepline.schemas.Geometry;
import dev.stepline.schemas.InstructionColumnsCodec;
import dev.stepline.schemas.Text;
import dev.stepline.schemas.WarpInstruction;
import dev.stepline.schemas.avro.TraceState;
import dev.stepline.schemas.avro.TracedLaunch;
import java.io.IOException;
import java.nio.file.Path;
import java.util.ArrayDeque;
import java.util.Arrays;
import java.util.Deque;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.function.Function;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.jspecify.annotations.Nullable;

/**
 * The output of NVBit's mem_trace tool, amid the program's own. It has memory instructions only.
 */
final class MemTraceLog implements TracerOutput {
  static final String MARK = "MEMTRACE: ";

  private static final byte[] RECORD_MARK = (MARK + "CTX ").getBytes(UTF_8);
  private static final int MOST_WORD_CHARS = 100;

  /** The log gives no width. The analysis takes it from the opcode where that has one. */
  private static final int USUAL_BYTES = 4;

  private static final Pattern LAUNCH =
      Pattern.compile(
          "Kernel name (.*) - grid launch id (\\d{1,15}) - grid size (\\S+) - block size (\\S+) - nregs (\\d{1,9})");

  private final Path file;
  private final Fields fields = new Fields();
  private final WarpInstruction row = new WarpInstruction();
  private final Map<String, Context> contexts = new LinkedHashMap<>();
  private long firstLaunchId = -1;
  private long lastLaunchId;

  /** Some versions print a launch's id after counting it, so that its records have one less. */
  private long idShift = -1;

  /** Records are printed by another thread, so later launches can be announced before them. */
  private static final class Context {
    final Deque<TracedLaunch> announced = new ArrayDeque<>();
    final CopyPairs copies = new CopyPairs();
    @Nullable LaunchWriter out;
    long openId = -1;
  }

  MemTraceLog(Path file) {
    this.file = file;
  }

  @Override
  public Path path() {
    return file;
  }

  @Override
  public String format() {
    return "nvbit-mem-trace";
  }

  @Override
  public List<Path> files() {
    return List.of(file);
  }

  @Override
  public void read(Function<String, LaunchWriter> writers, Growth growth) {
    try (Lines lines = new Lines(growth.open(file, () -> false))) {
      boolean cut = false;
      while (lines.next()) {
        cut = !readLine(lines, writers);
      }
      for (Context context : contexts.values()) {
        end(context, cut || lines.isPackingCut());
      }
      if (contexts.values().stream().allMatch(context -> context.out == null)) {
        throw new BadInputException("mem_trace recorded no memory instruction");
      }
    } catch (IOException | BadInputException e) {
      throw BadInputException.of(file, e);
    }
  }

  /** False for a last line that is cut off. */
  private boolean readLine(Lines lines, Function<String, LaunchWriter> writers) {
    int from = afterMark(lines);
    if (from < 0) {
      // It may have been cut within the mark.
      return lines.isTerminated()
          || !(MARK + "CTX ").startsWith(lines.line())
          || lines.line().isEmpty();
    }
    try {
      fields.open(lines, from);
      String name = fields.word("a context", MOST_WORD_CHARS);
      fields.skip(1, "the kind of line");
      String kind = fields.word("the kind of line", MOST_WORD_CHARS);
      if (kind.equals("LAUNCH")) {
        announce(contextOf(name), lines.line());
      } else if (kind.equals("grid_launch_id")) {
        readRecord(name, writers);
      } else {
        return lines.isTerminated();
      }
      return true;
    } catch (BadInputException e) {
      if (lines.isTerminated()) {
        throw BadInputException.of("line " + lines.number(), e);
      }
      return false;
    }
  }

  private static int afterMark(Lines lines) {
    byte[] bytes = lines.bytes();
    for (int at = lines.start(); at + RECORD_MARK.length <= lines.end(); at++) {
      if (bytes[at] == RECORD_MARK[0]
          && Arrays.equals(
              bytes, at, at + RECORD_MARK.length, RECORD_MARK, 0, RECORD_MARK.length)) {
        return at + RECORD_MARK.length;
      }
    }
    return -1;
  }

  private Context contextOf(String name) {
    if (contexts.size() > Limits.GPUS) {
      throw Limits.exceeded("the log has", Limits.GPUS, "contexts");
    }
    return contexts.computeIfAbsent(name, key -> new Context());
  }

  private void announce(Context context, String line) {
    Matcher launch = LAUNCH.matcher(line);
    if (!launch.find()) {
      throw new BadInputException("its launch lacks a name, an id, a grid or a block");
    } else if (context.announced.size() == Batches.MOST_TRACED_LAUNCHES) {
      throw Limits.exceeded("with it the trace has", Batches.MOST_TRACED_LAUNCHES, "launches");
    }
    long id = Long.parseLong(launch.group(2));
    if (firstLaunchId >= 0 && id <= lastLaunchId) {
      throw new BadInputException(
          "launch "
              + id
              + " comes after launch "
              + lastLaunchId
              + "; give each process's log by itself");
    }
    lastLaunchId = id;
    firstLaunchId = firstLaunchId < 0 ? id : firstLaunchId;
    Geometry geometry = Geometry.of(launch.group(3) + "," + launch.group(4));
    context.announced.add(
        TracedLaunch.newBuilder()
            .setKernelId(id)
            .setName(LaunchWriter.limited(launch.group(1)))
            .setGeometry(geometry == null ? null : geometry.text())
            .setFile(Text.shorten(String.valueOf(file.getFileName()), 200))
            .setState(TraceState.OPEN)
            .setMemoryOnly(true)
            .setRegisters(Integer.valueOf(launch.group(5)))
            .build());
  }

  /**
   * {@code 0 - CTA 1,0,0 - warp 4 - LDG.E - }, then an address for each lane, 0 for an idle one.
   */
  private void readRecord(String name, Function<String, LaunchWriter> writers) {
    long id = fields.decimal("a launch id");
    fields.skip(2, "the block");
    String block = fields.word("a block", MOST_WORD_CHARS);
    fields.skip(2, "the warp");
    long warp = fields.decimal("a warp");
    fields.skip(1, "the opcode");
    String opcode = fields.word("an opcode", InstructionColumnsCodec.MOST_OPCODE_CHARS);
    fields.skip(1, "the addresses");
    int mask = 0;
    for (int lane = 0; lane < InstructionColumnsCodec.LANES; lane++) {
      long address = fields.hex("an address for each of 32 lanes");
      if (address != 0) {
        row.addresses()[Integer.bitCount(mask)] = address;
        mask |= 1 << lane;
      }
    }
    row.set(opcode, 0, mask, BulkCopies.isOne(opcode) ? 0 : USUAL_BYTES);
    if (idShift < 0) {
      idShift = firstLaunchId == 0 || id == lastLaunchId ? 0 : 1;
    }
    Context context = contextOf(name);
    LaunchWriter out = context.out != null ? context.out : writers.apply(name);
    context.out = out;
    moveTo(context, out, id + idShift);
    if (!CopyPairs.isCopy(opcode) || !context.copies.isFirst(block + " " + warp)) {
      out.add(row);
    }
  }

  private static void moveTo(Context context, LaunchWriter out, long id) {
    if (id == context.openId) {
      return;
    } else if (context.announced.stream().noneMatch(launch -> launch.getKernelId() == id)) {
      throw new BadInputException(
          id < context.openId
              ? "the records of several launches are mixed"
              : "its launch has no LAUNCH line");
    } else if (context.openId >= 0) {
      out.end(TraceState.WHOLE, null);
    }
    while (context.announced.element().getKernelId() < id) {
      out.list(context.announced.remove(), TraceState.UNTRACED, null);
    }
    out.begin(context.announced.remove());
    context.openId = id;
  }

  private static void end(Context context, boolean cut) {
    LaunchWriter out = context.out;
    if (out != null) {
      out.end(
          cut ? TraceState.CUT : TraceState.WHOLE,
          cut ? "the log ends in the middle of a line" : null);
      context.announced.forEach(launch -> out.list(launch, TraceState.UNTRACED, null));
    }
  }
}
