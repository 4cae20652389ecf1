package dev.stepline.producers.nsys;

import dev.stepline.producers.input.FileContents;
import dev.stepline.producers.input.FormatReader;
import dev.stepline.producers.input.InputFile;
import dev.stepline.producers.input.WrongKindException;
import dev.stepline.schemas.BadInputException;
import dev.stepline.schemas.Batches;
import dev.stepline.schemas.GpuOp;
import dev.stepline.schemas.Progress;
import dev.stepline.schemas.Text;
import java.io.IOException;
import java.io.InputStream;
import java.nio.ByteBuffer;
import java.nio.file.Files;
import java.nio.file.Path;
import java.sql.SQLException;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.concurrent.atomic.AtomicLong;
import org.apache.commons.io.IOUtils;

/**
 * Reads an Nsight Systems SQLite export. Each process with GPU work is a rank, in order of device
 * and pid. Its clock is nanoseconds since the session's start.
 */
public final class NsysExportReader implements FormatReader {
  private static final String MAGIC = "SQLite format 3\0";
  private static final int HEADER_BYTES = 100;
  private static final int PAGE_SIZE_OFFSET = 16;
  private static final int PAGE_COUNT_OFFSET = 28;

  @Override
  public String format() {
    return "nsys-sqlite";
  }

  @Override
  public boolean recognises(InputFile file) {
    return file.head().startsWith(MAGIC);
  }

  @Override
  public void read(InputFile file, FileContents into) throws IOException {
    read(file, file.plainPath(), into);
  }

  static void read(InputFile file, Path export, FileContents into) throws IOException {
    requireWhole(export);
    try (NsysDatabase database = new NsysDatabase(export)) {
      database.loadTables();
      if (!database.has("StringIds")) {
        throw new WrongKindException("an SQLite file, but not an Nsight Systems export");
      }
      long[] sessionStartNs = {0};
      database.select(
          "TARGET_INFO_SESSION_START_TIME",
          List.of("utcEpochNs"),
          "1",
          row -> sessionStartNs[0] = row.getLong(1));
      AtomicLong rows = new AtomicLong();
      List<Long> processes = processes(database, rows);
      Progress.Task task = file.startTask(rows.getAndSet(0));
      for (long process : processes) {
        new NsysProcess(database, into, process)
            .read(sessionStartNs[0], () -> task.reach(rows.incrementAndGet()));
      }
    } catch (SQLException e) {
      throw BadInputException.of("the export is damaged", e);
    }
  }

  /** Those with GPU work; failing that, those with NVTX ranges. */
  private static List<Long> processes(NsysDatabase database, AtomicLong workRows)
      throws SQLException {
    Map<Long, Long> firstDevices = new TreeMap<>();
    for (var kind : NsysProcess.WORK_TABLES.entrySet()) {
      String table = kind.getValue();
      boolean computes = kind.getKey() == GpuOp.Kind.KERNEL || kind.getKey() == GpuOp.Kind.GRAPH;
      if (database.has(table)) {
        database.query(
            "SELECT ifnull("
                + database.column(table, "globalPid")
                + ", 0) >> "
                + NsysProcess.THREAD_BITS
                + " AS process, min("
                + database.column(table, "deviceId")
                + "), count(*) FROM "
                + table
                + " GROUP BY process",
            row -> {
              // A helper that only copies must not take a worker's rank.
              firstDevices.merge(
                  row.getLong(1), row.getLong(2) + (computes ? 0 : Integer.MAX_VALUE), Math::min);
              workRows.addAndGet(row.getLong(3));
            });
      }
    }
    if (firstDevices.isEmpty()) {
      database.select(
          NsysProcess.NVTX,
          List.of("globalTid"),
          "1",
          row -> firstDevices.put(row.getLong(1) >> NsysProcess.THREAD_BITS, 0L));
    }
    if (firstDevices.size() > Batches.MOST_RANKS) {
      throw new BadInputException("it has over " + Text.number(Batches.MOST_RANKS) + " processes");
    }
    return firstDevices.isEmpty()
        ? List.of(0L)
        : firstDevices.entrySet().stream()
            .sorted(Map.Entry.comparingByValue())
            .map(Map.Entry::getKey)
            .toList();
  }

  /** SQLite would read a cut file for as long as it met no missing page. */
  private static void requireWhole(Path export) throws IOException {
    try (InputStream in = Files.newInputStream(export)) {
      ByteBuffer header = ByteBuffer.wrap(IOUtils.readFully(in, HEADER_BYTES));
      int pageSize = Short.toUnsignedInt(header.getShort(PAGE_SIZE_OFFSET));
      long expectedBytes =
          (pageSize == 1 ? 65_536L : pageSize)
              * Integer.toUnsignedLong(header.getInt(PAGE_COUNT_OFFSET));
      if (Files.size(export) < expectedBytes) {
        throw new BadInputException(
            "the export is cut off: it has "
                + Text.number(Files.size(export))
                + " of "
                + Text.count(expectedBytes, "byte"));
      }
    }
  }
}
