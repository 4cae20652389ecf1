package dev.stepline.connectors.yardstick;

import com.fasterxml.jackson.core.JsonProcessingException;
import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.json.JsonMapper;
import dev.stepline.connectors.storage.S3Options;
import dev.stepline.connectors.storage.Storage;
import dev.stepline.schemas.BadInputException;
import dev.stepline.schemas.Calibration;
import dev.stepline.schemas.Digests;
import dev.stepline.schemas.JsonFaults;
import dev.stepline.schemas.JsonOut;
import dev.stepline.schemas.Text;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.io.InputStream;
import java.time.Instant;
import java.time.ZoneOffset;
import java.time.format.DateTimeFormatter;
import java.util.Comparator;
import java.util.HexFormat;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.function.BiConsumer;
import java.util.function.Consumer;
import java.util.function.Function;
import java.util.regex.Pattern;
import org.jspecify.annotations.Nullable;

/**
 * Measurements by GPU model, in a folder or on S3.
 *
 * <pre>
 * MODEL/calibration.json
 * MODEL/operators-TIME-HASH.json   one for each extraction, so that two writers lose nothing
 * </pre>
 */
public final class YardstickStore implements AutoCloseable {
  public static final int FORMAT_VERSION = 1;
  private static final String CALIBRATION = "calibration.json";
  private static final Pattern RESULTS = Pattern.compile("operators-.*\\.json");
  private static final DateTimeFormatter STAMP =
      DateTimeFormatter.ofPattern("yyyyMMdd'T'HHmmssSSS'Z'", Locale.ROOT).withZone(ZoneOffset.UTC);
  private static final int MOST_FILE_BYTES = 256 << 20;
  private static final int MOST_KEY_CHARS = 100;

  private final Storage storage;

  /** Reads one stored result. Bad input is reported with the file's name. */
  public interface ResultReader {
    void read(String file, JsonNode result);
  }

  public YardstickStore(String location, S3Options s3) {
    storage = Storage.at(location, s3);
  }

  /** A model's folder, such as {@code h100-80gb-hbm3}. Any other word makes another model. */
  public static String keyOf(String gpu) {
    String key =
        gpu.toLowerCase(Locale.ROOT)
            .replaceAll("\\b(nvidia|tesla|geforce)\\b", "")
            .replaceAll("[^a-z0-9]+", "-")
            .replaceAll("^-|-$", "");
    return key.isEmpty() ? "gpu" : key.substring(0, Math.min(key.length(), MOST_KEY_CHARS));
  }

  public String location() {
    return storage.location();
  }

  public void requireWritable() {
    storage.tryWriting();
  }

  /** The folders of the models that it has. It fails with none, as for a mistyped location. */
  public List<String> requireModels() {
    List<String> models =
        storage.folders().stream()
            .filter(
                model ->
                    storage.child(model).files().stream()
                        .anyMatch(
                            name -> name.equals(CALIBRATION) || RESULTS.matcher(name).matches()))
            .toList();
    if (models.isEmpty()) {
      throw new BadInputException(
          location()
              + ": no yardstick is there; store one with stepline operators extract --store, or calibrate --store");
    }
    return models;
  }

  public @Nullable Calibration calibration(String gpu) {
    Storage folder = storage.child(keyOf(gpu));
    return folder.exists(CALIBRATION) ? read(folder, CALIBRATION, gpu, Calibration::of) : null;
  }

  /** It replaces the model's earlier one. Returns where it is. */
  public String store(Calibration calibration) {
    return put(calibration.gpu(), CALIBRATION, bytesOf(calibration::writeFields));
  }

  /** Oldest first. */
  public void forEachResult(String gpu, ResultReader reader) {
    Storage folder = storage.child(keyOf(gpu));
    for (String name : folder.files().stream().filter(RESULTS.asMatchPredicate()).toList()) {
      read(
          folder,
          name,
          gpu,
          json -> {
            json.path("results").forEach(result -> reader.read(name, result));
            return json;
          });
    }
  }

  /** Returns where they are. The latest file is not stored a second time. */
  public <T> String store(String gpu, List<T> results, BiConsumer<T, JsonOut> writeFields) {
    byte[] content =
        bytesOf(
            json ->
                json.field("gpu", gpu)
                    .name("results")
                    .objects(results, result -> writeFields.accept(result, json)));
    String ending =
        "-" + HexFormat.of().formatHex(Digests.sha256().digest(content), 0, 6) + ".json";
    Storage folder = storage.child(keyOf(gpu));
    return folder.files().stream()
        .filter(RESULTS.asMatchPredicate())
        .max(Comparator.naturalOrder())
        .filter(latest -> latest.endsWith(ending))
        .map(folder::locationOf)
        .orElseGet(() -> put(gpu, "operators-" + STAMP.format(Instant.now()) + ending, content));
  }

  private static byte[] bytesOf(Consumer<JsonOut> fields) {
    ByteArrayOutputStream bytes = new ByteArrayOutputStream();
    try (JsonOut json = JsonOut.indented(bytes)) {
      json.object(() -> fields.accept(json.field("format_version", FORMAT_VERSION)));
    }
    return bytes.toByteArray();
  }

  private String put(String gpu, String name, byte[] content) {
    Storage folder = storage.child(keyOf(gpu));
    SmallFiles.store(folder, Map.of(name, content));
    return folder.locationOf(name);
  }

  private static <T> T read(Storage folder, String name, String gpu, Function<JsonNode, T> parse) {
    try (InputStream in = folder.open(name)) {
      byte[] bytes = in.readNBytes(MOST_FILE_BYTES + 1);
      if (bytes.length > MOST_FILE_BYTES) {
        throw new BadInputException("it is over 256 MB, which is the limit");
      }
      JsonNode json = new JsonMapper().readTree(bytes);
      int version = json.path("format_version").asInt();
      if (version < 1) {
        throw new BadInputException("not a file of a yardstick");
      } else if (version > FORMAT_VERSION) {
        throw new BadInputException("format version " + version + " needs a newer Stepline");
      } else if (!keyOf(json.path("gpu").asText()).equals(keyOf(gpu))) {
        throw new BadInputException(
            "it is of '"
                + Text.shorten(json.path("gpu").asText(), 60)
                + "', in the folder of another GPU");
      }
      return parse.apply(json);
    } catch (JsonProcessingException e) {
      throw new BadInputException(folder.locationOf(name) + ": " + JsonFaults.describe(e), e);
    } catch (IOException | BadInputException e) {
      throw BadInputException.of(folder.locationOf(name), e);
    }
  }

  @Override
  public void close() {
    storage.close();
  }
}
