package dev.stepline.workflow;

import com.fasterxml.jackson.core.type.TypeReference;
import com.fasterxml.jackson.databind.DeserializationFeature;
import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.node.ObjectNode;
import dev.stepline.producers.profile.JsonFiles;
import dev.stepline.schemas.BadInputException;
import java.io.IOException;
import java.io.InputStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;

/** A workload as {@code workload.json} has it. */
final class ProfileWorkloadJson {
  private static final int MOST_BYTES = 64 << 20;
  private static final TypeReference<Map<String, Object>> KWARGS = new TypeReference<>() {};

  private ProfileWorkloadJson() {}

  static ObjectNode of(Workload workload) {
    boolean vllm = workload.isVllm();
    ObjectNode json = JsonFiles.MAPPER.createObjectNode().put("model", workload.model());
    workload.prompts().forEach(json.putArray("prompts")::add);
    json.put("max_tokens", vllm ? workload.maxTokens() : null)
        .put("repeats", workload.repeats())
        .put("exec_mode", vllm ? workload.execMode().key() : null)
        .put("max_model_len", vllm ? workload.maxModelLen() : null)
        .putPOJO("llm_kwargs", workload.llmKwargs())
        .putPOJO("sampling_kwargs", workload.samplingKwargs())
        .put("driver", workload.driver());
    if (!vllm) {
      workload.command().forEach(json.putArray("command")::add);
    }
    return JsonFiles.asRead(json);
  }

  static Workload.Builder read(Path file) {
    try (InputStream in = Files.newInputStream(file)) {
      byte[] bytes = in.readNBytes(MOST_BYTES + 1);
      if (bytes.length > MOST_BYTES) {
        throw new BadInputException("a workload may have up to 64 MB");
      }
      JsonNode json =
          JsonFiles.MAPPER
              .reader()
              .with(DeserializationFeature.FAIL_ON_TRAILING_TOKENS)
              .readTree(bytes);
      if (!json.isObject()) {
        throw new BadInputException("expected a JSON object with a model and prompts");
      }
      Workload.Builder workload = new Workload.Builder();
      json.properties().stream()
          .filter(field -> !field.getValue().isNull())
          .forEach(field -> set(workload, field.getKey(), field.getValue()));
      return workload;
    } catch (IOException | BadInputException e) {
      throw BadInputException.of(file, e);
    }
  }

  private static void set(Workload.Builder workload, String name, JsonNode value) {
    switch (name) {
      case "model" -> workload.model(text(name, value));
      case "prompts" -> workload.prompts(texts(name, value));
      case "max_tokens" -> workload.maxTokens(number(name, value));
      case "repeats" -> workload.repeats(number(name, value));
      case "exec_mode" -> workload.execMode(Workload.ExecMode.of(text(name, value)));
      case "max_model_len" -> workload.maxModelLen(number(name, value));
      case "llm_kwargs" -> workload.llmKwargs(kwargs(name, value));
      case "sampling_kwargs" -> workload.samplingKwargs(kwargs(name, value));
      case "driver" -> workload.driver(text(name, value));
      case "command" -> workload.command(texts(name, value));
      default -> throw new BadInputException("a workload has no field '" + name + "'");
    }
  }

  private static String text(String name, JsonNode value) {
    require(value.isTextual(), name, "text");
    return value.asText();
  }

  private static List<String> texts(String name, JsonNode value) {
    require(
        value.isArray() && value.valueStream().allMatch(JsonNode::isTextual),
        name,
        "a list of texts");
    return value.valueStream().map(JsonNode::asText).toList();
  }

  private static int number(String name, JsonNode value) {
    require(value.isInt(), name, "a whole number");
    return value.asInt();
  }

  private static Map<String, Object> kwargs(String name, JsonNode value) {
    require(value.isObject(), name, "an object");
    return JsonFiles.MAPPER.convertValue(value, KWARGS);
  }

  private static void require(boolean holds, String name, String what) {
    if (!holds) {
      throw new BadInputException(name + " must be " + what);
    }
  }
}
