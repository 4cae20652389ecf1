package dev.stepline.producers.ncu;

import dev.stepline.schemas.BadInputException;
import dev.stepline.schemas.Text;
import java.util.Arrays;
import java.util.Locale;
import java.util.Map;
import java.util.Set;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.jspecify.annotations.Nullable;

/** The metrics that are read: each by its label on the details page, its name, and its old name. */
public enum NcuMetric {
  DURATION_NS("duration", "gpu__time_duration.sum", "gpu__time_duration"),
  DRAM_BYTES_PER_SECOND("memory throughput", "dram__bytes.sum.per_second", "dram__bytes_per_sec"),
  DRAM_READ_BYTES("dram__bytes_read.sum", "dram__read_bytes"),
  DRAM_WRITTEN_BYTES("dram__bytes_write.sum", "dram__write_bytes"),
  COMPUTE_PCT(
      "compute (sm) throughput",
      "compute (sm) [%]",
      "sm [%]",
      "sm__throughput.avg.pct_of_peak_sustained_elapsed",
      "sm__sol_pct"),
  DRAM_PCT(
      "dram throughput",
      "sol dram",
      "gpu__dram_throughput.avg.pct_of_peak_sustained_elapsed",
      "dram__throughput.avg.pct_of_peak_sustained_elapsed",
      "fbpa__sol_pct"),
  OCCUPANCY_PCT("achieved occupancy", "sm__warps_active.avg.pct_of_peak_sustained_active"),
  L2_HIT_PCT("l2 hit rate", "lts__t_sector_hit_rate.pct", "lts__request_total_sectors_hitrate_pct");

  private static final Pattern TIME = Pattern.compile("([nuµm]?)s(?:econd)?");
  private static final Pattern BYTES = Pattern.compile("([kmgt]?)b(?:yte)?(/s(?:econd)?)?");
  private static final Map<String, Double> NS =
      Map.of("n", 1.0, "u", 1e3, "µ", 1e3, "m", 1e6, "", 1e9);
  private static final Map<String, Double> SIZES =
      Map.of("", 1.0, "k", 1e3, "m", 1e6, "g", 1e9, "t", 1e12);

  @SuppressWarnings("ImmutableEnumChecker") // Set.of is immutable.
  private final Set<String> names;

  NcuMetric(String... names) {
    this.names = Set.of(names);
  }

  /** Null for one that is not read. Name and unit are in lower case. */
  static @Nullable NcuMetric of(String name, String unit) {
    // One label stands for both a share of the peak and a rate.
    if (name.equals("memory throughput") && unit.equals("%")) {
      return null;
    }
    return Arrays.stream(values())
        .filter(each -> each.names.contains(name))
        .findFirst()
        .orElse(null);
  }

  /** What brings a value in that unit to this metric's own. */
  double factor(String unit) {
    Matcher time = TIME.matcher(unit);
    Matcher bytes = BYTES.matcher(unit);
    Double factor =
        switch (this) {
          case DURATION_NS -> time.matches() ? NS.get(time.group(1)) : null;
          case DRAM_BYTES_PER_SECOND, DRAM_READ_BYTES, DRAM_WRITTEN_BYTES ->
              bytes.matches() && (bytes.group(2) != null) == (this == DRAM_BYTES_PER_SECOND)
                  ? SIZES.get(bytes.group(1))
                  : null;
          default -> unit.equals("%") ? Double.valueOf(1) : null;
        };
    if (factor == null) {
      throw new BadInputException("'" + Text.shorten(unit, 30) + "' is no unit of " + key());
    }
    return factor;
  }

  public String key() {
    return name().toLowerCase(Locale.ROOT);
  }
}
