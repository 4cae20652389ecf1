package dev.stepline.analysis.passes;

import dev.stepline.analysis.layers.Layout;
import dev.stepline.schemas.avro.StepTimeline;
import dev.stepline.schemas.avro.WorkChunk;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * Where a pass lies in its chunks, so that its kernels are decoded only when it is looked into.
 *
 * @param wholeStep its step, when the step has no other pass
 * @param layers by row, not by position among kernels
 */
record PassWork(
    List<WorkChunk> chunks,
    @Nullable StepTimeline wholeStep,
    boolean corrected,
    int fromRow,
    List<Layout.Layer> layers,
    int toRow) {}
