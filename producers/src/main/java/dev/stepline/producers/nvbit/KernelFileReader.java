package dev.stepline.producers.nvbit;

import dev.stepline.schemas.BadInputException;
import dev.stepline.schemas.Geometry;
import dev.stepline.schemas.Text;
import dev.stepline.schemas.WarpInstruction;
import dev.stepline.schemas.avro.TraceState;
import dev.stepline.schemas.avro.TracedLaunch;
import java.io.IOException;
import java.util.function.Supplier;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** Reads Accel-Sim's kernel files, raw or grouped, and tells whether each is whole. */
final class KernelFileReader {

  /** The tracer puts lines with such opcodes round a spin lock. They are no instructions. */
  private static final String SPIN_MARK = "REPLAY_";

  private final InstructionLine parser;
  private final Lines lines;
  private final LaunchWriter out;
  private final KernelHeader header = new KernelHeader();
  private final CopyPairs copies = new CopyPairs();
  private final WarpInstruction row = new WarpInstruction();
  private final Fields fields = new Fields();
  private TracedLaunch launch;
  private boolean begun;
  private long instructionLines;
  private long copyLines;
  private long exitedThreads;
  private long blocks;
  private boolean inBlock;
  private long linesLeftInWarp;
  private boolean shortWarp;
  private boolean endsMidLine;

  KernelFileReader(InstructionLine parser, Lines lines, TracedLaunch listed, LaunchWriter out) {
    this.parser = parser;
    this.lines = lines;
    this.launch = listed;
    this.out = out;
  }

  /** The tracer's own count is asked for last, since it is written after the kernel's lines. */
  void read(Supplier<ListedLaunch> listing) throws IOException {
    try {
      while (lines.next()) {
        readLine();
      }
    } catch (BadInputException | IOException e) {
      if (begun) {
        out.end(TraceState.CUT, "its file cannot be read after line " + (lines.number() - 1));
      }
      throw e;
    }
    begin();
    end(listing.get());
  }

  private void readLine() {
    fields.open(lines, lines.start());
    if (!fields.hasMore()) {
      return;
    }
    byte first = fields.peek();
    if (first == '-' && !begun) {
      if (lines.isTerminated()) {
        header.add(lines.line());
      }
    } else if (first == '#'
        || first == 't'
        || first == 'w'
        || first == 'i'
        || (first == 'c' && lines.line().startsWith("cluster"))) {
      readGrouping(lines.line());
    } else {
      begin();
      readInstruction();
    }
  }

  private void readGrouping(String line) {
    if (line.startsWith("insts")) {
      shortWarp |= linesLeftInWarp > 0;
      String count = line.substring(line.indexOf('=') + 1).strip();
      linesLeftInWarp = count.matches("\\d{1,18}") ? Long.parseLong(count) : 0;
    } else if (line.equals("#BEGIN_TB")) {
      inBlock = true;
    } else if (line.equals("#END_TB")) {
      inBlock = false;
      blocks++;
    } else if (lines.isTerminated()
        && Stream.of("#", "thread block", "warp", "cluster").noneMatch(line::startsWith)) {
      throw new BadInputException(
          "line "
              + lines.number()
              + ": it is not an instruction: '"
              + Text.shorten(line, 60)
              + "'");
    }
  }

  private void readInstruction() {
    try {
      parser.parse(lines, row);
      linesLeftInWarp--;
      String opcode = row.opcode();
      if (opcode.startsWith(SPIN_MARK)) {
        return;
      }
      instructionLines++;
      if (opcode.startsWith("EXIT")) {
        exitedThreads += row.lanes();
      } else if (CopyPairs.isCopy(opcode)) {
        copyLines++;
        if (parser.namesWarps() && copies.isFirst(parser.warpOf(lines))) {
          return;
        }
      }
    } catch (BadInputException e) {
      if (lines.line().contains(" " + SPIN_MARK) && lines.isTerminated()) {
        // A mark lacks the optional columns.
        linesLeftInWarp--;
        return;
      } else if (lines.isTerminated()) {
        throw BadInputException.of("line " + lines.number(), e);
      }
      endsMidLine = true;
      return;
    }
    out.add(row);
  }

  private void begin() {
    if (begun) {
      return;
    } else if (!header.hasName() && lines.isTerminated() && lines.number() > 0) {
      throw new BadInputException(
          "it does not begin with '" + KernelHeader.FIRST_KEY + " = ', as a tracer's file does");
    }
    parser.beginFile(header.version());
    launch = header.describe(launch);
    out.begin(launch);
    begun = true;
  }

  private void end(ListedLaunch listed) {
    String cut = whyCut(listed);
    Geometry geometry = Geometry.of(launch.getGeometry());
    if (cut != null) {
      out.end(TraceState.CUT, cut);
    } else if (listed.reportedLines() != null
        || allExited()
        || (geometry != null && blocks == geometry.blocks())) {
      out.end(TraceState.WHOLE, null);
    } else {
      out.end(
          TraceState.UNSURE, "not every thread is seen to exit, and no stats file gives its count");
    }
  }

  private @Nullable String whyCut(ListedLaunch listed) {
    if (lines.isPackingCut()) {
      return "its compressed file is cut off";
    } else if (endsMidLine) {
      return "its file ends in the middle of a line";
    } else if (inBlock || shortWarp || linesLeftInWarp > 0) {
      return "its file lacks the end of a thread block";
    } else if (allExited()) {
      // Whatever the stats say: a tracer may leave out the turns of a spin lock.
      return null;
    }
    return whyShort(listed);
  }

  private @Nullable String whyShort(ListedLaunch listed) {
    Long reported = listed.reportedLines();
    // The tracer counted both lines of each copy, in 32 bits.
    long traced = instructionLines + (parser.namesWarps() ? 0 : copyLines);
    if (listed.isRunning()) {
      return "the tracer stopped while it ran";
    } else if (reported != null && traced < reported) {
      return "its file has "
          + Text.number(traced)
          + " of the "
          + Text.number(reported)
          + " lines that the tracer counted";
    }
    return instructionLines == 0 ? "its file has no instructions" : null;
  }

  private boolean allExited() {
    Geometry geometry = Geometry.of(launch.getGeometry());
    return geometry != null
        && exitedThreads > 0
        && exitedThreads == geometry.blocks() * geometry.blockThreads();
  }
}
