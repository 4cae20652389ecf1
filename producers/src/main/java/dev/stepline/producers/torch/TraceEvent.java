package dev.stepline.producers.torch;

import static java.util.Objects.requireNonNullElse;

import dev.stepline.producers.operators.HostActivity;
import dev.stepline.producers.torch.JsonScanner.Kind;
import dev.stepline.producers.trace.ProcessTrace;
import dev.stepline.producers.trace.RecordedWork;
import dev.stepline.schemas.GpuOp;
import java.io.IOException;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/** One element of {@code traceEvents}. Its fields fill in as they are read, in any order. */
final class TraceEvent {
  /** The numbers of PyTorch's device types that are the host's: CPU, MKLDNN and IDEEP. */
  private static final Set<Long> HOST_DEVICE_TYPES = Set.of(0L, 2L, 5L);

  private final boolean wantsPython;
  private final boolean wantsTables;

  private @Nullable String firstKey;
  private @Nullable Category category;
  private @Nullable String name;
  private boolean hasPhase;
  private boolean metadata;
  private boolean complete = true;
  private boolean instant;
  private long startNs = Microseconds.INVALID;
  private long durationNs = Microseconds.INVALID;
  private long process;
  private long thread;
  private long correlation = ProcessTrace.NO_ID;
  private long externalId = ProcessTrace.NO_ID;
  private long device = ProcessTrace.NO_ID;
  private long stream = ProcessTrace.NO_ID;
  private long sizeBytes;
  private long allocatedBytes;
  private long deviceType;
  private @Nullable String grid;
  private @Nullable String block;
  private @Nullable String inputDims;

  /**
   * Python frames are most of a trace, and matter only if they might be the steps, or for the
   * operator tables.
   */
  TraceEvent(boolean wantsPython, boolean wantsTables) {
    this.wantsTables = wantsTables;
    this.wantsPython = wantsPython;
  }

  /** Reads from just inside the object's opening brace to its end. */
  void read(JsonScanner json) throws IOException, BrokenJsonException {
    while (json.nextField()) {
      String key = json.text();
      firstKey = firstKey == null ? key : firstKey;
      readField(key, json);
      if (hasPhase
          && isIgnored()
          && !isForTables()
          && !(mayBeFirst() && startNs == Microseconds.INVALID)) {
        json.leave(Kind.OBJECT);
        return;
      }
    }
  }

  /**
   * The profiler's own span and its metadata come before all else, and flows and frames never do.
   */
  private boolean mayBeFirst() {
    return metadata || (complete && category == Category.OTHER);
  }

  /** When it starts; the greatest time when that was not read or was lost. */
  long placeNs() {
    // What is read only for the operator tables must not move it.
    return startNs == Microseconds.INVALID
            || (isIgnored() && isForTables() && !mayBeFirst())
            || (startNs == 0 && (category == null || category.isGpuWork()))
        ? Long.MAX_VALUE
        : startNs;
  }

  /** Every trace event has one; an object without it is something else. */
  boolean hasPhase() {
    return hasPhase;
  }

  @Nullable String firstKey() {
    return firstKey;
  }

  /** Whether what was read before a fault is all that the figures need from this event. */
  boolean survivesFault() {
    if (!complete || category == Category.OTHER || category == Category.PYTHON) {
      return true;
    }
    boolean timed = startNs != Microseconds.INVALID && durationNs != Microseconds.INVALID;
    if (category == Category.OPERATOR) {
      return timed || !requireNonNullElse(name, "").startsWith("ProfilerStep");
    }
    return timed
        && name != null
        && (category == Category.ANNOTATION || correlation != ProcessTrace.NO_ID);
  }

  /** Returns false when a host event had to be left out because it has no usable time. */
  boolean addTo(ProcessTrace trace) {
    if (category == null || isIgnored()) {
      return true;
    }
    String known = requireNonNullElse(name, "(unnamed)");
    boolean timed = startNs != Microseconds.INVALID && durationNs >= 0;
    if (category.isGpuWork()) {
      trace.addWork(asWork(known, timed));
      return true;
    } else if (!timed) {
      return false;
    } else if (category == Category.CALL) {
      if (correlation != ProcessTrace.NO_ID) {
        trace.addCall(known, correlation, externalId, startNs, durationNs, process);
      }
      return true;
    }
    trace.addRange(known, startNs, startNs + durationNs, category == Category.ANNOTATION);
    if (category == Category.OPERATOR && externalId != ProcessTrace.NO_ID) {
      trace.addOperator(known, externalId, startNs, startNs + durationNs, inputDims);
    }
    return true;
  }

  /** What has no usable time is left out, as it is from the steps. */
  void addTo(HostActivity host) {
    String known = requireNonNullElse(name, "(unnamed)");
    boolean timed =
        startNs != Microseconds.INVALID
            && durationNs >= 0
            && durationNs <= RecordedWork.MOST_DURATION_NS;
    if (instant && startNs != Microseconds.INVALID && known.equals("[memory]")) {
      host.addMemory(placeUntil(startNs), !HOST_DEVICE_TYPES.contains(deviceType), allocatedBytes);
    } else if (complete && category != null && category.isGpuWork()) {
      host.addWork(asWork(known, timed));
    } else if (complete && category != null && timed) {
      addRange(host, category, known);
    }
  }

