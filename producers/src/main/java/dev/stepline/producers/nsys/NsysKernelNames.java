package dev.stepline.producers.nsys;

import dev.stepline.producers.input.InputFile;
import dev.stepline.schemas.BadInputException;
import dev.stepline.schemas.GpuOp;
import dev.stepline.schemas.Progress;
import java.io.IOException;
import java.nio.file.Path;
import java.sql.SQLException;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;

/** The mangled names of an export's kernels, which a run knows by their demangled ones. */
public final class NsysKernelNames {
  private static final int MOST_NAMES = 2_000;

  private NsysKernelNames() {}

  /** A name that is too long, or that stands for several kernels, is left out. */
  public static Map<String, String> read(Path export, Progress progress) {
    try (InputFile file = new InputFile(export, progress);
        NsysDatabase database = new NsysDatabase(file.plainPath())) {
      database.loadTables();
      return database.has(NsysEvents.KERNELS, "mangledName")
              && database.has(NsysEvents.KERNELS, "demangledName")
          ? read(database)
          : Map.of();
    } catch (SQLException e) {
      throw BadInputException.of(export, NsysDatabase.refusal(e));
    } catch (IOException | BadInputException e) {
      throw BadInputException.of(export, e);
    }
  }

  private static Map<String, String> read(NsysDatabase database) throws SQLException {
    Map<Long, Long> demangledByMangled = new HashMap<>();
    database.select(
        NsysEvents.KERNELS,
        List.of("demangledName", "mangledName"),
        row -> {
          if (row.getObject(2) != null && demangledByMangled.size() < MOST_NAMES) {
            demangledByMangled.put(row.getLong(2), row.getLong(1));
          }
        });
    Map<String, String> names = new TreeMap<>();
    for (Map.Entry<Long, Long> ids : demangledByMangled.entrySet()) {
      String demangled = database.string(ids.getValue());
      String mangled = database.string(ids.getKey());
      if (Math.max(demangled.length(), mangled.length()) <= GpuOp.MOST_NAME_CHARS) {
        names.merge(demangled, mangled, (one, other) -> one.equals(other) ? one : "");
      }
    }
    names
        .entrySet()
        .removeIf(name -> name.getValue().isEmpty() || name.getValue().equals(name.getKey()));
    return names;
  }
}
