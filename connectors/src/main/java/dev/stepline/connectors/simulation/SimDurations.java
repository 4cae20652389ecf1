package dev.stepline.connectors.simulation;

import com.fasterxml.jackson.core.JsonFactory;
import com.fasterxml.jackson.core.JsonParser;
import com.fasterxml.jackson.core.JsonProcessingException;
import com.fasterxml.jackson.core.JsonToken;
import com.fasterxml.jackson.core.StreamReadConstraints;
import com.fasterxml.jackson.core.json.JsonReadFeature;
import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import com.fasterxml.jackson.databind.node.ObjectNode;
import dev.stepline.connectors.storage.Storage;
import dev.stepline.schemas.BadInputException;
import dev.stepline.schemas.JsonFaults;
import dev.stepline.schemas.Text;
import java.io.IOException;
import java.io.InputStream;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.TreeMap;
import org.jspecify.annotations.Nullable;

/**
 * A run folder's {@code sim_durations.json}, which a simulator writes. A record is keyed by repeat,
 * step and seq; by seq alone, for every step; or by the tracer's uid, with or without those.
 */
public final class SimDurations {
  public static final String FILE = "sim_durations.json";
  private static final int MOST_RECORDS = 5_000_000;
  private static final int MOST_TEXT_CHARS = 1_000_000;
  private static final int MOST_LABEL_CHARS = 80;
  private static final double MOST_DURATION_NS = 1e15;
  private static final List<String> FIELDS =
      List.of(
          "repeat",
          "step",
          "seq",
          "tracer_uid",
          "sim_cycles",
          "clock_mhz",
          "duration_ns",
          "sim",
          "source",
          "name");
  private static final List<String> PROVENANCE = List.of("run_name", "gpu_config");

  private static final ObjectMapper MAPPER =
      new ObjectMapper(
          JsonFactory.builder()
              .enable(JsonReadFeature.ALLOW_NON_NUMERIC_NUMBERS)
              .streamReadConstraints(
                  StreamReadConstraints.builder().maxStringLength(MOST_TEXT_CHARS).build())
              .build());

  /** One step's records, by seq. */
  record Step(long repeat, Map<Long, SimulatedKernel> kernels) {}

  private final String location;
  private final Map<Long, Step> steps = new TreeMap<>();
  private final Map<Long, SimulatedKernel> inEveryStep = new TreeMap<>();
  private final Map<Long, SimulatedKernel> byUid = new HashMap<>();
  private final Map<String, String> texts = new HashMap<>();
  private JsonNode provenance = MAPPER.createObjectNode();
  private int records;

  private SimDurations(String location) {
    this.location = location;
  }

  /** Null when the folder has none. */
  public static @Nullable SimDurations at(Storage folder) {
    if (!folder.exists(FILE)) {
      return null;
    }
    SimDurations durations = new SimDurations(folder.locationOf(FILE));
    try (InputStream in = folder.open(FILE);
        JsonParser json = MAPPER.createParser(in)) {
      durations.read(json);
    } catch (JsonProcessingException e) {
      throw new BadInputException(durations.location + ": " + JsonFaults.describe(e), e);
    } catch (IOException | BadInputException e) {
      throw BadInputException.of(durations.location, e);
    }
    return durations;
  }

  /** The kernel's place in launch order among its step's kernels is its seq. */
  public @Nullable SimulatedKernel of(long step, long seq) {
    Step scoped = steps.get(step);
    SimulatedKernel own = scoped == null ? null : scoped.kernels().get(seq);
    return own != null ? own : inEveryStep.get(seq);
  }

  public String location() {
    return location;
  }

  public int records() {
    return records;
  }

  /** The GPU that was simulated, in the simulator's words. */
  public @Nullable String gpuConfig() {
    return label(provenance, "gpu_config");
  }

  /** The run for which it was made. */
  public @Nullable String runName() {
    return provenance.path("run_name").textValue();
  }

  Map<Long, Step> steps() {
    return steps;
  }

  Set<Long> seqsOfEveryStep() {
    return inEveryStep.keySet();
  }

  private void read(JsonParser json) throws IOException {
    boolean listed = json.nextToken() == JsonToken.START_ARRAY;
    if (listed) {
      readRecords(json);
    } else if (json.currentToken() == JsonToken.START_OBJECT) {
      for (String name = json.nextFieldName(); name != null; name = json.nextFieldName()) {
        JsonToken value = json.nextToken();
        if (name.equals("kernels") && value == JsonToken.START_ARRAY) {
          listed = true;
          readRecords(json);
        } else if (name.equals("provenance") && value == JsonToken.START_OBJECT) {
          provenance = scalars(json, PROVENANCE);
        }
        json.skipChildren();
      }
    }
    if (!listed) {
      throw new BadInputException(
          "it must be a list of records, or an object with that list as kernels");
    }
  }

