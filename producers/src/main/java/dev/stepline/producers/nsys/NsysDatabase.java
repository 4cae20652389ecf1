package dev.stepline.producers.nsys;

import static java.util.Objects.requireNonNullElse;

import java.nio.file.Path;
import java.sql.Connection;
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
import org.sqlite.SQLiteConfig;

/** An Nsight Systems export. Empty tables are left out and columns vary, so both are probed. */
final class NsysDatabase implements AutoCloseable {
  private final Connection connection;
  private final Map<String, Set<String>> columnsByTable = new HashMap<>();
  private final Map<Long, String> strings = new HashMap<>();
  private @Nullable PreparedStatement stringLookup;

  interface RowReader {
    void read(ResultSet row) throws SQLException;
  }

  NsysDatabase(Path file) throws SQLException {
    SQLiteConfig config = new SQLiteConfig();
    config.setReadOnly(true);
    // As a URI, so that no character of the path is taken for an option.
    connection =
        config.createConnection("jdbc:sqlite:" + file.toAbsolutePath().toUri() + "?immutable=1");
  }

  void loadTables() throws SQLException {
    query(
        "SELECT t.name, c.name FROM sqlite_master t, pragma_table_info(t.name) c WHERE t.type = 'table'",
        row ->
            columnsByTable
                .computeIfAbsent(row.getString(1), table -> new HashSet<>())
                .add(row.getString(2)));
  }

  boolean has(String table) {
    return columnsByTable.containsKey(table);
  }

  boolean has(String table, String column) {
    return columnsByTable.getOrDefault(table, Set.of()).contains(column);
  }

  /** The first of these columns that the table has, else NULL. */
  String column(String table, String... choices) {
    return Arrays.stream(choices)
        .filter(choice -> has(table, choice))
        .findFirst()
        .map(choice -> '"' + choice + '"')
        .orElse("NULL");
  }

  /** Reads these columns, each written as choices split by bars; nothing if the table is absent. */
  void select(String table, List<String> columns, String condition, RowReader reader)
      throws SQLException {
    if (has(table)) {
      String list =
          columns.stream()
              .map(choices -> column(table, choices.split("\\|")))
              .collect(Collectors.joining(", "));
      query("SELECT " + list + " FROM " + table + " WHERE " + condition, reader);
    }
  }

  void query(String sql, RowReader reader) throws SQLException {
    try (Statement statement = connection.createStatement();
        ResultSet rows = statement.executeQuery(sql)) {
      while (rows.next()) {
        reader.read(rows);
      }
    }
  }

  /** The text that a column refers to. */
  String string(long id) throws SQLException {
    String text = strings.get(id);
    if (text == null) {
      if (stringLookup == null) {
        stringLookup = connection.prepareStatement("SELECT value FROM StringIds WHERE id = ?");
      }
      stringLookup.setLong(1, id);
      try (ResultSet row = stringLookup.executeQuery()) {
        text = requireNonNullElse(row.next() ? row.getString(1) : null, "(unnamed)");
      }
      strings.put(id, text);
    }
    return text;
  }

  @Override
  public void close() throws SQLException {
    connection.close();
  }
}
