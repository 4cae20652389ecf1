package dev.stepline.cli;

import static java.util.Objects.requireNonNullElse;

import dev.stepline.analysis.layers.KernelCategories;
import dev.stepline.analysis.layers.LayerFinder;
import dev.stepline.analysis.passes.PassRow;
import dev.stepline.analysis.yardstick.KernelGaps;
import dev.stepline.schemas.BadInputException;
import dev.stepline.schemas.Text;
import dev.stepline.workflow.LayerOptions;
import dev.stepline.workflow.LayerReport;
import dev.stepline.workflow.Layers;
import dev.stepline.workflow.Yardsticks;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.EnumSet;
import java.util.List;
import java.util.Objects;
import java.util.Set;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Option;

@Command(
    name = "layers",
    description =
        "Show where the time goes inside a forward pass, for files or a run, with no broker.")
final class LayersCommand extends Subcommand {
  enum Format {
    TEXT,
    COMPUTE_FLOW,
    JSON,
    CSV
  }

  enum Table {
    PASSES,
    LAYERS,
    KINDS,
    KERNELS,
    YARDSTICK
  }

  /** A family of models, by a kernel that each of its layers runs. */
  enum Profile {
    GENERIC(null),
    DSV3_MLA("flash_fwd_mla_combine"),
    DSV4_CSA_HCA("mhc_post_tilelang");

    private final @Nullable String anchor;

    Profile(@Nullable String anchor) {
      this.anchor = anchor;
    }
  }

  @Mixin private InputFlags input = new InputFlags();

  @Option(
      names = {"--config", "--model-config"},
      paramLabel = "FILE",
      description =
          "The model's config.json, or its folder: confirms the count and names the kinds.")
  private @Nullable Path config;

  @Option(names = "--rank", paramLabel = "N", description = "Default: the first that has layers.")
  private @Nullable Integer rank;

  @Option(
      names = {"--pass", "--fwd-pass"},
      paramLabel = "N",
      description = "From 0. Default: a typical steady one.")
  private @Nullable Integer pass;

  @Option(names = "--layer", paramLabel = "N", description = "List this layer's kernels. From 0.")
  private @Nullable Integer layer;

  @Option(
      names = "--compare-layer",
      paramLabel = "N",
      description = "Set this layer beside --layer.")
  private @Nullable Integer otherLayer;

  @Option(
      names = {"--all", "--show-all-passes"},
      description = "List every pass of a long run in the table too.")
  private boolean all;

  @Option(
      names = "--anchor-kernel",
      paramLabel = "TEXT",
      description = "Go by the kernels that have this in their name, in place of attention.")
  private @Nullable String anchor;

  @Option(
      names = "--profile",
      paramLabel = "NAME",
      converter = Choices.LayerProfiles.class,
      description =
          "Go by a family's usual anchor: generic (the default), dsv3_mla or dsv4_csa_hca.")
  private Profile profile = Profile.GENERIC;

  @Option(
      names = "--num-layers",
      paramLabel = "N",
      description = "Part passes after every N layers, where nothing else parts them.")
  private @Nullable Integer layers;

  @Option(
      names = "--categories",
      paramLabel = "FILE",
      description = "A CSV of group, category and pattern, tried before the built-in rules.")
  private List<Path> categories = new ArrayList<>();

  @Option(names = "--print-categories", description = "Print the built-in rules, and nothing else.")
  private boolean printCategories;

  @Option(
      names = "--format",
      paramLabel = "NAME",
      converter = Choices.LayerFormats.class,
      description = "text (the default), compute-flow, json or csv.")
  private @Nullable Format format;

  @Option(names = "--json", description = "As --format json, which has every table.")
  private boolean json;

  @Option(names = "--csv", description = "As --format csv.")
  private boolean csv;

  @Option(
      names = "--table",
      paramLabel = "NAME",
      converter = Choices.LayerTables.class,
      description =
          "The table that CSV has: passes, layers, kinds, kernels or yardstick. Default: layers; kernels with --layer; yardstick with --yardstick.")
  private @Nullable Table table;

  @Mixin private YardstickFlags yardstick = new YardstickFlags();
  @Mixin private S3Flags s3 = new S3Flags();

  @Override
  void run(Main main) {
    if (printCategories) {
      main.out().print(KernelCategories.builtInFile());
      return;
    }
    Format chosen = format();
    check(chosen);
    Yardsticks yardsticks = yardstick.open(s3.options());
    if (yardsticks == null && table == Table.YARDSTICK) {
      throw new BadInputException("--table yardstick needs --yardstick");
    }
    LayerReport report =
        new Layers(s3.options(), new ProgressBars(main.err()))
            .read(
                input.inputs(),
                new LayerOptions(
                    config,
                    categories,
                    new LayerFinder.Overrides(anchor != null ? anchor : profile.anchor, layers),
                    rank,
                    pass));
    print(main, chosen, report, yardsticks == null ? null : yardsticks.compare(report, config));
    main.out().flush();
    new ResultPrinter(report.run(), main.err()).notices();
  }

  private void print(Main main, Format chosen, LayerReport report, @Nullable KernelGaps gaps) {
    PassRow one = layer == null ? null : report.layer(layer);
    PassRow other = otherLayer == null ? null : report.layer(otherLayer);
    LayerPrinter printer = new LayerPrinter(report, chosen == Format.CSV ? main.err() : main.out());
    switch (chosen) {
      case JSON -> new LayerExport(report, one, other, gaps).json(main.out());
      case CSV -> {
        Table usual = gaps != null ? Table.YARDSTICK : one == null ? Table.LAYERS : Table.KERNELS;
        new LayerExport(report, one, other, gaps).csv(requireNonNullElse(table, usual), main.out());
        printer.heading();
        Stream.ofNullable(gaps)
            .flatMap(known -> known.notices().stream())
            .forEach(notice -> main.err().println(Text.shorten(notice, 1000)));
      }
      case TEXT, COMPUTE_FLOW -> {
        printer.heading();
        if (one == null && chosen == Format.TEXT) {
          printer.overview(all);
        } else {
          new LayerKernelPrinter(report, main.out())
              .print(one, other, chosen == Format.COMPUTE_FLOW);
        }
        if (gaps != null) {
          YardstickPrinter.print(gaps, all, main.out());
        }
      }
    }
  }

  private Format format() {
    Set<Format> asked = EnumSet.noneOf(Format.class);
    Stream.of(format, json ? Format.JSON : null, csv ? Format.CSV : null)
        .filter(Objects::nonNull)
        .forEach(asked::add);
    if (asked.size() > 1) {
      throw new BadInputException("give one of --json, --csv and --format");
    }
    return asked.stream().findFirst().orElse(Format.TEXT);
  }

  private void check(Format chosen) {
    if (otherLayer != null && layer == null) {
      throw new BadInputException("--compare-layer needs --layer, the layer to set it beside");
    } else if (table != null && chosen != Format.CSV) {
      throw new BadInputException("--table chooses the table of --csv");
    } else if (layers != null && layers < 2) {
      throw new BadInputException("--num-layers must be 2 or more");
    } else if (anchor != null && anchor.isBlank()) {
      throw new BadInputException("--anchor-kernel needs a part of a kernel's name");
    }
  }
}
