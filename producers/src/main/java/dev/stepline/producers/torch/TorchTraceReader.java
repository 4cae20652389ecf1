package dev.stepline.producers.torch;

import static java.util.Objects.requireNonNullElse;

import dev.stepline.producers.input.FileContents;
import dev.stepline.producers.input.FormatReader;
import dev.stepline.producers.input.HostDetail;
import dev.stepline.producers.input.InputFile;
import dev.stepline.producers.input.Limits;
import dev.stepline.producers.input.WrongKindException;
import dev.stepline.producers.operators.HostActivity;
import dev.stepline.producers.torch.JsonScanner.Kind;
import dev.stepline.producers.trace.ProcessTrace;
import dev.stepline.schemas.BadInputException;
import dev.stepline.schemas.Counter;
import dev.stepline.schemas.Text;
import dev.stepline.schemas.avro.Device;
import java.io.IOException;
import java.io.InputStream;
import java.util.HashMap;
import java.util.Map;
import java.util.Set;
import java.util.regex.Pattern;
import org.jspecify.annotations.Nullable;

/**
 * Reads torch.profiler's Chrome JSON. One file is one process. Its clock is microseconds since
 * {@code baseTimeNanoseconds}, or since the epoch where that is absent.
 */
public final class TorchTraceReader implements FormatReader {
  private static final Pattern JSON_START =
      Pattern.compile("\\s*(\\{\\s*(\"|\\}|$)|\\[\\s*(\\{|\\]|$))");

  @Override
  public String format() {
    return "torch-trace";
  }

  @Override
  public boolean recognises(InputFile file) {
    return JSON_START.matcher(file.head()).lookingAt();
  }

  @Override
  public void read(InputFile file, FileContents into) throws IOException {
    try (InputStream content = file.openReadingAhead()) {
      new Reading(new ByteWindow(content), into).readAll();
    }
  }

  private static final class Reading {
    private final ByteWindow window;
    private final JsonScanner json;
    private final FileContents contents;
    private final ProcessTrace trace;
    private final @Nullable HostActivity host;
    private final Map<Integer, String> deviceNames = new HashMap<>();
    private @Nullable Integer rank;
    private long clockBaseNs;
    private long events;
    private long firstNs = Long.MAX_VALUE;
    private boolean hasEventList;

    Reading(ByteWindow window, FileContents contents) {
      this.window = window;
      this.json = new JsonScanner(window);
      this.contents = contents;
      this.trace = new ProcessTrace(contents);
      HostDetail detail = contents.options().hostDetail();
      this.host = detail == HostDetail.NONE ? null : new HostActivity(contents.spool(), detail);
    }

    void readAll() throws IOException {
      try {
        if (json.value() == Kind.ARRAY) {
          readEvents();
        } else {
          readTopLevel();
        }
        if (events == 0) {
          throw hasEventList
              ? new BadInputException("the trace has no events")
              : new WrongKindException(
                  "JSON, but not a trace (no traceEvents) and not a step table");
        }
        // Reading to the end also has gzip check its sum.
        if (!json.isAtEnd()) {
          throw new BadInputException(
              "more follows the end of the trace, at byte " + json.offset());
        }
      } catch (BrokenJsonException e) {
        throw new BadInputException(BadInputException.describe(e), e);
      }
      // An absurd time on an event that nothing else reads is no reason to refuse the file.
      if (Math.abs((double) clockBaseNs + firstNs) < Long.MAX_VALUE / 2.0) {
        contents.setOriginNs(clockBaseNs + firstNs);
      }
      trace.finish(
          rank,
          clockBaseNs,
          ordinal -> new Device(0, ordinal, deviceNames.get(ordinal), null, Map.of()));
      if (host != null) {
        contents.setHost(host.finish(clockBaseNs));
      }
    }

    private void readTopLevel() throws IOException, BrokenJsonException {
      for (json.startItem(); json.nextField(); json.startItem()) {
        String key = json.text();
        Kind kind = json.value();
        if (key.equals("traceEvents") && kind == Kind.ARRAY) {
          hasEventList = true;
          readEvents();
        } else if (key.equals("distributedInfo")) {
          rank = wholeNumber(scalars(kind, Set.of("rank")).get("rank"));
        } else if (key.equals("deviceProperties") && kind == Kind.ARRAY) {
          readDevices();
        } else {
          clockBaseNs = key.equals("baseTimeNanoseconds") ? json.asLong(kind, 0) : clockBaseNs;
          json.leave(kind);
        }
      }
    }

    private void readDevices() throws IOException, BrokenJsonException {
      for (int index = 0; json.nextElement(); index++) {
        Map<String, String> device = scalars(json.value(), Set.of("id", "name"));
        String name = device.getOrDefault("name", "");
        if (!name.isBlank()) {
          deviceNames.put(
              requireNonNullElse(wholeNumber(device.get("id")), index), Text.shorten(name, 100));
        }
        if (deviceNames.size() > Limits.GPUS) {
          throw Limits.exceeded("it has", Limits.GPUS, "GPUs");
        }
      }
    }

    private void readEvents() throws IOException, BrokenJsonException {
      for (json.startItem(); json.nextElement(); json.startItem()) {
        readEvent();
      }
    }

    private void readEvent() throws IOException, BrokenJsonException {
      int start = json.index();
      int listDepth = json.depth();
      if (json.value() != Kind.OBJECT) {
        throw new BadInputException("an event is not an object, at byte " + window.offsetOf(start));
      }
      TraceEvent event =
          new TraceEvent(
              contents.options().stepRange() != null, host != null && host.wantsTables());
      boolean whole = true;
      try {
        event.read(json);
      } catch (BrokenJsonException e) {
        String firstKey = event.firstKey();
        int next =
            firstKey != null && event.survivesFault()
                ? EventBoundary.after(window, start, firstKey)
                : EventBoundary.NONE;
        if (next == EventBoundary.NONE) {
          throw e;
        }
        json.resumeAt(next, listDepth);
        whole = false;
      }
      boolean added = event.addTo(trace);
      if (host != null) {
        event.addTo(host);
      }
      contents.count(Counter.MALFORMED_EVENTS, whole && added ? 0 : 1);
      events += event.hasPhase() ? 1 : 0;
      firstNs = Math.min(firstNs, event.placeNs());
    }

    /** An object's strings and integers under these keys; nothing if the value is no object. */
    private Map<String, String> scalars(Kind kind, Set<String> keys)
        throws IOException, BrokenJsonException {
      Map<String, String> values = new HashMap<>();
      if (kind != Kind.OBJECT) {
        json.leave(kind);
        return values;
      }
      while (json.nextField()) {
        String key = json.text();
        Kind inner = json.value();
        if (keys.contains(key) && (inner == Kind.STRING || inner == Kind.INTEGER)) {
          values.put(key, json.text());
        }
        json.leave(inner);
      }
      return values;
    }

    private static @Nullable Integer wholeNumber(@Nullable String text) {
      return text != null && text.matches("\\d{1,9}") ? Integer.valueOf(text) : null;
    }
  }
}
