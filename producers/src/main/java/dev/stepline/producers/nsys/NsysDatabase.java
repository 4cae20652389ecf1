package dev.stepline.producers.nsys;

import static java.util.Objects.requireNonNullElse;

import dev.stepline.producers.input.Limits;
import dev.stepline.schemas.BadInputException;
import it.unimi.dsi.fastutil.longs.Long2ObjectMap;
import it.unimi.dsi.fastutil.longs.Long2ObjectOpenHashMap;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.sql.PreparedStatement;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.sql.Statement;
import java.util.Arrays;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;
import org.sqlite.ProgressHandler;
import org.sqlite.SQLiteConfig;
import org.sqlite.SQLiteConnection;
import org.sqlite.SQLiteErrorCode;
import org.sqlite.SQLiteLimits;
import org.sqlite.SQLiteOpenMode;

/**
 * An Nsight Systems export. Empty tables are left out and columns vary, so both are probed. A file
 * can hold SQL of its own, so only plain tables are read, with effort in proportion to its size.
 */
final class NsysDatabase implements AutoCloseable {
  static final String STRINGS = "StringIds";

  private static final long MOST_CACHED_CHARS = 8_000_000;
  private static final int ENTRY_CHARS = 100;

  /** Reading a real export takes under one instruction of SQLite's for each byte. */
  private static final int MOST_INSTRUCTIONS_PER_BYTE = 20;

  private static final int INSTRUCTIONS_PER_CHECK = 1_000_000;

  private final SQLiteConnection connection;
  private final Map<String, Boolean> isPlainByTable = new HashMap<>();
  private final Map<String, Set<String>> columnsByTable = new HashMap<>();
  private final Long2ObjectMap<String> strings = new Long2ObjectOpenHashMap<>();
  private long cachedChars;
  private long instructionsLeft;
  private @Nullable PreparedStatement stringLookup;

  interface RowReader {
    void read(ResultSet row) throws SQLException;
  }

  NsysDatabase(Path file) throws SQLException, IOException {
    instructionsLeft = MOST_INSTRUCTIONS_PER_BYTE * (Files.size(file) + INSTRUCTIONS_PER_CHECK);
    SQLiteConfig config = new SQLiteConfig();
    config.setReadOnly(true);
    config.setOpenMode(SQLiteOpenMode.NOMUTEX);
    // As a URI, so that no character of the path is taken for an option.
    String address = "jdbc:sqlite:" + file.toAbsolutePath().toUri() + "?immutable=1";
    connection = (SQLiteConnection) config.createConnection(address);
    connection.setLimit(SQLiteLimits.SQLITE_LIMIT_LENGTH, Limits.VALUE_BYTES);
    ProgressHandler.setHandler(
        connection,
        INSTRUCTIONS_PER_CHECK,
        new ProgressHandler() {
          @Override
          protected int progress() {
            instructionsLeft -= INSTRUCTIONS_PER_CHECK;
            return instructionsLeft < 0 ? 1 : 0;
          }
        });
  }

  static BadInputException refusal(SQLException fault) {
    if (fault.getErrorCode() == SQLiteErrorCode.SQLITE_INTERRUPT.code) {
      return Limits.exceeded(
          "reading it takes", MOST_INSTRUCTIONS_PER_BYTE, "SQLite instructions a byte");
    }
    return fault.getErrorCode() == SQLiteErrorCode.SQLITE_TOOBIG.code
        ? Limits.exceededBytes("a text in it takes", Limits.VALUE_BYTES)
        : BadInputException.of("the export is damaged", fault);
  }

  void loadTables() throws SQLException {
    // A view or a virtual table has no pages of its own.
    query(
        "SELECT name, rootpage > 0 FROM sqlite_master WHERE type IN ('table', 'view')",
        row -> isPlainByTable.put(row.getString(1), row.getBoolean(2)));
  }

  boolean has(String table) {
    return isPlainByTable.containsKey(table);
  }

  boolean has(String table, String column) throws SQLException {
    return has(table) && columnsOf(table).contains(column);
  }

  /** At least as many as it has, without counting them. */
  long roughRows(String table) throws SQLException {
    long[] rows = {0};
    if (has(table, "start")) {
      query("SELECT max(rowid) FROM " + table, row -> rows[0] = row.getLong(1));
    }
    return rows[0];
  }

  /**
   * Reads these columns, each written as choices split by bars: the first that the table has, else
   * NULL. An absent table has no rows.
   */
  void select(String table, List<String> columns, RowReader reader) throws SQLException {
    if (has(table)) {
      Set<String> present = columnsOf(table);
      String list =
          columns.stream()
              .map(choices -> Arrays.stream(choices.split("\\|")).filter(present::contains))
              .map(choices -> choices.findFirst().map(name -> '"' + name + '"').orElse("NULL"))
              .collect(Collectors.joining(", "));
      query("SELECT " + list + " FROM " + table + " NOT INDEXED", reader);
    }
  }

  /** The text that a column refers to. */
  String string(long id) throws SQLException {
    String text = strings.get(id);
    return text != null ? text : lookUp(id);
  }

  private String lookUp(long id) throws SQLException {
    if (stringLookup == null) {
      if (!has(STRINGS, "id") || !has(STRINGS, "value")) {
        throw new BadInputException("the export is damaged: " + STRINGS + " has no id or value");
      }
      stringLookup = connection.prepareStatement("SELECT value FROM " + STRINGS + " WHERE id = ?");
    }
    stringLookup.setLong(1, id);
    try (ResultSet row = stringLookup.executeQuery()) {
      String text = requireNonNullElse(row.next() ? row.getString(1) : null, "(unnamed)");
      if (cachedChars > MOST_CACHED_CHARS) {
        strings.clear();
        cachedChars = 0;
      }
      cachedChars += text.length() + ENTRY_CHARS;
      strings.put(id, text);
      return text;
    }
  }

  /** Generated columns are not among them. */
  private Set<String> columnsOf(String table) throws SQLException {
    if (!isPlainByTable.getOrDefault(table, true)) {
      throw new BadInputException(
          table + " is a view or a virtual table; only plain tables are read");
    }
    Set<String> columns = columnsByTable.get(table);
    if (columns == null) {
      Set<String> found = new HashSet<>();
      query("PRAGMA table_info(" + table + ")", row -> found.add(row.getString("name")));
      columnsByTable.put(table, found);
      return found;
    }
    return columns;
  }

  private void query(String sql, RowReader reader) throws SQLException {
    try (Statement statement = connection.createStatement();
        ResultSet rows = statement.executeQuery(sql)) {
      while (rows.next()) {
        reader.read(rows);
      }
    }
  }

  @Override
  public void close() throws SQLException {
    connection.close();
  }
}
