package dev.stepline.analysis.instructions;

import dev.stepline.schemas.InstructionColumnsCodec;
import dev.stepline.schemas.WarpInstruction;
import dev.stepline.schemas.avro.InstructionColumns;
import dev.stepline.schemas.avro.InstructionCounts;
import dev.stepline.schemas.avro.MemoryTraffic;
import dev.stepline.schemas.avro.TracedLaunch;
import java.util.LinkedHashMap;
import java.util.Locale;
import java.util.Map;

/** Adds the rows of a launch's parts to its counts. */
public final class InstructionTally {
  /** Of shared or local memory among generic addresses. */
  private static final long WINDOW_BYTES = 1 << 24;

  private static final int MOST_MNEMONICS = 400;
  private static final int MOST_SITES = 32;
  private static final String OTHER_MNEMONICS = "other";

  private final TracedLaunch launch;
  private final InstructionCounts counts;
  private final WarpInstruction row = new WarpInstruction();
  private final Sectors sectors = new Sectors();
  private final Banks banks = new Banks();
  private final Map<Site, long[]> wastedBySite = new LinkedHashMap<>();

  private record Site(String opcode, long programCounter) {}

  private InstructionTally(TracedLaunch launch, InstructionCounts counts) {
    this.launch = launch;
    this.counts = counts;
  }

  /** Throws {@link BadInputException} for columns that make no sense, with some rows added. */
  public static void add(
      TracedLaunch launch, InstructionColumns columns, InstructionCounts counts) {
    new InstructionTally(launch, counts).add(columns);
  }

  private void add(InstructionColumns columns) {
    InstructionColumnsCodec.Decoder rows = new InstructionColumnsCodec.Decoder(columns);
    Opcode[] opcodes = columns.getOpcodes().stream().map(Opcode::of).toArray(Opcode[]::new);
    long[] uses = new long[opcodes.length];
    long lanes = 0;
    long idle = 0;
    for (int left = columns.getRows(); left > 0; left--) {
      int index = rows.next(row);
      uses[index]++;
      lanes += row.lanes();
      idle += row.mask() == 0 ? 1 : 0;
      Opcode.Space space = opcodes[index].space();
      if (row.mask() != 0
          && (space == Opcode.Space.UNSIZED
              || (space == Opcode.Space.BULK && row.accessBytes() == 0))) {
        counts.setUnsizedInstructions(counts.getUnsizedInstructions() + 1);
      } else if (row.hasAddresses()) {
        addAccess(opcodes[index]);
      }
    }
    counts.setInstructions(counts.getInstructions() + columns.getRows());
    counts.setIdleInstructions(counts.getIdleInstructions() + idle);
    counts.setActiveLanes(counts.getActiveLanes() + lanes);
    for (int i = 0; i < opcodes.length; i++) {
      if (uses[i] > 0
          && !addWithin(counts.getOpcodes(), MOST_MNEMONICS, opcodes[i].mnemonic(), uses[i])) {
        counts.getOpcodes().merge(OTHER_MNEMONICS, uses[i], Long::sum);
      }
    }
    wastedBySite.forEach(
        (site, wasted) ->
            addWithin(counts.getWastedSectors(), MOST_SITES, labelOf(site), wasted[0]));
  }

  private static boolean addWithin(Map<String, Long> sums, int mostKeys, String key, long amount) {
    boolean fits = sums.size() < mostKeys || sums.containsKey(key);
    if (fits) {
      sums.merge(key, amount, Long::sum);
    }
    return fits;
  }

  private String labelOf(Site site) {
    return launch.getMemoryOnly()
        ? site.opcode()
        : String.format(Locale.ROOT, "%s at 0x%04x", site.opcode(), site.programCounter());
  }

  private void addAccess(Opcode opcode) {
    int laneBytes = opcode.laneBytes() > 0 ? opcode.laneBytes() : row.accessBytes();
    int mask = row.mask() & (int) ((1L << opcode.addressedLanes()) - 1);
    long bytes = (long) laneBytes * Integer.bitCount(mask);
    switch (opcode.space() == Opcode.Space.GENERIC ? spaceAt(row.addresses()[0]) : opcode.space()) {
      case GLOBAL -> addGlobal(opcode, laneBytes, bytes);
      case GLOBAL_TO_SHARED -> {
        addGlobal(opcode, laneBytes, bytes);
        counts.getShared().setWrittenBytes(counts.getShared().getWrittenBytes() + bytes);
      }
      case SHARED -> {
        addRequest(counts.getShared(), opcode, bytes);
        counts.setBankConflicts(
            counts.getBankConflicts() + banks.conflicts(row.addresses(), mask, laneBytes));
      }
      case BULK -> addBulk(opcode.reads(), row.accessBytes());
      case LOCAL -> addRequest(counts.getLocal(), opcode, bytes);
      default -> {} // Such as a prefetch or a barrier, which moves no data to or from the lanes.
    }
  }

  private void addBulk(boolean fromGlobal, long bytes) {
    MemoryTraffic source = fromGlobal ? counts.getGlobal() : counts.getShared();
    MemoryTraffic target = fromGlobal ? counts.getShared() : counts.getGlobal();
    source.setReadBytes(source.getReadBytes() + bytes);
    target.setWrittenBytes(target.getWrittenBytes() + bytes);
  }

  private Opcode.Space spaceAt(long address) {
    if (isWithin(launch.getSharedBase(), address)) {
      return Opcode.Space.SHARED;
    }
    return isWithin(launch.getLocalBase(), address) ? Opcode.Space.LOCAL : Opcode.Space.GLOBAL;
  }

  private static boolean isWithin(long base, long address) {
    return base != 0 && Long.compareUnsigned(address - base, WINDOW_BYTES) < 0;
  }

  private void addGlobal(Opcode opcode, int laneBytes, long bytes) {
    addRequest(counts.getGlobal(), opcode, bytes);
    sectors.count(row.addresses(), row.lanes(), laneBytes);
    counts.setSectors(counts.getSectors() + sectors.touched());
    counts.setLeastSectors(counts.getLeastSectors() + sectors.least());
    if (sectors.touched() > sectors.least()) {
      wastedBySite
              .computeIfAbsent(new Site(row.opcode(), row.programCounter()), site -> new long[1])[
              0] +=
          sectors.touched() - sectors.least();
    }
  }

  private static void addRequest(MemoryTraffic traffic, Opcode opcode, long bytes) {
    traffic.setRequests(traffic.getRequests() + 1);
    traffic.setReadBytes(traffic.getReadBytes() + (opcode.reads() ? bytes : 0));
    traffic.setWrittenBytes(traffic.getWrittenBytes() + (opcode.writes() ? bytes : 0));
  }
}
