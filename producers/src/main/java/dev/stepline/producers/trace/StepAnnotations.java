package dev.stepline.producers.trace;

import dev.stepline.schemas.avro.Shape;
import java.util.HashMap;
import java.util.Map;
import java.util.Set;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.jspecify.annotations.Nullable;

/** The names that engines give their steps, and the shapes spelled in them. */
final class StepAnnotations {
  private static final String COUNT = "(\\d{1,18})";
  private static final Pattern REQUEST_COUNTS =
      Pattern.compile("execute_new_" + COUNT + "_cached_" + COUNT);
  private static final Pattern PHASES =
      Pattern.compile(
          "execute_(?:\\d+_)?context_"
              + COUNT
              + "\\(([^()]*)\\)_generation_"
              + COUNT
              + "\\(([^()]*)\\).*");

  /** T, or T_X, or sqTskK and more. */
  private static final Pattern PHASE_TOKENS =
      Pattern.compile("(?:sq)?" + COUNT + "(?:sk" + COUNT + "\\D.*|_\\d+)?");

  private static final Pattern SGLANG = Pattern.compile("step\\[(\\w++)([^\\]]*+)\\]");
  private static final Pattern SGLANG_VALUE = Pattern.compile("\\b(\\w++)=" + COUNT + "\\b");
  private static final Pattern NUMBERED = Pattern.compile("vllm_step_\\d+");
  private static final Pattern PROFILER_STEP = Pattern.compile("ProfilerStep#\\d+");
  private static final Pattern STEP_NUMBER =
      Pattern.compile("(?:vllm_step_|ProfilerStep#)" + COUNT);

  /** What vLLM-Omni's diffusion workers put round a request, or round one denoising step. */
  private static final Set<String> DIFFUSION =
      Set.of("diffusion_forward", "diffusion_step", "diffusion_submodule_forward");

  private StepAnnotations() {}

  static boolean isEngineStep(String name) {
    return (name.startsWith("execute_")
            && (REQUEST_COUNTS.matcher(name).matches() || PHASES.matcher(name).matches()))
        || (name.startsWith("step[") && SGLANG.matcher(name).matches())
        || (name.startsWith("vllm_step_") && NUMBERED.matcher(name).matches())
        || (name.startsWith("diffusion_") && DIFFUSION.contains(name));
  }

  static boolean isProfilerStep(String name) {
    return name.startsWith("ProfilerStep#") && PROFILER_STEP.matcher(name).matches();
  }

  /** The N of {@code vllm_step_N} or {@code ProfilerStep#N}; -1 for any other name. */
  static long numberOf(String name) {
    Matcher numbered = STEP_NUMBER.matcher(name);
    return numbered.matches() ? Long.parseLong(numbered.group(1)) : -1;
  }

  /** What the name does not say stays null. */
  static Shape shapeOf(String name) {
    Matcher counts = REQUEST_COUNTS.matcher(name);
    if (counts.matches()) {
      long fresh = Long.parseLong(counts.group(1));
      return new Shape(null, null, fresh + Long.parseLong(counts.group(2)), null, fresh);
    }
    Matcher phases = PHASES.matcher(name);
    if (phases.matches()) {
      return vllmShape(phases);
    }
    Matcher sglang = SGLANG.matcher(name);
    return sglang.matches() ? sglangShape(sglang.group(1), sglang.group(2)) : new Shape();
  }

  private static Shape vllmShape(Matcher phases) {
    Long prefillKv = tokens(phases.group(2), 2);
    Long decodeKv = tokens(phases.group(4), 2);
    return new Shape(
        tokens(phases.group(2), 1),
        tokens(phases.group(4), 1),
        Long.parseLong(phases.group(1)) + Long.parseLong(phases.group(3)),
        prefillKv == null || decodeKv == null ? null : Long.valueOf(prefillKv + decodeKv),
        null);
  }

  private static @Nullable Long tokens(String phase, int group) {
    Matcher tokens = PHASE_TOKENS.matcher(phase);
    return tokens.matches() && tokens.group(group) != null
        ? Long.valueOf(tokens.group(group))
        : null;
  }

  private static Shape sglangShape(String mode, String rest) {
    Map<String, Long> values = new HashMap<>();
    SGLANG_VALUE
        .matcher(rest)
        .results()
        .forEach(pair -> values.put(pair.group(1), Long.valueOf(pair.group(2))));
    Shape shape = new Shape();
    shape.setRequests(values.get("bs"));
    if (values.containsKey("c_sq") || values.containsKey("g_sq")) {
      shape.setPrefillTokens(values.getOrDefault("c_sq", 0L));
      shape.setDecodeTokens(values.getOrDefault("g_sq", 0L));
    } else if (mode.equals("EXTEND")) {
      shape.setPrefillTokens(values.get("toks"));
      shape.setDecodeTokens(0L);
    } else if (mode.equals("DECODE")) {
      shape.setPrefillTokens(0L);
      shape.setDecodeTokens(values.containsKey("toks") ? values.get("toks") : values.get("bs"));
    }
    if (values.containsKey("c_sk") || values.containsKey("g_sk")) {
      shape.setKvTokens(values.getOrDefault("c_sk", 0L) + values.getOrDefault("g_sk", 0L));
    }
    return shape;
  }
}
