package dev.stepline.producers.nsys;

import dev.stepline.producers.input.FileContents;
import dev.stepline.producers.input.InputFile;
import dev.stepline.producers.input.Limits;
import dev.stepline.producers.trace.ProcessTrace;
import dev.stepline.producers.trace.RecordedWork;
import dev.stepline.schemas.Batches;
import dev.stepline.schemas.Counter;
import dev.stepline.schemas.GpuOp;
import dev.stepline.schemas.Progress;
import it.unimi.dsi.fastutil.longs.Long2ObjectMap;
import it.unimi.dsi.fastutil.longs.Long2ObjectOpenHashMap;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.util.ArrayList;
import java.util.EnumMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.stream.Stream;

/** Reads each table of an export's events once, and gives each row to its process. */
final class NsysEvents {
  static final String KERNELS = "CUPTI_ACTIVITY_KIND_KERNEL";
  static final String RUNTIME = "CUPTI_ACTIVITY_KIND_RUNTIME";
  static final String NVTX = "NVTX_EVENTS";

  /** A global id has the thread in its low 24 bits, and the pid in the next 24. */
  private static final int THREAD_BITS = 24;

  private static final Map<GpuOp.Kind, String> WORK_TABLES =
      new EnumMap<>(
          Map.of(
              GpuOp.Kind.KERNEL, KERNELS,
              GpuOp.Kind.COPY, "CUPTI_ACTIVITY_KIND_MEMCPY",
              GpuOp.Kind.MEMSET, "CUPTI_ACTIVITY_KIND_MEMSET",
              GpuOp.Kind.GRAPH, "CUPTI_ACTIVITY_KIND_GRAPH_TRACE"));
  private static final List<String> CALL_TABLES = List.of(RUNTIME, "CUPTI_ACTIVITY_KIND_DRIVER");

  private static final Set<Long> NVTX_RANGE_TYPES = Set.of(59L, 60L);
  private static final Map<Long, String> COPY_NAMES =
      Map.of(
          1L, "Memcpy HtoD",
          2L, "Memcpy DtoH",
          8L, "Memcpy DtoD",
          9L, "Memcpy HtoH",
          10L, "Memcpy PtoP");

  private final NsysDatabase database;
  private final FileContents contents;
  private final Long2ObjectMap<NsysProcess> processes = new Long2ObjectOpenHashMap<>();
  private final Geometries geometries = new Geometries();
  private Progress.Task progress = done -> {};
  private long rowsRead;

  NsysEvents(NsysDatabase database, FileContents contents) {
    this.database = database;
    this.contents = contents;
  }

  /** The processes with GPU work, in order of device and pid; failing that, those with NVTX. */
  List<NsysProcess> read(InputFile file) throws SQLException {
    long rows = 0;
    for (String table :
        Stream.concat(WORK_TABLES.values().stream(), CALL_TABLES.stream()).toList()) {
      rows += database.roughRows(table);
    }
    progress = file.startTask(rows);
    for (var table : WORK_TABLES.entrySet()) {
      readWork(table.getKey(), table.getValue());
    }
    readRanges(processes.isEmpty());
    if (processes.isEmpty()) {
      processOf(0);
    }
    for (String table : CALL_TABLES) {
      readCalls(table);
    }
    return processes.values().stream().sorted(NsysProcess.RANK_ORDER).toList();
  }

  private NsysProcess processOf(long globalId) {
    NsysProcess process = processes.get(globalId >> THREAD_BITS);
    if (process == null) {
      if (processes.size() == Batches.MOST_RANKS) {
        throw Limits.exceeded("it has", Batches.MOST_RANKS, "processes");
      }
      process = new NsysProcess(contents, globalId >> THREAD_BITS);
      processes.put(globalId >> THREAD_BITS, process);
    }
    return process;
  }

  private void readWork(GpuOp.Kind kind, String table) throws SQLException {
    String name =
        kind == GpuOp.Kind.KERNEL ? "demangledName|shortName|mangledName" : "copyKind|graphId";
    List<String> columns =
        new ArrayList<>(
            List.of(
                "globalPid",
                "start",
                "end",
                "correlationId",
                "deviceId",
                "streamId",
                name,
                "bytes"));
    boolean hasSize = database.has(table, "bytes");
    boolean hasGeometry = database.has(table, "gridX");
    if (hasGeometry) {
      columns.addAll(Geometries.COLUMNS);
    }
    database.select(
        table,
        columns,
        row -> {
          long startNs = row.getLong(2);
          processOf(row.getLong(1))
              .addWork(
                  new RecordedWork(
                      kind,
                      nameOf(kind, row.getLong(7)),
                      correlation(row, 4),
                      startNs,
                      row.getLong(3) - startNs,
                      (int) row.getLong(5),
                      row.getLong(6),
                      hasGeometry ? geometries.of(row, 9) : null,
                      hasSize ? row.getLong(8) : 0));
          countRow();
        });
  }

  private String nameOf(GpuOp.Kind kind, long code) throws SQLException {
    return switch (kind) {
      case KERNEL -> database.string(code);
      case COPY -> COPY_NAMES.getOrDefault(code, "Memcpy");
      case GRAPH -> "CUDA graph " + code;
      default -> "Memset";
    };
  }

  private void readCalls(String table) throws SQLException {
    boolean named = database.has(table, "nameId");
    database.select(
        table,
        List.of("globalTid", "start", "end", "correlationId", "nameId"),
        row -> {
          NsysProcess process = processes.get(row.getLong(1) >> THREAD_BITS);
          long correlation = correlation(row, 4);
          if (process != null && correlation != ProcessTrace.NO_ID) {
            String name = named ? database.string(row.getLong(5)) : "";
            process.addCall(name, correlation, row.getLong(2), row.getLong(3));
          }
          countRow();
        });
  }

  private void readRanges(boolean ofAnyProcess) throws SQLException {
    database.select(
        NVTX,
        List.of("globalTid", "eventType", "start", "end", "text", "textId"),
        row -> {
          long thread = row.getLong(1);
          NsysProcess process =
              ofAnyProcess ? processOf(thread) : processes.get(thread >> THREAD_BITS);
          if (process == null || !NVTX_RANGE_TYPES.contains(row.getLong(2))) {
            return;
          }
          long startNs = row.getLong(3);
          long endNs = row.getLong(4);
          if (row.wasNull() || endNs < startNs) {
            contents.count(Counter.UNCLOSED_RANGES, 1);
            return;
          }
          String text = row.getString(5);
          process.addRange(text != null ? text : database.string(row.getLong(6)), startNs, endNs);
        });
  }

  private static long correlation(ResultSet row, int column) throws SQLException {
    long id = row.getLong(column);
    return id == 0 && row.wasNull() ? ProcessTrace.NO_ID : id;
  }

  private void countRow() {
    if (++rowsRead % 1024 == 0) {
      progress.reach(rowsRead);
    }
  }
}
