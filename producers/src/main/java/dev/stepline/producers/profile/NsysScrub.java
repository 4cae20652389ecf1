package dev.stepline.producers.profile;

import dev.stepline.schemas.BadInputException;
import java.nio.file.Path;
import java.sql.Connection;
import java.sql.PreparedStatement;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.sql.Statement;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.regex.Pattern;
import org.sqlite.SQLiteConfig;

/** Takes the environment, which nsys records with its tokens, out of an export. */
public final class NsysScrub {
  private static final Pattern SECRET_NAME =
      Pattern.compile("(?i)TOKEN(?!IZER|S)|SECRET|PASSW|CREDENTIAL|_KEY(_ID)?$");

  /** A shorter value could be part of a kernel's name. */
  private static final int LEAST_SECRET_CHARS = 8;

  private static final List<String> SETTING_TABLES =
      List.of("META_DATA_CAPTURE", "META_DATA_EXPORT", "TARGET_INFO_SYSTEM_ENV");

  private NsysScrub() {}

  /** Secrets among the variables also go where the program printed them or was given them. */
  public static void clean(Path export, Map<String, String> variables) {
    Map<String, String> namesBySecret = new LinkedHashMap<>();
    variables.forEach(
        (name, value) -> {
          if (SECRET_NAME.matcher(name).find() && value.length() >= LEAST_SECRET_CHARS) {
            namesBySecret.put(value, name);
          }
        });
    try (Connection database =
            new SQLiteConfig().createConnection("jdbc:sqlite:" + export.toUri());
        Statement statement = database.createStatement()) {
      for (String table : SETTING_TABLES) {
        if (has(database, table)) {
          statement.executeUpdate("DELETE FROM " + table + " WHERE name LIKE '%environment%'");
          blank(database, table, namesBySecret.keySet());
        }
      }
      if (has(database, "StringIds")) {
        blank(database, "StringIds", namesBySecret.keySet());
      }
      // Deleted rows stay in the file's free pages until it is rebuilt.
      statement.executeUpdate("VACUUM");
    } catch (SQLException e) {
      throw BadInputException.of("nsys's export", e);
    }
    Programs.firstHeld(export, namesBySecret.keySet())
        .ifPresent(
            secret -> {
              throw new BadInputException(
                  "nsys's export still holds the value of "
                      + namesBySecret.get(secret)
                      + ", so it is not kept; unset that variable, or use --collector");
            });
  }

  private static boolean has(Connection database, String table) throws SQLException {
    try (PreparedStatement query =
        database.prepareStatement("SELECT 1 FROM sqlite_master WHERE name = ?")) {
      query.setString(1, table);
      try (ResultSet found = query.executeQuery()) {
        return found.next();
      }
    }
  }

  private static void blank(Connection database, String table, Set<String> secrets)
      throws SQLException {
    try (PreparedStatement update =
        database.prepareStatement(
            "UPDATE "
                + table
                + " SET value = replace(value, ?1, '(removed)') WHERE instr(value, ?1)")) {
      for (String secret : secrets) {
        update.setString(1, secret);
        update.executeUpdate();
      }
    }
  }
}
