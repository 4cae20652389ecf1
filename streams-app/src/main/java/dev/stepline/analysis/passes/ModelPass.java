package dev.stepline.analysis.passes;

import org.jspecify.annotations.Nullable;

/**
 * One pass through a model, with what comes before its first layer and after its last.
 *
 * @param step null where no step owns the work
 * @param segment of a live run
 * @param startNs when its first work started
 * @param wallNs its step's wall when it is the step's only pass; otherwise from start to end
 * @param likeness equal for passes that run the same kernels on as many tokens
 * @param untimedKernels they make its times too low
 * @param doubt why its count of layers may be wrong
 */
public record ModelPass(
    int rank,
    @Nullable Long step,
    int segment,
    int layers,
    long startNs,
    long endNs,
    long wallNs,
    long kernels,
    long kernelNs,
    long layersKernelNs,
    long layersWallNs,
    long firstLayerWallNs,
    long likeness,
    boolean samples,
    long untimedKernels,
    @Nullable String doubt) {}
