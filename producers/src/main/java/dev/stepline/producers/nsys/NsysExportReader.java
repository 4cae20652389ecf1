package dev.stepline.producers.nsys;

import dev.stepline.producers.input.FileContents;
import dev.stepline.producers.input.FormatReader;
import dev.stepline.producers.input.InputFile;
import dev.stepline.producers.input.WrongKindException;
import dev.stepline.schemas.BadInputException;
import dev.stepline.schemas.Text;
import java.io.IOException;
import java.io.InputStream;
import java.nio.ByteBuffer;
import java.nio.file.Files;
import java.nio.file.Path;
import java.sql.SQLException;
import java.util.List;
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
      if (!database.has(NsysDatabase.STRINGS)) {
        throw new WrongKindException("an SQLite file, but not an Nsight Systems export");
      }
      long[] sessionStartNs = {0};
      database.select(
          "TARGET_INFO_SESSION_START_TIME",
          List.of("utcEpochNs"),
          row -> sessionStartNs[0] = row.getLong(1));
      for (NsysProcess process : new NsysEvents(database, into).read(file)) {
        process.finish(database, sessionStartNs[0]);
      }
    } catch (SQLException e) {
      throw NsysDatabase.refusal(e);
    }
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
