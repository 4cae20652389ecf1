package dev.stepline.workflow;

import dev.stepline.analysis.load.LoadFigures;
import dev.stepline.connectors.result.RunResult;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * What a load test found.
 *
 * @param notices what the reader should know before trusting the figures
 * @param run with its findings; null unless it was diagnosed or stored
 * @param report null unless it was stored
 * @param runId null unless it was diagnosed, stored or published
 */
public record LoadResult(
    LoadFigures figures,
    List<String> notices,
    @Nullable RunResult run,
    @Nullable String report,
    @Nullable String runId) {}
