package dev.stepline.cli;

import dev.stepline.analysis.sweep.Backend;
import dev.stepline.analysis.sweep.DataType;
import dev.stepline.analysis.sweep.Operation;
import dev.stepline.connectors.folder.FileSet;
import dev.stepline.schemas.Cause;
import dev.stepline.schemas.RuleId;
import dev.stepline.schemas.Text;
import dev.stepline.schemas.avro.FindingState;
import dev.stepline.schemas.avro.Severity;
import dev.stepline.workflow.ServeOptions;
import java.util.EnumSet;
import java.util.Locale;
import java.util.stream.Collectors;
import picocli.CommandLine;

/**
 * Reads an enum's constant as results spell it, in any letter case, with hyphens or underscores.
 */
abstract class Choices<T extends Enum<T>> implements CommandLine.ITypeConverter<T> {
  private final Class<T> type;

  private Choices(Class<T> type) {
    this.type = type;
  }

  @Override
  public T convert(String text) {
    return EnumSet.allOf(type).stream()
        .filter(each -> key(each.name()).equals(key(text.strip())))
        .findFirst()
        .orElseThrow(
            () ->
                new CommandLine.TypeConversionException(
                    "'"
                        + Text.shorten(text, 60)
                        + "' is not one of "
                        + EnumSet.allOf(type).stream()
                            .map(each -> key(each.name()))
                            .collect(Collectors.joining(", "))));
  }

  private static String key(String name) {
    return name.toLowerCase(Locale.ROOT).replace('_', '-');
  }

  static final class Rules extends Choices<RuleId> {
    Rules() {
      super(RuleId.class);
    }
  }

  static final class Causes extends Choices<Cause> {
    Causes() {
      super(Cause.class);
    }
  }

  static final class Severities extends Choices<Severity> {
    Severities() {
      super(Severity.class);
    }
  }

  static final class Roles extends Choices<ServeOptions.Role> {
    Roles() {
      super(ServeOptions.Role.class);
    }
  }

  static final class FileSets extends Choices<FileSet> {
    FileSets() {
      super(FileSet.class);
    }
  }

  static final class LayerFormats extends Choices<LayersCommand.Format> {
    LayerFormats() {
      super(LayersCommand.Format.class);
    }
  }

  static final class LayerProfiles extends Choices<LayersCommand.Profile> {
    LayerProfiles() {
      super(LayersCommand.Profile.class);
    }
  }

  static final class LayerTables extends Choices<LayersCommand.Table> {
    LayerTables() {
      super(LayersCommand.Table.class);
    }
  }

  static final class Operations extends Choices<Operation> {
    Operations() {
      super(Operation.class);
    }
  }

  static final class Backends extends Choices<Backend> {
    Backends() {
      super(Backend.class);
    }
  }

  /** Also by PyTorch's names, such as bfloat16. */
  static final class DataTypes extends Choices<DataType> {
    DataTypes() {
      super(DataType.class);
    }

    @Override
    public DataType convert(String text) {
      return super.convert(
          text.toLowerCase(Locale.ROOT)
              .replace("bfloat16", "bf16")
              .replaceFirst("float(16|32|8)(_e4m3fn)?", "fp$1"));
    }
  }

  static final class States extends Choices<FindingState> {
    States() {
      super(FindingState.class);
    }
  }
}