  /** Of the object at the parser. A field that is a list or an object is given as an empty list. */
  private static JsonNode scalars(JsonParser json, List<String> wanted) throws IOException {
    ObjectNode fields = MAPPER.createObjectNode();
    for (String name = json.nextFieldName(); name != null; name = json.nextFieldName()) {
      boolean scalar = json.nextToken().isScalarValue();
      if (wanted.contains(name)) {
        fields.set(name, scalar ? MAPPER.readTree(json) : fields.arrayNode());
      }
      json.skipChildren();
    }
    return fields;
  }

  private void readRecords(JsonParser json) throws IOException {
    while (json.nextToken() != JsonToken.END_ARRAY) {
      if (++records > MOST_RECORDS) {
        throw new BadInputException(
            "it has over " + Text.number(MOST_RECORDS) + " records, which is the limit");
      }
      try {
        if (json.currentToken() != JsonToken.START_OBJECT) {
          throw new BadInputException("it is no object");
        }
        add(scalars(json, FIELDS));
      } catch (BadInputException e) {
        throw BadInputException.of("record " + records, e);
      }
    }
  }

  private void add(JsonNode fields) {
    Long repeat = key(fields, "repeat");
    Long step = key(fields, "step");
    Long seq = key(fields, "seq");
    Long uid = key(fields, "tracer_uid");
    if ((repeat == null) != (step == null)) {
      throw new BadInputException("repeat and step go together");
    } else if (seq == null && (uid == null || step != null)) {
      throw new BadInputException("it has no seq");
    }
    String name = fields.path("name").textValue();
    SimulatedKernel kernel =
        new SimulatedKernel(
            durationNs(fields),
            label(fields, "sim"),
            label(fields, "source"),
            name == null ? null : shared(name));
    if (repeat != null && step != null && seq != null) {
      Step own = steps.computeIfAbsent(step, unused -> new Step(repeat, new HashMap<>()));
      if (own.repeat() != repeat) {
        throw new BadInputException(
            "step "
                + step
                + " is in repeats "
                + own.repeat()
                + " and "
                + repeat
                + "; steps are numbered through all repeats");
      }
      put(own.kernels(), seq, kernel, "repeat " + repeat + ", step " + step + ", seq ");
    } else if (seq != null) {
      put(inEveryStep, seq, kernel, "seq ");
    }
    if (uid != null) {
      put(byUid, uid, kernel, "tracer_uid ");
    }
  }

  private static void put(
      Map<Long, SimulatedKernel> into, long key, SimulatedKernel kernel, String what) {
    if (into.put(key, kernel) != null) {
      throw new BadInputException("it is a duplicate of " + what + key);
    }
  }

  private static double durationNs(JsonNode fields) {
    boolean inCycles = fields.hasNonNull("sim_cycles");
    if (inCycles == fields.hasNonNull("duration_ns")) {
      throw new BadInputException("it needs sim_cycles or duration_ns, and not both");
    } else if (inCycles && number(fields, "clock_mhz") == 0) {
      throw new BadInputException("clock_mhz must be above 0");
    }
    double durationNs =
        inCycles
            ? number(fields, "sim_cycles") / number(fields, "clock_mhz") * 1000
            : number(fields, "duration_ns");
    if (durationNs > MOST_DURATION_NS) {
      throw new BadInputException("its kernel would last over a million seconds");
    }
    return durationNs;
  }

  private static double number(JsonNode fields, String name) {
    JsonNode value = fields.path(name);
    if (!value.isNumber() || !Double.isFinite(value.doubleValue()) || value.doubleValue() < 0) {
      throw wrong(fields, name, "a finite number from 0 up");
    }
    return value.doubleValue();
  }

  private static @Nullable Long key(JsonNode fields, String name) {
    JsonNode value = fields.path(name);
    if (!fields.hasNonNull(name)) {
      return null;
    } else if (!value.isIntegralNumber() || !value.canConvertToLong() || value.longValue() < 0) {
      throw wrong(fields, name, "a whole number from 0 up");
    }
    return value.longValue();
  }

  private static BadInputException wrong(JsonNode fields, String name, String wanted) {
    return new BadInputException(
        fields.has(name)
            ? name + " must be " + wanted + ", not " + Text.shorten(fields.get(name).toString(), 40)
            : "it has no " + name);
  }

  private @Nullable String label(JsonNode fields, String name) {
    String text = fields.path(name).textValue();
    return text == null ? null : shared(Text.shorten(text, MOST_LABEL_CHARS));
  }

  private String shared(String text) {
    return texts.computeIfAbsent(text, same -> same);
  }
}
