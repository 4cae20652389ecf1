package dev.stepline.producers.ncu;

import java.util.Map;
import org.jspecify.annotations.Nullable;

/**
 * One kernel launch as Nsight Compute measured it.
 *
 * @param geometry its grid and block in the file's own words; empty when it has none
 * @param gpu null when the page does not name it, as the details page does not
 * @param ranges the NVTX ranges around it, as the file spells them
 * @param metrics those that were collected, in the unit that each name ends in
 */
public record NcuLaunch(
    String kernel,
    String geometry,
    @Nullable String gpu,
    String ranges,
    Map<NcuMetric, Double> metrics) {}