  private void addRange(HostActivity host, Category kind, String known) {
    HostActivity.Place place = placeUntil(startNs + durationNs);
    if (kind == Category.OPERATOR || kind == Category.ANNOTATION) {
      host.addOperator(place, known, inputDims);
    } else if (kind == Category.CALL) {
      host.addCall(place, known, correlation);
    } else if (kind == Category.PYTHON && wantsTables) {
      host.addFrame(place, known);
    }
  }

  private HostActivity.Place placeUntil(long endNs) {
    return new HostActivity.Place(process, thread, startNs, endNs);
  }

  /** Frames, and the instants that may be allocations. */
  private boolean isForTables() {
    return wantsTables && (instant || (complete && category == Category.PYTHON));
  }

  private RecordedWork asWork(String known, boolean timed) {
    GpuOp.Kind kind =
        category == Category.KERNEL
            ? GpuOp.Kind.KERNEL
            : category == Category.COPY ? GpuOp.Kind.COPY : GpuOp.Kind.MEMSET;
    return new RecordedWork(
        kind,
        known,
        correlation,
        timed ? startNs : 0,
        timed ? durationNs : -1,
        (int) (device == ProcessTrace.NO_ID ? process : device),
        stream == ProcessTrace.NO_ID ? thread : stream,
        grid == null || block == null ? null : grid + "," + block,
        sizeBytes);
  }

  private boolean isIgnored() {
    return !complete || category == Category.OTHER || (category == Category.PYTHON && !wantsPython);
  }

  private void readField(String key, JsonScanner json) throws IOException, BrokenJsonException {
    Kind kind = json.value();
    if (kind == Kind.OBJECT && key.equals("args")) {
      readArguments(json);
    } else if (kind == Kind.OBJECT || kind == Kind.ARRAY) {
      json.leave(kind);
    } else {
      take(key, kind, json);
    }
  }

  private void take(String key, Kind kind, JsonScanner json) {
    switch (key) {
      case "ph" -> {
        hasPhase = true;
        String phase = json.text();
        complete = phase.equalsIgnoreCase("X");
        metadata = phase.equals("M");
        instant = wantsTables && phase.equalsIgnoreCase("i");
      }
      case "cat" -> category = Category.of(json.text());
      case "name" -> name = kind == Kind.WORD && json.text().equals("null") ? null : json.text();
      case "pid" -> process = json.asLong(kind, kind == Kind.STRING ? json.text().hashCode() : 0);
      case "tid" -> thread = json.asLong(kind, 0);
      case "ts" -> startNs = json.asNs();
      case "dur" -> durationNs = json.asNs();
      default -> {}
    }
  }

  private void readArguments(JsonScanner json) throws IOException, BrokenJsonException {
    while (json.nextField()) {
      String key = json.text();
      Kind kind = json.value();
      if (kind == Kind.ARRAY) {
        takeArray(key, numbersAsJson(json));
      } else if (kind == Kind.OBJECT) {
        json.leave(kind);
      } else {
        takeArgument(key, kind, json);
      }
    }
  }

  private void takeArgument(String key, Kind kind, JsonScanner json) {
    switch (key) {
      case "correlation" -> correlation = json.asLong(kind, ProcessTrace.NO_ID);
      case "External id", "external id" -> externalId = json.asLong(kind, ProcessTrace.NO_ID);
      case "device" -> device = json.asLong(kind, ProcessTrace.NO_ID);
      case "stream" -> stream = json.asLong(kind, ProcessTrace.NO_ID);
      case "bytes" -> sizeBytes = json.asLong(kind, 0);
      case "Bytes" -> allocatedBytes = json.asLong(kind, 0);
      case "Device Type" -> deviceType = json.asLong(kind, 0);
      default -> {}
    }
  }

  private void takeArray(String key, @Nullable String numbers) {
    switch (key) {
      case "grid" -> grid = dimensions(numbers);
      case "block" -> block = dimensions(numbers);
      case "Input Dims" -> inputDims = numbers;
      default -> {}
    }
  }

  private static @Nullable String dimensions(@Nullable String array) {
    if (array == null || array.indexOf('[', 1) > 0) {
      return null;
    }
    int secondComma = array.indexOf(',', array.indexOf(',') + 1);
    boolean isTriple = secondComma > 0 && secondComma == array.lastIndexOf(',');
    return isTriple ? array.substring(1, array.length() - 1) : null;
  }

  /** Nested arrays of whole numbers; null for anything else, or past half the length of a name. */
  private static @Nullable String numbersAsJson(JsonScanner json)
      throws IOException, BrokenJsonException {
    StringBuilder text = new StringBuilder();
    return appendArray(json, text) ? text.toString() : null;
  }

  private static boolean appendArray(JsonScanner json, StringBuilder text)
      throws IOException, BrokenJsonException {
    text.append('[');
    for (boolean first = true; json.nextElement(); first = false) {
      text.append(first ? "" : ",");
      Kind kind = json.value();
      boolean usable = kind == Kind.INTEGER;
      if (usable) {
        text.append(json.text());
      } else if (kind == Kind.ARRAY) {
        usable = appendArray(json, text);
      } else {
        json.leave(kind);
      }
      if (!usable || text.length() >= GpuOp.MOST_NAME_CHARS / 2) {
        json.leave(Kind.ARRAY);
        return false;
      }
    }
    text.append(']');
    return true;
  }
}
