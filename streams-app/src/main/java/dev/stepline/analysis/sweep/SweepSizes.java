package dev.stepline.analysis.sweep;

import java.util.List;

/**
 * The sizes that a plan draws on.
 *
 * @param recorded whole shapes, which are swept as they are
 * @param model names the model of a whole batch; empty when there is none
 */
public record SweepSizes(
    List<Template> templates, Loads loads, List<Shape> recorded, String model) {}
