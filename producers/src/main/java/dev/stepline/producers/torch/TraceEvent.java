package dev.stepline.producers.torch;

import static java.util.Objects.requireNonNullElse;

import com.fasterxml.jackson.core.JsonParser;
import com.fasterxml.jackson.core.JsonToken;
import dev.stepline.producers.trace.ProcessTrace;
import dev.stepline.producers.trace.RecordedWork;
import dev.stepline.schemas.GpuOp;
import java.io.IOException;
import org.jspecify.annotations.Nullable;

/** One element of {@code traceEvents}. Its fields fill in as they are read, in any order. */
final class TraceEvent {
  private final boolean wantsPython;

  private @Nullable String firstKey;
  private @Nullable Category category;
  private @Nullable String name;
  private boolean hasPhase;
  private boolean complete = true;
  private long startNs = Microseconds.INVALID;
  private long durationNs = Microseconds.INVALID;
  private long process;
  private long thread;
  private long correlation = ProcessTrace.NO_ID;
  private long externalId = ProcessTrace.NO_ID;
  private long device = ProcessTrace.NO_ID;
  private long stream = ProcessTrace.NO_ID;
  private long sizeBytes;
  private @Nullable String grid;
  private @Nullable String block;
  private @Nullable String inputDims;

  /** Python frames are most of a trace, and matter only if they might be the steps. */
  TraceEvent(boolean wantsPython) {
    this.wantsPython = wantsPython;
  }

  /** Reads from just inside the object's opening brace to its end. */
  void read(JsonParser json) throws IOException {
    for (String key = json.nextFieldName(); key != null; key = json.nextFieldName()) {
      firstKey = firstKey == null ? key : firstKey;
      json.nextToken();
      if (!isIgnored() || !hasPhase) {
        readField(key, json);
      }
      json.skipChildren();
    }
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

  private void readField(String key, JsonParser json) throws IOException {
    switch (key) {
      case "ph" -> {
        hasPhase = true;
        complete = json.getText().equalsIgnoreCase("X");
      }
      case "cat" -> category = Category.of(json.getText());
      case "name" -> name = json.getValueAsString();
      case "pid" ->
          process =
              number(json, json.hasToken(JsonToken.VALUE_STRING) ? json.getText().hashCode() : 0);
      case "tid" -> thread = number(json, 0);
      case "ts" -> startNs = time(json);
      case "dur" -> durationNs = time(json);
      case "args" -> readArguments(json);
      default -> {}
    }
  }

  private void readArguments(JsonParser json) throws IOException {
    if (!json.isExpectedStartObjectToken()) {
      return;
    }
    for (String key = json.nextFieldName(); key != null; key = json.nextFieldName()) {
      json.nextToken();
      switch (key) {
        case "correlation" -> correlation = number(json, ProcessTrace.NO_ID);
        case "External id", "external id" -> externalId = number(json, ProcessTrace.NO_ID);
        case "device" -> device = number(json, ProcessTrace.NO_ID);
        case "stream" -> stream = number(json, ProcessTrace.NO_ID);
        case "bytes" -> sizeBytes = number(json, 0);
        case "grid" -> grid = dimensions(json);
        case "block" -> block = dimensions(json);
        case "Input Dims" -> inputDims = numbersAsJson(json);
        default -> {}
      }
      json.skipChildren();
    }
  }

  private static long time(JsonParser json) throws IOException {
    return Microseconds.toNs(json.getTextCharacters(), json.getTextOffset(), json.getTextLength());
  }

  private static long number(JsonParser json, long otherwise) throws IOException {
    if (json.hasToken(JsonToken.VALUE_NUMBER_INT)) {
      return json.getTextLength() < 19
          ? json.getLongValue()
          : json.getBigIntegerValue().longValue();
    }
    return json.getValueAsLong(otherwise);
  }

  private static @Nullable String dimensions(JsonParser json) throws IOException {
    String array = numbersAsJson(json);
    boolean isTriple =
        array != null
            && array.lastIndexOf('[') == 0
            && array.chars().filter(c -> c == ',').count() == 2;
    return array != null && isTriple ? array.substring(1, array.length() - 1) : null;
  }

  /** Nested arrays of whole numbers; null for anything else, or past the length of a name. */
  private static @Nullable String numbersAsJson(JsonParser json) throws IOException {
    if (!json.isExpectedStartArrayToken()) {
      return null;
    }
    StringBuilder text = new StringBuilder("[");
    boolean usable = true;
    for (int depth = 1; depth > 0; ) {
      JsonToken token = json.nextToken();
      depth += token.isStructStart() ? 1 : token.isStructEnd() ? -1 : 0;
      usable &=
          text.length() < GpuOp.MOST_NAME_CHARS / 2
              && (token == JsonToken.VALUE_NUMBER_INT
                  || token == JsonToken.START_ARRAY
                  || token == JsonToken.END_ARRAY);
      if (usable) {
        if (token != JsonToken.END_ARRAY && text.charAt(text.length() - 1) != '[') {
          text.append(',');
        }
        text.append(json.getTextCharacters(), json.getTextOffset(), json.getTextLength());
      }
    }
    return usable ? text.toString() : null;
  }
}
